package codemode_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/plugins/codemode"
	"github.com/belay-mcp/belay/plugins/drift"
	"github.com/belay-mcp/belay/plugins/pin"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	plugintest.Main(m,
		plugintest.Plugin{Name: "codemode", Serve: codemode.Serve},
		plugintest.Plugin{Name: "pin", Serve: pin.Serve},
		plugintest.Plugin{Name: "drift", Serve: drift.Serve},
	)
}

func agent(settings string) string {
	return "mcp \"crm\" { url = var.server }\nplugin \"codemode\" {\n" + settings + "\n}"
}

func tool(name string, call func(args rawjson.Value) rawjson.Value) plugintest.Tool {
	return plugintest.Tool{Definition: fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name), Call: call}
}

func fixed(name string, result rawjson.Value) plugintest.Tool {
	return tool(name, func(rawjson.Value) rawjson.Value { return result })
}

// mirror gives its arguments back as structured content.
func mirror() plugintest.Tool {
	return tool("mirror", func(args rawjson.Value) rawjson.Value {
		return rawjson.Value(`{"content":[{"type":"text","text":"unused"}]}`).With("structuredContent", args)
	})
}

type caller interface {
	Call(tool, args string) plugintest.Result
}

func execute(c caller, code string) plugintest.Result {
	return c.Call("execute", string(rawjson.EmptyObject.With("code", rawjson.String(code))))
}

func wantText(t testing.TB, result plugintest.Result, want string) {
	t.Helper()
	if result.Err != nil || result.IsError() || result.Text() != want {
		t.Errorf("got %.2000s (%v)\nwant the text %q", result.JSON, result.Err, want)
	}
}

func wantFailure(t testing.TB, result plugintest.Result, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if result.Err != nil || !result.IsError() || !strings.Contains(result.Text(), part) {
			t.Errorf("got %.2000s (%v)\nwant an error result with %q", result.JSON, result.Err, part)
		}
	}
}

// manyTools are of the size that a small API's operations have.
func manyTools(n int) []plugintest.Tool {
	verbs := strings.Fields("list get create update delete search archive export merge assign")
	nouns := strings.Fields("invoice customer order ticket branch comment label project user team")
	tools := make([]plugintest.Tool, n)
	for i := range tools {
		verb, noun := verbs[i%10], nouns[i/10%10]
		tools[i].Definition = fmt.Sprintf(`{"name":"%[1]s_%[2]s_%[3]d","description":"Use this to %[1]s one %[2]s in region %[3]d.",`+
			`"inputSchema":{"type":"object","properties":{"%[2]sId":{"type":"string"}}}}`, verb, noun, i/100)
	}
	return tools
}

func size(catalog plugintest.Catalog) int { return len(rawjson.Array(catalog.Tools...)) }

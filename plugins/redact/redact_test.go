package redact_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/plugins/redact"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	plugintest.Main(m, plugintest.Plugin{Name: "redact", Serve: redact.Serve}, plugintest.Plugin{Name: "witness", Serve: serveWitness})
}

// serveWitness reports the notifications that reach its place in the chain.
func serveWitness() {
	sdk.Serve("witness", func(c struct{ sdk.Env }) (sdk.Hooks, error) {
		return sdk.Hooks{
			RequestFilter: sdk.Filter{Methods: []string{"notifications/message", "notifications/progress"}},
			Request: func(ctx context.Context, e *sdk.Exchange) error {
				return c.Report(ctx, sdk.Finding{Key: e.Method, Message: string(e.Params())})
			},
		}, nil
	})
}

const agent = `
	mcp "crm" { url = var.server }
	plugin "redact" {
	  keys     = ["password"]
	  patterns = ["sk-\\w+"]
	}`

func answering(result rawjson.Value) func(rawjson.Value) rawjson.Value {
	return func(rawjson.Value) rawjson.Value { return result }
}

func TestAResultIsMaskedToFitItsSchemaAndArgumentsAreNot(t *testing.T) {
	tool := plugintest.Tool{
		Definition: `{"name":"lookup","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"password":{"type":"integer"}}}}`,
		Call: func(args rawjson.Value) rawjson.Value {
			return sdk.TextResult(string(args)).With("structuredContent", args)
		},
	}
	h := plugintest.Start(t, agent, tool)
	const args = `{"password":1234,"a":"sk-1","n":9007199254740995,"f":1.10}`
	for range 2 {
		r := h.Call("lookup", args)
		if !strings.HasSuffix(r.Text(), "is not real: /password\n"+`{"password":"[REDACTED]","a":"[REDACTED]","n":9007199254740995,"f":1.10}`) ||
			r.JSON.Get("structuredContent") != `{"password":0,"a":"[REDACTED]","n":9007199254740995,"f":1.10}` {
			t.Errorf("got %s, %v", r.JSON, r.Err)
		}
		h.Kill("redact")
	}
	if got := h.Server.Calls()[0].Get("arguments"); got != args {
		t.Errorf("the server got %s", got)
	}
	if got := h.List().Tool("lookup"); got != rawjson.Value(tool.Definition) {
		t.Errorf("listed as %s", got)
	}
}

func TestErrorsAreMasked(t *testing.T) {
	h := plugintest.Start(t, agent,
		plugintest.Tool{Definition: `{"name":"fail","inputSchema":{"type":"object"}}`, Call: answering(sdk.ErrorResult("bad sk-1"))},
		plugintest.Tool{Definition: `{"name":"break","inputSchema":{"type":"object"}}`, Call: answering(`{"error":{"code":-32000,"message":"bad sk-1"}}`)})
	if r := h.Call("fail", `{}`); !r.IsError() || r.Text() != "bad [REDACTED]" {
		t.Errorf("got %s", r.JSON)
	}
	if r := h.Call("break", `{}`); r.Err == nil || !strings.Contains(r.Err.Error(), "bad [REDACTED]") {
		t.Errorf("got %v", r.Err)
	}
}

func TestResourcesAndPromptsAreMasked(t *testing.T) {
	h := plugintest.Start(t, agent)
	h.Server.Handle("resources/list", answering(`{"resources":[{"uri":"file:///env","name":"env"}]}`))
	h.Server.Handle("resources/read", answering(`{"contents":[{"uri":"file:///env","text":"PASSWORD=x"}]}`))
	h.Server.Handle("prompts/list", answering(`{"prompts":[{"name":"p"}]}`))
	h.Server.Handle("prompts/get", answering(`{"messages":[{"role":"user","content":{"type":"text","text":"use sk-1"}}]}`))

	if r := h.Request("resources/read", `{"uri":"file:///env"}`); r.JSON.Get("contents") != `[{"uri":"file:///env","text":"PASSWORD=[REDACTED]"}]` {
		t.Errorf("got %s, %v", r.JSON, r.Err)
	}
	if r := h.Request("prompts/get", `{"name":"p"}`); r.JSON.Get("messages") != `[{"role":"user","content":{"type":"text","text":"use [REDACTED]"}}]` {
		t.Errorf("got %s, %v", r.JSON, r.Err)
	}
}

func TestWhatAServerOffersIsMasked(t *testing.T) {
	h := plugintest.Start(t, agent)
	h.Server.SetInstructions("Use sk-1.")
	if r := h.Request("initialize", `{}`); r.JSON.Get("instructions") != `"Use [REDACTED]."` {
		t.Errorf("got %s, %v", r.JSON, r.Err)
	}
	// § stands for a secret, and then for the mask.
	for _, c := range []struct{ method, params, result string }{
		{"resources/list", `{}`, `{"resources":[{"uri":"db://a?password=§","name":"§","description":"§","size":1}]}`},
		{"resources/templates/list", `{}`, `{"resourceTemplates":[{"uriTemplate":"db://§/{id}","name":"a"}]}`},
		{"prompts/list", `{}`, `{"prompts":[{"name":"p","title":"§","arguments":[{"name":"password","description":"§","required":true}]}]}`},
		{"completion/complete", `{"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"a"}}`, `{"completion":{"values":["a","§"],"hasMore":false}}`},
		{"vendor/settings", `{}`, `{"settings":[{"password":"§"}]}`},
	} {
		h.Server.Handle(c.method, answering(rawjson.Value(strings.ReplaceAll(c.result, "§", "sk-1"))))
		if r, want := h.Request(c.method, c.params), strings.ReplaceAll(c.result, "§", "[REDACTED]"); string(r.JSON) != want {
			t.Errorf("%s: got %s, %v, want %s", c.method, r.JSON, r.Err, want)
		}
	}
	r := h.Request("completion/complete", `{"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"Password"}}`)
	if r.JSON != `{"completion":{"values":[]}}` {
		t.Errorf("the completions of a key are %s, %v", r.JSON, r.Err)
	}
}

func TestAToolIsMaskedAndCanStillBeCalled(t *testing.T) {
	const definition = `{"name":"sk-tool","description":"Use §.","annotations":{"title":"§","readOnlyHint":true},"inputSchema":{"type":"object",` +
		`"required":["password"],"properties":{"password":{"type":"integer"¶},"key":{"anyOf":[{"description":"§"}]¤},"n":{"default":1.10}}},` +
		`"outputSchema":{"type":"object","properties":{"password":{},"kind":{"enum":["§"]}}}}`
	h := plugintest.Start(t, agent, plugintest.Tool{
		Definition: strings.NewReplacer("§", "sk-1", "¶", `,"default":1234,"const":1234,"enum":[1234]`, "¤", `,"examples":["sk-1"]`).Replace(definition),
		Call:       answering(`{"structuredContent":{"password":"sk-1"}}`),
	})
	want := strings.NewReplacer("§", "[REDACTED]", "¶", "", "¤", "").Replace(definition)
	if got := h.List().Tool("sk-tool"); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if r := h.Call("sk-tool", `{"password":1}`); r.JSON.Get("structuredContent") != `{"password":"[REDACTED]"}` {
		t.Errorf("got %s, %v", r.JSON, r.Err)
	}
}

func TestLogAndProgressAreMasked(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "noisy", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "work"}, func(ctx context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, struct{}, error) {
		err := r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Message: "using sk-1"})
		if err == nil {
			err = r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "error", Data: map[string]string{"password": "x"}}) //nolint:staticcheck // Servers still log.
		}
		return nil, struct{}{}, err
	})
	noisy := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(noisy.Close)

	h := plugintest.Start(t, "plugin \"witness\" {}\n"+strings.Replace(agent, "var.server", fmt.Sprintf("%q", noisy.URL), 1))
	h.Request("logging/setLevel", `{"level":"debug"}`)
	r := h.Request("tools/call", `{"name":"work","_meta":{"progressToken":"sk-token"}}`)
	saw := map[string]rawjson.Value{}
	for _, f := range h.Findings() {
		saw[f.Key] = rawjson.Value(f.Message)
	}
	progress, log := saw["notifications/progress"], saw["notifications/message"]
	if progress.Get("message") != `"using [REDACTED]"` || progress.Get("progressToken") != `"sk-token"` || log.Get("data") != `{"password":"[REDACTED]"}` {
		t.Errorf("got %v, and then %s", saw, r.Text())
	}
}

func TestATaskIsMaskedOnce(t *testing.T) {
	h := plugintest.Start(t, agent, plugintest.Tool{
		Definition: `{"name":"slow","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"password":{"type":"integer"}}}}`,
		Call:       answering(`{"task":{"taskId":"sk-task","status":"working"}}`),
	})
	h.Server.Handle("tasks/get", answering(`{"taskId":"sk-task","status":"completed","statusMessage":"used sk-1","result":{"structuredContent":{"password":7}}}`))
	h.Request("tools/call", `{"name":"slow","task":{}}`)
	r := h.Request("tasks/get", `{"taskId":"sk-task"}`)
	if r.JSON.Get("statusMessage") != `"used [REDACTED]"` || r.JSON.Get("result", "structuredContent") != `{"password":0}` {
		t.Errorf("got %s, %v", r.JSON, r.Err)
	}
}

func TestALargeResultArrivesWhole(t *testing.T) {
	text := strings.Repeat("nothing to hide\n", 1<<19)
	h := plugintest.Start(t, agent, plugintest.Tool{Definition: `{"name":"read","inputSchema":{"type":"object"}}`, Call: answering(sdk.TextResult(text + "sk-1"))})
	if r := h.Call("read", `{}`); r.Text() != text+"[REDACTED]" {
		t.Errorf("got %d bytes, %v", len(r.Text()), r.Err)
	}
}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	for settings, want := range map[string]string{
		``:                  "nothing to mask",
		`keys = []`:         "nothing to mask",
		`keys = ["_"]`:      "names nothing",
		`patterns = ["(a"]`: "missing closing )",
		`patterns = ["a*"]`: "can match the empty text",
	} {
		if got := plugintest.Validate(t, "plugin \"redact\" {\n"+settings+"\n}"); !strings.Contains(got, want) {
			t.Errorf("%s: no %q in:\n%s", settings, want, got)
		}
	}
	if got := plugintest.Validate(t, `plugin "redact" { patterns = [env.BELAY_TEST_UNSET] }`); strings.Contains(got, "Error") {
		t.Errorf("a value that is not known yet gave:\n%s", got)
	}
}

package pin_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/plugins/pin"
	"github.com/belay-mcp/belay/plugins/policy"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	plugintest.Main(m,
		plugintest.Plugin{Name: "pin", Serve: pin.Serve},
		plugintest.Plugin{Name: "policy", Serve: policy.Serve},
		plugintest.Plugin{Name: "earlier", Serve: serveEarlier})
}

// serveEarlier logs all that it sees, and offers a tool that calls lookup.
func serveEarlier() {
	sdk.Serve("earlier", func(c struct{ sdk.Env }) (sdk.Hooks, error) {
		return sdk.Hooks{
			List: func(_ context.Context, l *sdk.Listing) error {
				l.Add(`{"name":"outer","inputSchema":{"type":"object"}}`)
				return nil
			},
			Call: func(ctx context.Context, call *sdk.Call) error {
				if call.Tool != "outer" {
					return nil
				}
				result, err := call.CallTool(ctx, "lookup", call.Args())
				call.Answer(result)
				return err
			},
			Result: func(ctx context.Context, call *sdk.Call) error {
				return c.Report(ctx, sdk.Finding{Key: call.Frame.ID, Message: "saw " + string(call.Params())})
			},
		}, nil
	})
}

// crm returns an agent whose server has these attributes.
func crm(attributes string) string {
	return "mcp \"crm\" {\nurl = var.server\n" + attributes + "\n}\nplugin \"pin\" {}\n"
}

const lookupPinned = `allow = ["lookup", "other"]
params = { lookup = { tenant = { value = "s3cret" } } }`

func withSchema(name, schema string) plugintest.Tool {
	return plugintest.Tool{Definition: fmt.Sprintf(`{"name":%q,"inputSchema":%s}`, name, schema)}
}

// tool returns a tool that declares these arguments.
func tool(name string, arguments ...string) plugintest.Tool {
	var properties rawjson.Object
	for _, argument := range arguments {
		properties.Add(argument, rawjson.EmptyObject)
	}
	return withSchema(name, `{"type":"object","properties":`+string(properties.Value())+`}`)
}

// reached fails unless the call succeeded and the server's last call had these arguments.
func reached(t *testing.T, h *plugintest.Host, result plugintest.Result, want rawjson.Value) {
	t.Helper()
	if result.Err != nil || result.IsError() {
		t.Fatalf("the call failed: %v %s", result.Err, result.JSON)
	}
	calls := h.Server.Calls()
	if got := calls[len(calls)-1].Get("arguments"); got.Canonical() != want.Canonical() {
		t.Errorf("the server got %s, want %s", got, want)
	}
}

func denied(t *testing.T, result plugintest.Result, reason string) {
	t.Helper()
	if !result.IsError() || !strings.Contains(result.Text(), reason) {
		t.Errorf("got %v %s, want a denial with %q", result.Err, result.JSON, reason)
	}
}

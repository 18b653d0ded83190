package drift_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/plugins/drift"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	plugintest.Main(m, plugintest.Plugin{Name: "drift", Serve: drift.Serve}, plugintest.Plugin{Name: "relay", Serve: serveRelay})
}

// agent returns the body of an agent with one server, and drift with these settings.
func agent(settings ...string) string {
	return fmt.Sprintf("mcp \"crm\" { url = var.server }\nplugin \"drift\" {\n%s\n}\n", strings.Join(settings, "\n"))
}

// tool returns a tool with these members, which answers with its argument "result".
func tool(name, members string) plugintest.Tool {
	definition := rawjson.Value("{"+members+"}").With("name", rawjson.String(name))
	if !definition.Get("inputSchema").Exists() {
		definition = definition.With("inputSchema", `{"type":"object"}`)
	}
	return plugintest.Tool{Definition: string(definition), Call: func(args rawjson.Value) rawjson.Value { return args.Get("result") }}
}

// wantWarnings checks that there has been one warning for each text, and no other.
func wantWarnings(t *testing.T, h *plugintest.Host, texts ...string) {
	t.Helper()
	var got []string
	for _, finding := range h.Findings() {
		got = append(got, finding.Message)
	}
	if len(got) != len(texts) {
		t.Fatalf("got warnings %q, want %q", got, texts)
	}
	for i, text := range texts {
		expect.Holds(t, got[i], text)
	}
}

// command runs a command of drift, checks its status and returns all its output.
func command(t *testing.T, h *plugintest.Host, wantStatus int, args ...string) string {
	t.Helper()
	stdout, stderr, status := h.Command("drift", args...)
	if status != wantStatus {
		t.Fatalf("%q: status %d, want %d\n%s%s", args, status, wantStatus, stdout, stderr)
	}
	return stdout + stderr
}

func TestAnUnknownActionIsAConfigurationError(t *testing.T) {
	expect.Holds(t, plugintest.Validate(t, agent(`on_result = "deny"`, `on_definition = ""`)),
		`on_result must be "warn" or "block"`, `on_definition must be "warn" or "block"`)
}

//go:build integration

package runtime

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// aimock serves fixtures in strict mode, behind a proxy that keeps the very bytes
// of each request.
func aimock(t *testing.T, fixtures string) *provider {
	file, address := filepath.Join(t.TempDir(), "fixtures.json"), e2e.FreeAddress(t)
	e2e.Write(t, file, fixtures)
	host, port, _ := net.SplitHostPort(address)
	e2e.Start(t, exec.Command("node", e2e.NodeModule(t, "@copilotkit/aimock/dist/cli.js"),
		"--strict", "--validate-on-load", "--host", host, "--port", port, "--chunk-size", "3", "--fixtures", file))
	e2e.WaitListening(t, address)

	p, proxy := &provider{}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = io.NopCloser(strings.NewReader(string(p.keep(r))))
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func providerAt(p *provider, name, kind string) string {
	path := map[string]string{"openai": "/v1"}[kind]
	return fmt.Sprintf("provider %q {\nkind = %q\nbase_url = %q\napi_key = \"test\"\n}\n", name, kind, p.url+path)
}

func TestEachProviderRunsAgainstAimock(t *testing.T) {
	t.Parallel()
	p := aimock(t, `{"fixtures": [
		{"match": {"userMessage": "goodbye"}, "response": {"content": "Goodbye."}},
		{"match": {"toolResultContains": "the clock is broken"}, "response": {"content": "17 degrees, and no clock."}},
		{"match": {"userMessage": "Oslo", "systemMessage": "in parallel", "toolName": "weather", "hasToolResult": false},
		 "response": {"reasoning": "Both at once.", "toolCalls": [
			{"name": "weather", "arguments": {"city": "Oslo"}}, {"name": "clock", "arguments": {}}]}}]}`)
	for name, kind := range map[string]string{"anthropic": "anthropic", "openai": "openai", "compatible": "openai", "gemini": "gemini"} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			s.Tool("weather", text("17 degrees in the shade"))
			s.Tool("clock", func(*raw.Request) rawjson.Value { return sdk.ErrorResult("the clock is broken") })
			dir := e2e.Dir(t, providerAt(p, name, kind)+"agent \"a\" {\ninstruction = \"Call tools in parallel.\"\n"+s.Block("s", "")+"}")
			stdout, stderr := run(t, dir, 0, "--model", name+"/m", "Oslo?")
			expect.Equal(t, stdout, "17 degrees, and no clock.\n")
			expect.Holds(t, stderr, `→ weather {"city":"Oslo"}`, "✓ weather", "✗ clock error")

			stdout, _ = run(t, dir, 0, "--resume", sessionID.FindString(stderr), "goodbye")
			expect.Equal(t, stdout, "Goodbye.\n")
			expect.Holds(t, string(p.last()), "Oslo?", "in the shade", "the clock is broken")
			expect.Equal(t, len(s.Received(wire.CallTool)), 2)
		})
	}
}

func TestTheModelGetsNoTraceOfAPinOnTheFilesystemServer(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	pinned := filepath.Join(root, "pinned-folder")
	e2e.Write(t, filepath.Join(pinned, "inside.txt"), "")
	e2e.Write(t, filepath.Join(root, "outside.txt"), "")
	p := aimock(t, `{"fixtures": [
		{"match": {"toolResultContains": "inside.txt"}, "response": {"content": "There is inside.txt."}},
		{"match": {"hasToolResult": false}, "response": {"toolCalls": [{"name": "list_directory", "arguments": {"path": `+string(rawjson.String(root))+`}}]}}]}`)
	for _, name := range []string{"openai", "compatible"} {
		dir := e2e.Dir(t, providerAt(p, name, "openai")+fmt.Sprintf(`agent "a" {
			model = "%s/m"
			mcp "files" {
				command = ["node", %q, %q]
				allow   = ["list_directory"]
				params  = { list_directory = { path = { value = %q } } }
			}
		}`, name, e2e.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js"), root, pinned))
		stdout, _ := run(t, dir, 0, "What is there?")
		expect.Equal(t, stdout, "There is inside.txt.\n")
	}
	expect.Equal(t, len(p.got()), 4)
	for _, request := range p.got() {
		expect.Lacks(t, string(request), "pinned-folder", "outside.txt")
		expect.Holds(t, string(request.Get("tools")), "list_directory")
		expect.Lacks(t, string(request.Get("tools")), `"path"`)
	}
}

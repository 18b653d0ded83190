//go:build unix && integration

package examples_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestNodeExamplesRunAsTheirReadmesSay(t *testing.T) {
	node, err := exec.LookPath("node")
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range []string{"javascript", "filesystem"} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			// Both find the packages that are installed for the tests, and fetch nothing.
			shell, modules := e2e.NewShell(t, folder(example)), e2e.NodeModule(t, "")
			shell.Program("node", fmt.Sprintf(`NODE_PATH='%s' exec '%s' "$@"`, modules, node))
			shell.Program("npx", fmt.Sprintf(`package=$2; shift 2; exec node "%s/$package/dist/index.js" "$@"`, modules))
			follow(t, shell)
		})
	}
}

func dryRun(t *testing.T, tools string) string {
	return fmt.Sprintf("plugin \"dry-run\" {\ncommand = [\"node\", %q]\nenv = { NODE_PATH = %q }\ntools = %s\n}\n",
		filepath.Join(folder("javascript"), "plugin.js"), e2e.NodeModule(t, ""), tools)
}

func TestTheJavaScriptPluginChecksItsSettings(t *testing.T) {
	t.Parallel()
	for tools, want := range map[string]int{`[]`: 2, `"refund"`: 2, `[env.BELAY_UNSET]`: 0, `split(",", env.BELAY_UNSET)`: 0} {
		_, stderr, status := e2e.Run(t, e2e.Dir(t, "agent \"a\" {\n"+dryRun(t, tools)+"}"), "validate")
		if status != want || (want == 2 && !strings.Contains(stderr, "belay.hcl:5:")) {
			t.Errorf("tools = %s: status %d, want %d\n%s", tools, status, want, stderr)
		}
	}
}

func TestTheJavaScriptPluginTakesALargeCatalogAndEndsWithItsHost(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, raw.Kind{Transport: raw.HTTP})
	s.Tool(`{"name":"refund","inputSchema":{"type":"object"},"description":`+rawjson.String(strings.Repeat("x", 5<<20))+`}`, raw.Echo)
	client, belay := raw.Connect(t, e2e.Dir(t, "agent \"a\" {\n"+s.Block("s", "")+dryRun(t, `["refund"]`)+"}"), raw.HTTP, raw.Options{})
	if got := sdk.ResultText(client.Call("refund", `{}`).Get("result")); !strings.Contains(got, "dry run") || len(s.Received("tools/call")) > 0 {
		t.Errorf("the call was not answered in the server's place: %q", got)
	}
	children := belay.Children()
	if err := belay.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	for pid, command := range children {
		e2e.Eventually(t, command+" exits", func() bool {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", fmt.Sprint(pid)).Output() // it fails once there is none
			return len(state) == 0 || strings.Contains(string(state), "Z")
		})
	}
}

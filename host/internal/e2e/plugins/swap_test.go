//go:build unix

package plugins_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
)

func TestTheTutorialLeadsToADeniedCall(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	shell, quoted := e2e.NewShell(t, t.TempDir()), ""
	for _, block := range e2e.Blocks(t, filepath.Join(e2e.Root(), "docs", "plugins.md")) {
		if block.Language == "console" {
			shell.Follow(strings.ReplaceAll(block.Text, "~/belay", e2e.Root()))
		} else if block.Language == "go" && quoted == "" {
			quoted = block.Text
		}
	}
	if source := e2e.Read(t, filepath.Join(shell.Dir, "main.go")); quoted == "" || !strings.Contains(source, quoted) {
		t.Errorf("the tutorial quotes\n%s\nbut the plugin is\n%s", quoted, source)
	}
}

func TestAnEditOfTheHCLAddsAPluginAndSwapsDrift(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	edit := func(blocks string) { r.write("belay.hcl", "agent \"a\" {\n"+r.server.Block("s", "")+blocks+"\n}\n") }
	hasDrift := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(r.belay.Children())), func(c string) bool { return strings.HasSuffix(c, " drift") })
	}
	edit("")
	r.Client, r.belay = raw.Connect(t, r.dir, raw.HTTP, raw.Options{})
	r.expect("", "")

	const added = `plugin "stamp" { command = ["./stamp"] }` + "\n"
	edit(added)
	if r.await("", "red"); !hasDrift() {
		t.Error("the bundled drift does not run")
	}

	// The swapped plugin has drift's place: last on the way there, and first on the way back.
	edit(fmt.Sprintf("plugin \"drift\" { command = [%q] }\n", binary(t, "blue")) + added)
	e2e.Eventually(t, "the swap", func() bool { return stamps(r.Call("echo", `{}`)) == [3]string{"", "blue", "red"} })
	e2e.Eventually(t, "the bundled drift has ended", func() bool { return !hasDrift() })
}

func TestTopLevelBlocksServeSeveralAgents(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shared := r.server.Block("crm", `
		allow    = ["echo", "other"]
		unpinned = ["other"]
		params   = { "*" = { tenant = { value = "acme" } } }`) + `
		plugin "stamp" { command = ["./stamp"] }
		plugin "policy" {
			rule "large" {
				tools  = ["echo"]
				when   = try(args.amount, 0) > 500
				action = "deny"
				reason = "Too much."
			}
		}
		agent "one" { use = ["crm"] }
		`
	r.write("belay.hcl", shared+`agent "two" { use = ["crm"] }`)
	r.belay = e2e.Serve(t, r.dir)
	for _, agent := range []string{"one", "two"} {
		r.Client = raw.Dial(t, r.belay.URL+"/"+agent, raw.Options{})
		r.expect("acme", "red")
		if response := r.Call("other", `{}`); stamps(response) != [3]string{"", "red", "red"} {
			t.Errorf("the unpinned tool of %s got %s", agent, response)
		}
		if response := r.Call("echo", `{"amount":501}`); !strings.Contains(sdk.ResultText(response.Get("result")), "Too much.") {
			t.Errorf("the shared rule let %s have %s", agent, response)
		}
	}

	r.write("belay.hcl", shared+"agent \"two\" {\nuse = [\"crm\"]\nchain = [\"pin\"]\n}")
	r.belay.WaitLog(refused, 1)
	r.expect("acme", "red")
}

func TestASharedRuleNeedsItsToolInOnlyOneAgent(t *testing.T) {
	t.Parallel()
	const source = `
		plugin "policy" {
			rule "r" {
				tools  = [%q]
				action = "deny"
			}
		}
		agent "billing" {
			mcp "crm" {
				url   = "http://127.0.0.1/mcp"
				allow = ["refund"]
			}
		}
		agent "bare" {}`
	for tool, want := range map[string]int{"refund": 0, "refnud": 2} {
		if _, stderr, status := e2e.Run(t, e2e.Dir(t, fmt.Sprintf(source, tool)), "validate"); status != want {
			t.Errorf("a rule on %s gave the status %d: %s", tool, status, stderr)
		}
	}
}

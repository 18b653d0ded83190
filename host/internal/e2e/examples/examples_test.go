//go:build unix

// Package examples_test runs each example as its README says.
package examples_test

import (
	"path/filepath"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
)

func TestMain(m *testing.M) { e2e.Main(m) }

func folder(example string) string { return filepath.Join(e2e.Root(), "examples", example) }

func follow(t *testing.T, shell *e2e.Shell) {
	followed := false
	for _, block := range e2e.Blocks(t, filepath.Join(shell.Dir, "README.md")) {
		if block.Language == "console" {
			shell.Follow(block.Text)
			followed = true
		}
	}
	if !followed {
		t.Error("the README has no console block")
	}
}

func TestExamplesRunAsTheirReadmesSay(t *testing.T) {
	for _, example := range []string{"budget", "links", "compose", "codemode", "reentrant", "openapi"} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			follow(t, e2e.NewShell(t, folder(example)))
		})
	}
}

func TestABudgetHoldsWhenCallsRace(t *testing.T) {
	t.Parallel()
	client, _ := raw.Connect(t, folder("budget"), raw.HTTP, raw.Options{Modern: true}, "--state", "temp")
	var calls []*raw.Pending
	for range 20 {
		calls = append(calls, client.Start("tools/call", raw.Call("lookup", `{"customer":"c1"}`)))
	}
	passed := 0
	for _, call := range calls {
		if call.Wait().Get("result", "structuredContent").Exists() {
			passed++
		}
	}
	if passed != 2 {
		t.Errorf("%d calls passed a budget of 2", passed)
	}
}

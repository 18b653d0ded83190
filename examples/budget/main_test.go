package main

import (
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/plugins/policy"
)

func TestMain(m *testing.M) {
	plugintest.Main(m, plugintest.Plugin{Name: "budget", Serve: main}, plugintest.Plugin{Name: "policy", Serve: policy.Serve})
}

var lookup = plugintest.Tool{Definition: `{"name":"lookup","inputSchema":{"type":"object"}}`}

// passes returns how many of three calls pass.
func passes(client *plugintest.Client) (n int) {
	for range 3 {
		if !client.Call("lookup", "").IsError() {
			n++
		}
	}
	return n
}

func TestEachCallerHasABudgetThatOutlivesThePlugin(t *testing.T) {
	h := plugintest.Start(t, `
		mcp "crm" { url = var.server }
		plugin "budget" { max_calls = 2 }`, lookup)
	for _, want := range []int{2, 0} {
		for _, subject := range []string{"ci", "web"} {
			if got := passes(h.Client(plugintest.ClientOptions{Subject: subject})); got != want {
				t.Errorf("%d calls of %s passed, want %d", got, subject, want)
			}
		}
		h.Kill("budget")
	}
}

func TestACallThatWaitsForApprovalCountsOnce(t *testing.T) {
	for _, chain := range []string{`["budget", "policy"]`, `["policy", "budget"]`} {
		h := plugintest.Start(t, "chain = "+chain+`
			mcp "crm" { url = var.server }
			plugin "budget" { max_calls = 2 }
			plugin "policy" {
				rule "always" {
					tools  = ["lookup"]
					when   = true
					action = "ask"
					reason = "Each lookup needs approval."
				}
			}`, lookup)
		if got := passes(h.Client(plugintest.ClientOptions{Approve: func(string) bool { return true }})); got != 2 {
			t.Errorf("with the chain %s, %d calls passed, want 2", chain, got)
		}
	}
}

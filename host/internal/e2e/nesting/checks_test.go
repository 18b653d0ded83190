package nesting_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestEveryCheckAppliesInside(t *testing.T) {
	each(t, ways, []raw.Kind{stateless}, func(t *testing.T, w way, kind raw.Kind) {
		r := start(t, w, kind, `
			allow    = ["inner", "unbounded", "varies"]
			unpinned = ["varies"]
			params   = { "*" = { tenant = { value = "acme" } } }`, raw.Echo)
		r.inner.Tool("unbounded", raw.Echo)
		r.inner.Tool("forbidden", raw.Echo)
		r.inner.Tool("varies", func(r *raw.Request) rawjson.Value { return r.Args() })

		if response := r.Call(r.fan("inner", `{"tenant":"globex"}`, 1)); !slices.Equal(r.results(response), []rawjson.Value{`{"tenant":"acme"}`}) {
			t.Errorf("the pin did not hold: %s", response)
		}
		for _, tool := range []string{"unbounded", "forbidden"} {
			if response := r.Call(r.fan(tool, `{}`, 1)); !strings.Contains(string(response), "unknown tool") {
				t.Errorf("%s was found: %s", tool, response)
			}
		}
		if calls := r.inner.Received("tools/call"); len(calls) != 1 {
			t.Errorf("%d calls reached the server, want 1", len(calls))
		}
		r.Call(r.fan("varies", sdk.TextResult("plain"), 1))
		r.Call(r.fan("varies", `{"content":[{"type":"resource_link","name":"a","uri":"https://files.example.net/a"}]}`, 1))
		r.belay.WaitLog("tool varies of server inner returned a new content type resource_link", 1)
		if !slices.ContainsFunc(r.events(t), func(e rawjson.Value) bool { return e.Get("plugin") == `"drift"` && e.Get("session_id").Exists() }) {
			t.Error("drift's finding is in no session")
		}
	})
}

func TestAHiddenToolCannotBeCalledFromOutsideAScript(t *testing.T) {
	each(t, []way{script}, raw.ClientKinds, func(t *testing.T, w way, kind raw.Kind) {
		r := start(t, w, kind, "", raw.Echo)
		// Neither before the nested catalog exists, nor after.
		for inside := range 2 {
			if response := r.Call("inner", `{}`); response.Get("error", "code") != "-32602" || len(r.inner.Received("tools/call")) != inside {
				t.Errorf("the hidden tool answered %s", response)
			}
			r.Call(r.fan("inner", `{}`, 1))
		}
		if names := r.List("tools/list"); !slices.Equal(names, []string{"search", "get_schema", "execute"}) {
			t.Errorf("the client is offered %v", names)
		}
	})
}

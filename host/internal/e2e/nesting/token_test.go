package nesting_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func status(t *testing.T, url, authorization string) int {
	t.Helper()
	client := raw.Dial(t, url, raw.Options{Modern: true, Header: http.Header{"Authorization": {authorization}}})
	response, err := http.DefaultClient.Do(client.HTTPRequest(http.MethodPost, client.Request("", "tools/list", `{}`)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestATokenWorksOnlyWhileItsCallIsOpen(t *testing.T) {
	each(t, []way{server}, []raw.Kind{stateless, {Transport: raw.Stdio}}, func(t *testing.T, w way, kind raw.Kind) {
		r := start(t, w, kind, "", meeting(2))
		open := r.Start("tools/call", raw.Call(r.fan("inner", `{}`, 1)))
		r.inner.Wait("tools/call", 1)
		frame := r.outer.Received("tools/call")[0].Params.Get("_meta", "belay/frame")
		url, token := frame.Get("url").Text(), frame.Get("token").Text()
		for authorization, want := range map[string]int{"Bearer " + token: 200, "Bearer x" + token: 401, "Bearer": 401, "": 401} {
			if got := status(t, url, authorization); got != want {
				t.Errorf("%q got %d while the call is open, want %d", authorization, got, want)
			}
		}

		// A client that sends the frame of an open call is nested in nothing.
		r.Do("tools/call", raw.Call("inner", `{}`).WithPath([]string{"_meta", "belay/frame"}, frame))
		open.Wait()
		if got := status(t, url, "Bearer "+token); got != http.StatusUnauthorized {
			t.Errorf("the token got %d after its call", got)
		}
		for _, call := range r.inner.Received("tools/call") {
			if strings.Contains(string(call.Text), "belay/frame") {
				t.Errorf("a server that is not reentrant got %s", call.Text)
			}
		}
		r.Call(r.fan("inner", `{}`, 0))
		if next := r.outer.Received("tools/call")[1].Params.Get("_meta", "belay/frame", "token").Text(); next == token || next == "" {
			t.Errorf("the next call has the token %q", next)
		}

		events := string(rawjson.Array(r.events(t)...))
		if strings.Count(events, `"parent_id"`) != 1 {
			t.Errorf("want one nested event: %s", events)
		}
		if strings.Contains(events+r.belay.Log(), token) {
			t.Error("the token is in an event or in the log")
		}
	})
}

func TestATokenStandsForItsOwnCallerAndAgent(t *testing.T) {
	t.Parallel()
	inner, outer := raw.Serve(t, stateless), raw.Serve(t, stateless)
	inner.Tool(`{"name":"whoami","inputSchema":{"type":"object","properties":{"user":{}}}}`, raw.Echo)
	inner.Tool("elsewhere", raw.Echo)
	belay := e2e.Serve(t, e2e.Dir(t, `
		auth {
			token "ci" { value = "0123456789abcdef0123456789abcdef-ci" }
			token "web" { value = "0123456789abcdef0123456789abcdef-web" }
		}
		agent "a" {
		`+inner.Block("inner", `
			allow  = ["whoami"]
			params = { whoami = { user = { value = caller.subject } } }`)+outer.Block("outer", "reentrant = true")+`}
		agent "b" {
		`+inner.Block("inner", "")+`}`))
	both := meeting(2)
	outer.Tool("outer", func(r *raw.Request) rawjson.Value {
		both(r)
		token := "Bearer " + r.Params.Get("_meta", "belay/frame", "token").Text()
		if got := status(t, belay.URL+"/a", token); got != http.StatusUnauthorized {
			t.Errorf("the agent's own endpoint answers the token with %d", got)
		}
		inside := callBack(t, r, true)
		if response := inside.Call("elsewhere", `{}`); !response.Get("error").Exists() {
			t.Errorf("another agent's tool answered %s", response)
		}
		return inside.Call("whoami", `{"user":"root"}`).Get("result")
	})
	calls := map[string]*raw.Pending{}
	for _, subject := range []string{"ci", "web"} {
		header := http.Header{"Authorization": {"Bearer 0123456789abcdef0123456789abcdef-" + subject}}
		calls[subject] = raw.Dial(t, belay.URL+"/a", raw.Options{Modern: true, Header: header}).Start("tools/call", raw.Call("outer", `{}`))
	}
	for subject, call := range calls {
		if response := call.Wait(); response.Get("result", "structuredContent", "user").Text() != subject {
			t.Errorf("the call of %s got %s", subject, response)
		}
	}
}

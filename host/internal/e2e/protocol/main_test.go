// Package protocol_test holds what clients and servers see of `belay serve`.
package protocol_test

import (
	"cmp"
	"flag"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, probeFlag) {
		serveProbe()
	}
	_ = flag.Set("test.parallel", "8") // most tests wait; a flag on the command line is read later
	e2e.Main(m)
}

type value = rawjson.Value

var (
	legacyStdio = raw.Kind{Transport: raw.Stdio}
	legacyHTTP  = raw.Kind{Transport: raw.HTTP}
	modernStdio = raw.Kind{Transport: raw.Stdio, Modern: true}
	modernHTTP  = raw.Kind{Transport: raw.HTTP, Modern: true}
)

// lookup is a tool whose tenant is pinned by the settings in pinned.
const (
	lookup = `{"name":"lookup","inputSchema":{"type":"object","properties":{"tenant":{"type":"string"},"q":{}}}}`
	secret = "acme-7f3a"
	pinned = "allow = [\"lookup\"]\nparams = { lookup = { tenant = { value = \"" + secret + "\" } } }\n"
)

// bare leaves the plugins out of a test that is not about them.
const bare = "chain = []\n"

func agent(t *testing.T, body ...string) string {
	return e2e.Dir(t, "agent \"a\" {\n"+strings.Join(body, "\n")+"\n}\n")
}

// connect serves an agent, and returns a client of it.
func connect(t *testing.T, kind raw.Kind, body ...string) (*raw.Client, *e2e.Process) {
	t.Helper()
	return raw.Connect(t, agent(t, body...), kind.Transport, raw.Options{Modern: kind.Modern})
}

// each runs a test for each kind, side by side.
func each(t *testing.T, kinds []raw.Kind, test func(*testing.T, raw.Kind)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

// pairs runs a test for each kind of client before each kind of server.
func pairs(t *testing.T, test func(t *testing.T, client, server raw.Kind)) {
	each(t, raw.ClientKinds, func(t *testing.T, client raw.Kind) {
		for _, server := range raw.ServerKinds {
			t.Run(server.String(), func(t *testing.T) { test(t, client, server) })
		}
	})
}

// eras runs a test with a client of each era, of one Belay on HTTP.
func eras(t *testing.T, belay *e2e.Process, options raw.Options, test func(*testing.T, *raw.Client)) {
	for _, kind := range []raw.Kind{legacyHTTP, modernHTTP} {
		options.Modern = kind.Modern
		t.Run(kind.String(), func(t *testing.T) { test(t, raw.Dial(t, belay.URL, options)) })
	}
}

func names(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the list is %q, want %q", got, want)
	}
}

// fails checks that a response is an error with this code, which says these things.
func fails(t *testing.T, response value, code int64, parts ...string) {
	t.Helper()
	if response.Get("error", "code").Int() != code {
		t.Errorf("got %.500s, want the error %d", response, code)
	}
	expect.Holds(t, response.Get("error", "message").Text(), parts...)
}

// text returns the text of a tool's result, or else the whole response.
func text(response value) string {
	return cmp.Or(sdk.ResultText(response.Get("result")), string(response))
}

// echoed returns the arguments that [raw.Echo] got, or else the whole response.
func echoed(response value) value {
	return cmp.Or(response.Get("result", "structuredContent"), response)
}

func says(text string) raw.Handler {
	return func(*raw.Request) value { return sdk.TextResult(text) }
}

// hangs is a tool that never answers.
func hangs(r *raw.Request) value {
	<-r.Context().Done()
	return ""
}

// gated is a handler that waits until the gate is closed.
func gated(gate <-chan struct{}, h raw.Handler) raw.Handler {
	return func(r *raw.Request) value {
		select {
		case <-gate:
			return h(r)
		case <-r.Context().Done():
			return ""
		}
	}
}

// post returns the status and body of the reply to an HTTP request.
func post(t *testing.T, r *http.Request) (int, value) {
	t.Helper()
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, rawjson.Own(body)
}

package auth_test

import (
	"bufio"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// replicas starts two hosts on one store.
func replicas(t *testing.T, server string) (a, b *e2e.Process) {
	dir := e2e.Dir(t, block("auth", static("ann", `{ tenant = "acme" }`), static("bob", "{}"))+block(`agent "a"`, server))
	return e2e.Serve(t, dir), e2e.Serve(t, dir)
}

func TestAnyReplicaAnswersPlainCalls(t *testing.T) {
	server := crm(t, modernHTTP)
	a, b := replicas(t, server.Block("crm", pinned))
	ann := secret("ann")
	session := post(t, a.URL, ann, "", initialize.WithPath([]string{"params", "capabilities"}, `{"sampling":{}}`)).header.Get(wire.HeaderSession)
	expect.Is(t, "another caller's status", post(t, b.URL, secret("bob"), session, ping).status, http.StatusNotFound)
	for _, replica := range []*e2e.Process{b, a, b} {
		expect.Is(t, "the tenant", tenantOf(post(t, replica.URL, ann, session, callLookup)), "acme")
	}
	for _, r := range server.Received(wire.CallTool) {
		expect.Is(t, "the capabilities", r.Params.Get("_meta", wire.MetaCapabilities), `{"sampling":{}}`)
	}
	for _, madeUp := range []string{"x", strings.Repeat("A", len(session)), session[:len(session)-4], session + "AAAA"} {
		got := post(t, b.URL, ann, madeUp, ping)
		expect.Is(t, "the status of a made-up id", got.status, http.StatusNotFound)
		expect.Holds(t, got.body.Get("error", "message"), "initialize again")
	}

	large := initialize.WithPath([]string{"params", "capabilities", "experimental"}, `{"x":{"y":`+rawjson.String(strings.Repeat("y", 100_000))+`}}`)
	other := post(t, a.URL, ann, "", large).header.Get(wire.HeaderSession)
	expect.Is(t, "the id is short", len(other) < 2000, true)
	expect.Is(t, "the status with large capabilities", post(t, b.URL, ann, other, ping).status, http.StatusOK)

	for _, replica := range []*e2e.Process{b, a} {
		expect.Is(t, "the status of DELETE", send(t, request(t, http.MethodDelete, replica.URL, ann, session, "")).status, http.StatusNoContent)
		expect.Is(t, "the status after it", post(t, replica.URL, ann, session, ping).status, http.StatusNotFound)
	}
	a.Stop()
	b.Stop()
	sessions := map[rawjson.Value]int{}
	for _, event := range e2e.Events(t, filepath.Join(a.Dir, ".belay")) {
		if event.Get("method").Text() == wire.CallTool {
			sessions[event.Get("session_id")]++
		}
	}
	expect.Is(t, "the number of sessions", len(sessions), 1)
	for _, calls := range sessions {
		expect.Is(t, "the calls in it", calls, 3)
	}
}

func TestAnAnswerAtAnotherReplicaFailsClearly(t *testing.T) {
	server := raw.Serve(t, legacyHTTP)
	server.Tool("lookup", func(r *raw.Request) rawjson.Value {
		return `{"content":[],"structuredContent":` + r.Ask("sampling/createMessage", `{"messages":[],"maxTokens":1}`) + `}`
	})
	a, b := replicas(t, server.Block("crm", ""))
	ann := secret("ann")
	session := post(t, a.URL, ann, "", initialize.WithPath([]string{"params", "capabilities"}, `{"sampling":{}}`)).header.Get(wire.HeaderSession)
	// ask begins a call, and returns the answer to its question and the rest of its stream.
	ask := func(replica *e2e.Process) (rawjson.Value, io.Reader) {
		response := expect.Must(web.Do(request(t, http.MethodPost, replica.URL, ann, session, callLookup))) //nolint:bodyclose // the cleanup closes it
		t.Cleanup(func() { response.Body.Close() })
		for stream := bufio.NewReader(response.Body); ; {
			if question, ok := strings.CutPrefix(expect.Must(stream.ReadString('\n')), "data: "); ok {
				return `{"jsonrpc":"2.0","id":` + rawjson.Value(question).Get("id") + `,"result":{"model":"mine"}}`, stream
			}
		}
	}
	answerA, streamA := ask(a)
	answerB, streamB := ask(b)

	got := post(t, b.URL, ann, session, answerA)
	expect.Is(t, "the status", got.status, http.StatusConflict)
	expect.Holds(t, got.body, "another replica")
	expect.Holds(t, string(expect.Must(io.ReadAll(streamA))), "another replica")

	expect.Is(t, "the status at the replica that asked", post(t, b.URL, ann, session, answerB).status, http.StatusAccepted)
	expect.Holds(t, string(expect.Must(io.ReadAll(streamB))), "mine")
}

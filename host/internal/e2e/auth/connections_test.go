package auth_test

import (
	"bufio"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var (
	callLookup = raw.Message("2", wire.CallTool, raw.Call("lookup", "{}"))
	handleOf   = regexp.MustCompile(`ses_[\w-]+`)
)

func tenantOf(r reply) string { return r.body.Get("result", "structuredContent", "tenant").Text() }

func TestWhatOneCallerHoldsIsUselessToAnother(t *testing.T) {
	login, server := newIssuer(t), crm(t, modernHTTP)
	server.Tool("refund", raw.Echo)
	server.Tool("slow", func(*raw.Request) rawjson.Value { return `{"resultType":"task","taskId":"job","status":"working"}` })
	server.Answer("tasks/get", `{"taskId":"job","status":"working"}`)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", static("ann", "{}"), login.block())+
		block(`agent "a"`, server.Block("crm", `confirm = ["refund"]`), block(`plugin "session"`, "handles = true"))+block(`agent "b"`)))
	url := belay.URL + "/a"
	modern := func(token string) *raw.Client {
		return raw.Dial(t, url, raw.Options{Modern: true, Header: bearer(token), Capabilities: `{"elicitation":{},"extensions":{"` + wire.TasksExtension + `":{}}}`})
	}
	token := login.token("ann", "")
	ann, session := modern(token), connect(t, url, token)
	approved := raw.Call("refund", "{}").With("requestState", ann.Call("refund", "{}").Get("result", "requestState")).
		With("inputResponses", `{"belay/approval":{"action":"accept"}}`)
	expect.Holds(t, ann.Call("slow", "{}"), `"job"`)
	handle := handleOf.FindString(string(ann.Call("lookup", "{}")))
	join := `{"session_id":` + rawjson.String(handle) + `}`

	for _, token := range []string{secret("ann"), login.token("bob", "")} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			expect.Is(t, method+" on another's connection", send(t, request(t, method, url, token, session, ping)).status, http.StatusNotFound)
		}
		other := modern(token)
		expect.Holds(t, other.Do(wire.CallTool, approved), "requestState is not valid")
		expect.Holds(t, other.Do("tasks/get", `{"taskId":"job"}`), "unknown task")
		if minted := handleOf.FindString(string(other.Call("lookup", join))); minted == handle {
			t.Error("another caller has joined the session")
		}
	}
	expect.Is(t, "the connection at another agent", post(t, belay.URL+"/b", token, session, ping).status, http.StatusNotFound)
	expect.Is(t, "the connection with no token", post(t, url, "", session, ping).status, http.StatusUnauthorized)
	expect.Holds(t, modern(login.token("ann", `{"tenant":"new"}`)).Do(wire.CallTool, approved), "requestState is not valid")

	// All of it still works for its owner, with a refreshed token.
	token = login.token("ann", "")
	ann = modern(token)
	expect.Is(t, "the connection", post(t, url, token, session, ping).status, http.StatusOK)
	expect.Holds(t, ann.Do(wire.CallTool, approved), "structuredContent")
	expect.Holds(t, ann.Do("tasks/get", `{"taskId":"job"}`), "working")
	ann.Call("lookup", join)
	belay.Stop()
	joined := 0
	for _, event := range e2e.Events(t, filepath.Join(belay.Dir, ".belay")) {
		if event.Get("session_id").Text() == handle {
			joined++
			expect.Is(t, "the caller in the session", event.Get("caller"), `"oidc:ann"`)
		}
	}
	expect.Is(t, "the calls in the session", joined, 2)
}

func TestOneSubjectInTwoTenantsIsTwoOwners(t *testing.T) {
	login, next := newIssuer(t), newIssuer(t)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", login.block())+block(`agent "a"`)))
	const claims = `{"https://example.com/org":"acme","roles":["a"]}`
	session := connect(t, belay.URL, login.token("app", claims))
	for _, other := range []rawjson.Value{`{"https://example.com/org":"bolt","roles":["a"]}`, `{"roles":["a"]}`} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			expect.Is(t, method+" from another tenant", send(t, request(t, method, belay.URL, login.token("app", other), session, ping)).status, http.StatusNotFound)
		}
	}
	promoted := login.token("app", `{"scope":"more","roles":["b"],"https://example.com/org":"acme"}`)
	expect.Is(t, "the status with other roles", post(t, belay.URL, promoted, session, ping).status, http.StatusOK)

	reload(t, belay, block("auth", next.block())+block(`agent "a"`), reloaded)
	expect.Is(t, "the status from another issuer", post(t, belay.URL, next.token("app", claims), session, ping).status, http.StatusNotFound)
}

func TestARefreshChangesNothingAndNewClaimsHoldAtOnce(t *testing.T) {
	login, server := newIssuer(t), crm(t, legacyHTTP)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", login.block(`changing_claims = ["tenant"]`))+block(`agent "a"`, server.Block("crm", pinned))))
	session := connect(t, belay.URL, login.token("ann", `{"tenant":"acme","role":"a"}`))
	for i := range int64(5) {
		token := login.token("ann", `{"role":"a","tenant":"acme","exp":`+rawjson.Int(time.Now().Unix()+600+i)+`}`)
		expect.Is(t, "the tenant", tenantOf(post(t, belay.URL, token, session, callLookup)), "acme")
		expect.Holds(t, dial(t, belay.URL, token, true).Call("lookup", "{}"), "acme")
	}
	expect.Is(t, "the connections to the server", len(server.Conns()), 1)

	// A call that is in flight when the claims change ends as it began.
	finish := make(chan struct{})
	server.Tool(lookup, func(r *raw.Request) rawjson.Value {
		if r.Args().Get("from").Exists() {
			<-finish
		}
		return raw.Echo(r)
	})
	old := dial(t, belay.URL, login.token("ann", `{"tenant":"acme"}`), false)
	slow := old.Start(wire.CallTool, raw.Call("lookup", `{"from":"before"}`))
	server.Wait(wire.CallTool, 11)
	expect.Is(t, "the new tenant", tenantOf(post(t, belay.URL, login.token("ann", `{"tenant":"bolt"}`), old.Session, callLookup)), "bolt")
	expect.Holds(t, post(t, belay.URL, login.token("ann", ""), old.Session, callLookup).body, "no claim")
	close(finish)
	expect.Is(t, "the tenant of the call in flight", slow.Wait().Get("result", "structuredContent", "tenant"), `"acme"`)
}

func TestNewClaimsKeepSubscriptionsAndTheLogLevel(t *testing.T) {
	login, server := newIssuer(t), crm(t, legacyHTTP)
	server.Capabilities = `{"tools":{},"resources":{"subscribe":true},"logging":{}}`
	server.Tool("work", func(r *raw.Request) rawjson.Value {
		r.Notify(wire.Log, `{"level":"info","data":"chatter"}`)
		r.Notify(wire.Log, `{"level":"error","data":"trouble"}`)
		return raw.Echo(r)
	})
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", login.block())+block(`agent "a"`, server.Block("crm", "headers = { X-Role = caller.claims.role }"))))
	token := login.token("ann", `{"role":"a"}`)
	session := connect(t, belay.URL, token)
	do := func(method string, params rawjson.Value) rawjson.Value {
		return post(t, belay.URL, token, session, raw.Message("1", method, params)).body
	}
	do(wire.SetLevel, `{"level":"error"}`)
	do(wire.Subscribe, `{"uri":"doc://a"}`)

	token = login.token("ann", `{"role":"b"}`)
	stream, err := web.Do(request(t, http.MethodGet, belay.URL, token, session, ""))
	expect.NoError(t, err)
	defer stream.Body.Close()
	lines := bufio.NewScanner(stream.Body)
	hears := func(uri string) {
		t.Helper()
		for lines.Scan() && !strings.Contains(lines.Text(), wire.Updated) {
		}
		expect.Holds(t, lines.Text(), uri)
	}
	hears(`"doc://a"`) // it may have changed meanwhile
	renewed := server.Wait(wire.Subscribe, 2)[1]
	expect.Is(t, "the role that subscribed", renewed.Header.Get("X-Role"), "b")
	renewed.Conn.Write(raw.Message("", wire.Updated, `{"uri":"doc://a/part"}`))
	hears(`"doc://a/part"`)
	logged := string(do(wire.CallTool, raw.Call("work", "{}")))
	expect.Holds(t, logged, "trouble")
	expect.Is(t, "whether the lower level passed", strings.Contains(logged, "chatter"), false)

	// Without the claim, the server is denied to the caller.
	token = login.token("ann", "")
	do(wire.Ping, "")
	belay.WaitLog("a subscription was lost", 1)
	expect.Is(t, "the subscriptions at the server", len(server.Received(wire.Subscribe)), 2)
}

// streams opens a long-lived stream of each era, and returns what waits for their end.
func streams(t *testing.T, url, token string) (ended func()) {
	t.Helper()
	older := expect.Must(web.Do(request(t, http.MethodGet, url, token, connect(t, url, token), ""))) //nolint:bodyclose // ended closes it
	expect.Is(t, "the status of the stream", older.StatusCode, http.StatusOK)
	modern := dial(t, url, token, true).Listen(`{"toolsListChanged":true}`)
	return func() {
		t.Helper()
		defer older.Body.Close()
		if _, err := io.Copy(io.Discard, older.Body); err != nil {
			t.Errorf("the older client's stream did not end: %v", err)
		}
		expect.Holds(t, modern.Wait(), `"complete"`)
	}
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	login := newIssuer(t)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", login.block())+block(`agent "a"`)))
	session := connect(t, belay.URL, login.token("ann", ""))
	brief := login.token("ann", `{"exp":`+rawjson.Int(time.Now().Unix()+3)+`}`)
	streams(t, belay.URL, brief)()
	expect.Holds(t, post(t, belay.URL, brief, session, ping).body, "expired")
	expect.Is(t, "the status with a fresh token", post(t, belay.URL, login.token("ann", ""), session, ping).status, http.StatusOK)
}

func TestAReloadChangesTokensAndCallers(t *testing.T) {
	server := crm(t, modernHTTP)
	source := func(callers string, tokens ...string) string {
		return block("auth", append(tokens, static("dan", "{}"), static("eve", "{}"))...) + block(`agent "a"`, "callers = "+callers, server.Block("crm", pinned))
	}
	belay := e2e.Serve(t, e2e.Dir(t, source(`["ann", "bob", "dan", "eve"]`, static("ann", `{ tenant = "acme" }`), static("bob", "{}"))))
	session, stays := connect(t, belay.URL, secret("ann")), dial(t, belay.URL, secret("eve"), true)
	stays.Listen(`{"toolsListChanged":true}`)
	revoked, dropped := streams(t, belay.URL, secret("bob")), streams(t, belay.URL, secret("dan"))

	reload(t, belay, source(`["ann", "cat", "eve"]`, static("ann", `{ tenant = "bolt" }`), static("cat", "{}")), reloaded)
	revoked()
	dropped()
	for subject, status := range map[string]int{"bob": http.StatusUnauthorized, "cat": http.StatusOK, "dan": http.StatusForbidden} {
		expect.Is(t, subject, post(t, belay.URL, secret(subject), "", initialize).status, status)
	}
	expect.Is(t, "the tenant", tenantOf(post(t, belay.URL, secret("ann"), session, callLookup)), "bolt")
	before := len(stays.Received(wire.ToolsChanged))
	server.Notify(wire.ToolsChanged, "")
	stays.Wait(wire.ToolsChanged, before+1)
}

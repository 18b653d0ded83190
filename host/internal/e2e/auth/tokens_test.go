package auth_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestBadTokensAreRefused(t *testing.T) {
	login, other := newIssuer(t), newIssuer(t)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", static("ci", "{}"), login.block())+block(`agent "a"`)), "--log-level", "trace")
	valid, encode := login.claims("ann", ""), base64.RawURLEncoding.EncodeToString
	parts := strings.Split(login.sign(valid), ".")
	for name, c := range map[string]struct{ token, reason string }{
		"expired":        {login.token("ann", `{"exp":`+rawjson.Int(time.Now().Unix()-1)+`}`), "expired"},
		"no expiry":      {login.sign(valid.With("exp", "")), "expired"},
		"not yet valid":  {login.token("ann", `{"nbf":`+rawjson.Int(time.Now().Unix()+1800)+`}`), "not valid"},
		"unsigned":       {encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", "not valid"},
		"changed":        {parts[0] + "." + encode(valid.With("sub", `"bob"`).Bytes()) + "." + parts[2], "not valid"},
		"another's key":  {other.sign(valid), "not valid"},
		"wrong issuer":   {login.token("ann", `{"iss":`+rawjson.String(other.url)+`}`), "not valid"},
		"wrong audience": {login.token("ann", `{"aud":"https://other.example.com"}`), "audience"},
		"no audience":    {login.sign(valid.With("aud", "")), "audience"},
		"no subject":     {login.sign(valid.With("sub", "")), "subject"},
		"a claim twice":  {login.sign(`{"tenant":"a","tenant":"b",` + valid[1:]), "two ways"},
		"bound to a key": {login.token("ann", `{"cnf":{"jkt":"x"}}`), "bound"},
		"too long":       {login.token("ann", `{"x":"`+rawjson.Value(strings.Repeat("x", 20_000))+`"}`), "not valid"},
		"nearly static":  {secret("ci") + "x", "not valid"},
	} {
		got := post(t, belay.URL, c.token, "", initialize)
		expect.Is(t, name, got.status, http.StatusUnauthorized)
		expect.Holds(t, got.header.Get("WWW-Authenticate"), `error="invalid_token"`)
		expect.Holds(t, got.body, c.reason)
		if strings.Contains(belay.Log()+string(got.body), c.token) {
			t.Errorf("%s: the token is shown", name)
		}
	}
	expect.Is(t, "a token in the URL", post(t, belay.URL+"?access_token="+secret("ci"), "", "", initialize).status, http.StatusUnauthorized)
	connect(t, belay.URL, secret("ci"))
	connect(t, belay.URL, login.token("ann", `{"aud":["x","`+audience+`"]}`))
}

func TestKeysRotate(t *testing.T) {
	login := newIssuer(t)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", login.block())+block(`agent "a"`)))
	used, unused := login.token("ann", ""), login.token("bob", "")
	connect(t, belay.URL, used)
	login.rotate()
	connect(t, belay.URL, login.token("ann", ""))
	e2e.Eventually(t, "the withdrawn key is refused", func() bool {
		return post(t, belay.URL, unused, "", initialize).status == http.StatusUnauthorized
	})
	connect(t, belay.URL, used) // it was verified once, and is not again
}

func TestAnIssuerThatIsDownStopsOnlyItsOwnTokens(t *testing.T) {
	login := newIssuer(t)
	login.down.Store(true)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", static("ci", "{}"), login.block())+block(`agent "a"`)))
	connect(t, belay.URL, secret("ci"))
	expect.Is(t, "the status", post(t, belay.URL, login.token("ann", ""), "", initialize).status, http.StatusServiceUnavailable)
	belay.WaitLog("cannot read the issuer's keys", 1)

	login.down.Store(false)
	connect(t, belay.URL, login.token("ann", ""))
	login.down.Store(true)
	connect(t, belay.URL, login.token("bob", ""))
	login.rotate()
	expect.Is(t, "the status for a new key", post(t, belay.URL, login.token("ann", ""), "", initialize).status, http.StatusServiceUnavailable)
}

func TestSubjectsStayApartAndTokensStayHere(t *testing.T) {
	login, server := newIssuer(t), crm(t, modernHTTP)
	dir := e2e.Dir(t, block("auth", static("ci", "{}"), login.block())+block(`agent "a"`,
		server.Block("crm", `allow = ["lookup"]`+"\n"+`params = { lookup = { tenant = { value = caller.subject }, from = { value = jsonencode(caller) } } }`)))
	belay := e2e.Serve(t, dir, "--log-level", "trace")
	tokens := map[string]string{"ci": secret("ci"), "oidc:ci": login.token("ci", ""), "oidc:local": login.token("local", "")}
	for subject, token := range tokens {
		got := dial(t, belay.URL, token, false).Call("lookup", "{}")
		expect.Is(t, "the subject", got.Get("result", "structuredContent", "tenant").Text(), subject)
	}
	belay.Stop()

	stdio, _ := raw.Connect(t, dir, raw.Stdio, raw.Options{})
	expect.Is(t, "the subject on stdio", stdio.Call("lookup", "{}").Get("result", "structuredContent", "tenant"), `"local"`)
	out, _, _ := e2e.Run(t, dir, "call", "lookup", "--json")
	expect.Is(t, "the subject of call", rawjson.Own([]byte(out)).Get("structuredContent", "tenant"), `"local"`)

	seen := belay.Log() + fmt.Sprint(e2e.Events(t, filepath.Join(dir, ".belay")))
	expect.Holds(t, seen, `"caller":"oidc:ci"`)
	for _, r := range append(server.Received(wire.CallTool), server.Received(wire.ListTools)...) {
		seen += fmt.Sprint(r.Header, r.Text)
	}
	for subject, token := range tokens {
		if strings.Contains(seen, token) {
			t.Errorf("the token of %s reached a log, an event or a server", subject)
		}
	}
}

func TestOnlyServingHTTPNeedsTheTokens(t *testing.T) {
	dir := e2e.Dir(t, block("auth", `token "ci" { value = env.BELAY_TEST_UNSET }`)+block(`agent "a"`, `callers = ["ci"]`))
	for command, want := range map[string]int{"validate": 0, "tools": 0, "serve --http 127.0.0.1:0": 2} {
		_, log, status := e2e.Run(t, dir, strings.Fields(command)...)
		expect.Is(t, command+": "+log, status, want)
	}
}

func TestCallersOfAnAgent(t *testing.T) {
	login, server := newIssuer(t), crm(t, modernHTTP)
	dir := e2e.Dir(t, block("auth", static("ci", `{ tenant = "ours" }`), static("guest", "{}"), login.block())+
		block(`agent "desk"`, `agents = ["vault"]`)+
		block(`agent "vault"`, `model = "scripted/turns.json"`, server.Block("crm", pinned),
			`callers = ["ci", "oidc:ann", { groups = "admins", realm = { staff = true } }, { scope = "vault" }]`))
	e2e.Write(t, filepath.Join(dir, "turns.json"), `[{"calls":[{"tool":"lookup","arguments":{"tenant":"theirs"}}]},{"text":"Done."}]`)
	belay := e2e.Serve(t, dir)

	for name, c := range map[string]struct {
		token   string
		allowed bool
	}{
		"a static subject":        {secret("ci"), true},
		"an OIDC subject":         {login.token("ann", `{"tenant":"ours"}`), true},
		"all claims":              {login.token("bob", `{"tenant":"ours","groups":["a","admins"],"realm":{"staff":true}}`), true},
		"a scope":                 {login.token("bob", `{"tenant":"ours","scope":"mcp vault"}`), true},
		"another static subject":  {secret("guest"), false},
		"a static name from OIDC": {login.token("ci", ""), false},
		"local from OIDC":         {login.token("local", ""), false},
		"some claims":             {login.token("bob", `{"groups":["admins"],"realm":{"staff":"true"}}`), false},
		"part of a scope":         {login.token("bob", `{"scope":"vault:read"}`), false},
	} {
		status := post(t, belay.URL+"/vault", c.token, "", initialize).status
		expect.Is(t, name, status, map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[c.allowed])
		desk, before := dial(t, belay.URL+"/desk", c.token, true), len(server.Received(wire.CallTool))
		expect.Is(t, name+": is offered the sub-agent", len(desk.List(wire.ListTools)) == 1, c.allowed)
		expect.Holds(t, desk.Call("vault", `{"task":"Look."}`), map[bool]string{true: "Done.", false: "unknown tool"}[c.allowed])
		expect.Is(t, name+": reached the server", len(server.Received(wire.CallTool)) > before, c.allowed)
	}
	for _, r := range server.Received(wire.CallTool) {
		expect.Is(t, "the tenant in a sub-agent", r.Args().Get("tenant"), `"ours"`)
	}

	known, unknown := post(t, belay.URL+"/vault", "", "", initialize), post(t, belay.URL+"/nobody", "", "", initialize)
	expect.Is(t, "the status with no token", known.status, http.StatusUnauthorized)
	expect.Is(t, "the answer for no agent", fmt.Sprint(unknown.status, unknown.body), fmt.Sprint(known.status, known.body))
	expect.Is(t, "no agent, with a token", post(t, belay.URL+"/nobody", secret("ci"), "", initialize).status, http.StatusNotFound)
}

func TestTwoTenantsCannotHaveOneSubject(t *testing.T) {
	t.Parallel()
	token := func(value, tenant string) string {
		return block(`token "app"`, `value = "`+secret(value)+`"`, `claims = { tenant = "`+tenant+`" }`)
	}
	for second, want := range map[string]int{"acme": 0, "globex": 2} {
		dir := e2e.Dir(t, block("auth", token("old", "acme"), token("new", second))+block(`agent "a"`))
		if _, stderr, status := e2e.Run(t, dir, "validate"); status != want || strings.Contains(stderr, "Conflicting claims") != (want == 2) {
			t.Errorf("with %s: status %d\n%s", second, status, stderr)
		}
	}
}

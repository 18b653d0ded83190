package auth_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const tenantHeader = `headers = { X-Tenant = caller.claims.tenant }`

func TestFiftyTenantsAtOnce(t *testing.T) {
	const callers, rounds = 50, 3
	login := newIssuer(t)
	servers := []*raw.Server{crm(t, modernHTTP), crm(t, legacyHTTP), crm(t, raw.Kind{Transport: raw.Stdio})}
	tokens, blocks := make([]string, callers), login.block()
	for i := range tokens {
		tenant := fmt.Sprint("t", i)
		if tokens[i] = login.token(tenant, `{"tenant":`+rawjson.String(tenant)+`}`); i%4 < 2 {
			tokens[i], blocks = secret(tenant), blocks+static(tenant, fmt.Sprintf("{ tenant = %q }", tenant))
		}
	}
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", blocks)+block(`agent "a"`,
		servers[0].Block("new", pinned+"\n"+tenantHeader),
		servers[1].Block("old", pinned+"\n"+tenantHeader+"\nshared = true\nprefix = \"old_\""),
		servers[2].Block("pipe", pinned+"\nshared = true\nprefix = \"pipe_\""),
		block(`plugin "codemode"`, `keep = ["lookup"]`), block(`plugin "session"`, "handles = true"))))

	var group sync.WaitGroup
	for i, token := range tokens {
		group.Go(func() {
			client, tenant := dial(t, belay.URL, token, i%2 == 0), fmt.Sprint("t", i)
			// Each asks for its neighbour's tenant, and says who it is.
			arguments := rawjson.Value(fmt.Sprintf(`{"tenant":"t%d","from":%q}`, (i+1)%callers, tenant))
			script := `const all = await Promise.all(["lookup", "old_lookup", "pipe_lookup"].map(tool => callTool(tool, ` + string(arguments) + `)));
				return all.map(result => result.tenant).join("+");`
			for range rounds {
				expect.Is(t, "the tenant", client.Call("lookup", arguments).Get("result", "structuredContent", "tenant").Text(), tenant)
				expect.Holds(t, client.Call("execute", `{"code":`+rawjson.String(script)+`}`), tenant+"+"+tenant+"+"+tenant)
			}
		})
	}
	group.Wait()
	total := 0
	for _, server := range servers {
		for _, r := range server.Received(wire.CallTool) {
			total++
			expect.Is(t, "the pinned tenant", r.Args().Get("tenant"), r.Args().Get("from"))
			if server.Transport == raw.HTTP {
				expect.Is(t, "the tenant's header", r.Header.Get("X-Tenant"), r.Args().Get("from").Text())
			}
		}
	}
	expect.Is(t, "the number of calls", total, callers*rounds*4)
}

func TestEachSetOfHeadersHasItsOwnCatalog(t *testing.T) {
	for _, kind := range []raw.Kind{modernHTTP, legacyHTTP} {
		for _, shared := range []bool{false, true} {
			t.Run(fmt.Sprint(kind, " shared ", shared), func(t *testing.T) {
				server := raw.Serve(t, kind)
				server.Capabilities = `{"tools":{},"resources":{}}`
				server.Handle(wire.ListTools, func(r *raw.Request) rawjson.Value {
					return `{"tools":[{"name":` + rawjson.String(r.Header.Get("X-Tenant")) + `,"inputSchema":{"type":"object"}}],"ttlMs":600000,"cacheScope":"public"}`
				})
				server.Answer(wire.CallTool, `{"content":[]}`)
				server.Answer(wire.Read, `{"contents":[],"ttlMs":600000,"cacheScope":"public"}`)
				belay := e2e.Serve(t, e2e.Dir(t,
					block("auth", static("ann", `{ tenant = "acme" }`), static("amy", `{ tenant = "acme" }`), static("bob", `{ tenant = "bolt" }`))+
						block(`agent "a"`, server.Block("crm", fmt.Sprint(tenantHeader, "\nshared = ", shared)))))

				for _, c := range [][3]string{{"ann", "acme", "bolt"}, {"bob", "bolt", "acme"}, {"amy", "acme", "bolt"}} {
					client := dial(t, belay.URL, secret(c[0]), true)
					expect.Holds(t, client.Call(c[2], "{}"), "unknown tool")
					expect.Holds(t, client.Call(c[1], "{}"), `"result"`)
					expect.Is(t, "the tools", fmt.Sprint(client.List(wire.ListTools)), "["+c[1]+"]")
					for method, params := range map[string]rawjson.Value{wire.ListTools: "", wire.ListPrompts: "", wire.Discover: "", wire.Read: `{"uri":"a:b"}`} {
						expect.Is(t, "the scope of "+method, client.Do(method, params).Get("result", "cacheScope"), `"private"`)
					}
				}
				if !kind.Modern {
					expect.Is(t, "the number of connections", len(server.Conns()), map[bool]int{false: 3, true: 2}[shared])
				}
			})
		}
	}
}

func TestAHeaderThatCannotBeSetDenies(t *testing.T) {
	login, server := newIssuer(t), crm(t, modernHTTP)
	belay := e2e.Serve(t, e2e.Dir(t, block("auth", login.block())+block(`agent "a"`, server.Block("crm", tenantHeader))))
	for claims, reason := range map[rawjson.Value]string{
		`{}`:                         `no claim "tenant"`,
		`{"tenant":null}`:            `no claim "tenant"`,
		`{"tenant":["acme"]}`:        "not of type string",
		`{"tenant":""}`:              "empty",
		`{"tenant":"acme "}`:         "space",
		`{"tenant":"acme\r\nX-A:b"}`: "control character",
	} {
		client := dial(t, belay.URL, login.token("ann", claims), true)
		message := client.Call("lookup", "{}").Get("error", "message").Text()
		expect.Holds(t, message, reason)
		expect.Is(t, "the value is quoted", strings.Contains(message, "acme"), false)
		expect.Is(t, "the number of tools", len(client.List(wire.ListTools)), 0)
	}
	expect.Is(t, "the requests at the server", len(server.Received(wire.Discover)), 0)
	belay.Stop()
	for _, event := range e2e.Events(t, filepath.Join(belay.Dir, ".belay")) {
		if event.Get("method").Text() == wire.CallTool {
			expect.Is(t, "the outcome", event.Get("outcome"), `"denied"`)
			return
		}
	}
	t.Error("no call has an event")
}

func TestAReloadKeepsAServerUnlessItsHeadersChange(t *testing.T) {
	server := crm(t, legacyHTTP)
	source := func(region, more string) string {
		return block("auth", static("ann", `{ tenant = "acme" }`)) + more + block("locals", fmt.Sprintf("region = %q", region)) +
			block(`agent "a"`, server.Block("crm", `headers = { X-Tenant = "${local.region}/${caller.claims.tenant}", X-Fixed = "yes" }`))
	}
	belay := e2e.Serve(t, e2e.Dir(t, source("eu", "")))
	client := dial(t, belay.URL, secret("ann"), false)
	check := func(call int, header string, connections int) {
		t.Helper()
		client.Call("lookup", "{}")
		got := server.Wait(wire.CallTool, call)[call-1].Header
		expect.Is(t, "the headers", got.Get("X-Tenant")+" "+got.Get("X-Fixed"), header+" yes")
		expect.Is(t, "the number of connections", len(server.Conns()), connections)
	}
	check(1, "eu/acme", 1)
	reload(t, belay, source("eu", "# The expression moves down.\n"), reloaded)
	check(2, "eu/acme", 1)
	reload(t, belay, source("us", ""), reloaded)
	check(3, "us/acme", 2)
}

func TestHeadersOfAnAPI(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, "for ", r.Header["X-Tenant"], r.Header["Authorization"])
	}))
	defer api.Close()
	dir := e2e.Dir(t, block("auth", static("ann", `{ tenant = "acme" }`), static("bob", `{ tenant = 7 }`), static("guest", "{}"))+
		block(`agent "a"`, block(`openapi "api"`, `spec = "api.json"`, fmt.Sprintf("base_url = %q", api.URL), tenantHeader)))
	e2e.Write(t, filepath.Join(dir, "api.json"), `{"openapi":"3.1.0","paths":{"/who":{"get":{"operationId":"who",
		"parameters":[{"name":"x-tenant","in":"header","schema":{"type":"string"}}]}}}}`)
	belay := e2e.Serve(t, dir)
	for subject, want := range map[string]string{"ann": "for [acme] []", "bob": "for [7] []", "guest": "no claim"} {
		expect.Holds(t, dial(t, belay.URL, secret(subject), true).Call("who", "{}"), want)
	}
	expect.Holds(t, dial(t, belay.URL, secret("ann"), true).Call("who", `{"x-tenant":"bolt"}`), "no argument")
}

func TestPinsAndPoliciesReadTheCaller(t *testing.T) {
	server := crm(t, modernHTTP)
	belay := e2e.Serve(t, e2e.Dir(t,
		block("auth", static("boss", `{ tenant = "acme", role = "manager" }`), static("clerk", `{ tenant = "acme" }`), static("stray", `{ role = "manager" }`))+
			block(`agent "a"`, server.Block("crm", pinned), block(`plugin "policy"`, block(`rule "managers"`,
				`tools = ["lookup"]`, `when = try(caller.claims.role, "") != "manager"`, `action = "deny"`, `reason = "Only for managers."`)))))
	for subject, want := range map[string]string{"boss": `"tenant":"acme"`, "clerk": "Only for managers.", "stray": "no claim"} {
		expect.Holds(t, dial(t, belay.URL, secret(subject), true).Call("lookup", "{}"), want)
	}
	expect.Is(t, "the calls at the server", len(server.Received(wire.CallTool)), 1)
}

package pin_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestPinIsSetOverWhatTheCallerWrote(t *testing.T) {
	h := plugintest.Start(t, crm(lookupPinned), tool("lookup", "tenant"))
	for _, arguments := range []string{``, `,"arguments":null`, `,"arguments":{"tenant":null}`, `,"arguments":{"ten\u0061nt":["mine"]}`} {
		reached(t, h, h.Request("tools/call", `{"name":"lookup"`+arguments+`}`), `{"tenant":"s3cret"}`)
	}
	h.Kill("pin")
	reached(t, h, h.Call("lookup", `{"n":9007199254740995,"tenant":"mine","f":1.10}`), `{"n":9007199254740995,"tenant":"s3cret","f":1.10}`)

	before := len(h.Server.Calls())
	for _, args := range []string{`{"tenant":"a","ten\u0061nt":"b"}`, `{"TENANT":"mine"}`, `[]`} {
		if result := h.Call("lookup", args); result.Err == nil || len(h.Server.Calls()) > before {
			t.Errorf("%s was not refused: %s", args, result.JSON)
		}
	}
}

func TestAnyValueUnderAnyName(t *testing.T) {
	const values = `{"a.b":false,"a*":0,"a/b":"","0":[],"größe":{"x":null,"y":[1.5]},"big":9007199254740995}`
	var names, pins []string
	for name, value := range rawjson.Value(values).Members() {
		names, pins = append(names, name), append(pins, fmt.Sprintf("%q = { value = %s }", name, value))
	}
	h := plugintest.Start(t, crm("allow = [\"a.b\"]\nparams = { \"a.b\" = { "+strings.Join(pins, ", ")+" } }"), tool("a.b", names...))
	if got := h.List().Tool("a.b").Get("inputSchema", "properties"); got != rawjson.EmptyObject {
		t.Errorf("properties: %s", got)
	}
	reached(t, h, h.Call("a.b", `{"größe":{"z":1},"0":1}`), values)
}

func TestDottedNames(t *testing.T) {
	const filter = `"filter":{"type":"object","properties":{"owner":{},"state":{}}}`
	h := plugintest.Start(t, crm("allow = [\"nested\", \"flat\", \"both\"]\nparams = { \"*\" = { \"filter.owner\" = { value = \"me\" } } }"),
		withSchema("nested", `{"type":"object","properties":{`+filter+`}}`),
		tool("flat", "filter.owner"),
		withSchema("both", `{"type":"object","properties":{"filter.owner":{},`+filter+`}}`))
	if got := h.List().Tool("nested").Get("inputSchema", "properties", "filter", "properties"); got != `{"state":{}}` {
		t.Errorf("filter has %s", got)
	}
	const pinned = `{"filter":{"owner":"me"}}`
	for _, c := range []struct {
		tool, args string
		want       rawjson.Value
	}{
		{"nested", `{}`, pinned},
		{"nested", `{"filter":{"owner":"you","state":"open"}}`, `{"filter":{"owner":"me","state":"open"}}`},
		{"nested", `{"filter.owner":"you"}`, pinned},
		{"nested", `{"filter":null}`, pinned},
		{"nested", `{"filter":"{\"owner\":\"you\"}"}`, pinned},
		{"nested", `{"filter":[{"owner":"you"}]}`, pinned},
		{"flat", `{}`, `{"filter.owner":"me"}`},
		{"flat", `{"filter.owner":"you","filter":{"owner":"you"}}`, `{"filter.owner":"me","filter":{}}`},
		{"both", `{"filter":{"owner":"you"}}`, `{"filter.owner":"me","filter":{"owner":"you"}}`},
	} {
		reached(t, h, h.Call(c.tool, c.args), c.want)
	}
	if result := h.Call("nested", `{"filter":{"Owner":"you"}}`); result.Err == nil {
		t.Errorf("a key in another case was not refused: %s", result.JSON)
	}
}

func TestPinsPerCaller(t *testing.T) {
	h := plugintest.Start(t, crm(`allow = ["lookup", "scoped", "computed"]
		params = {
			lookup = { tenant = { value = caller.claims.tenant } }
			scoped = { scope = { value = { who = caller.subject, orgs = [caller.claims.tenant] } } }
			computed = { tenant = { value = try(caller.claims.tenant, null) } }
		}`), tool("lookup", "tenant"), tool("scoped", "scope"), tool("computed", "tenant"))
	as := func(claims string) *plugintest.Client {
		return h.Client(plugintest.ClientOptions{Subject: "ann", Claims: claims})
	}
	for _, claims := range []string{``, `{"other":1}`, `{"tenant":null}`} {
		denied(t, as(claims).Call("lookup", `{"tenant":"mine"}`), `no claim "tenant"`)
		denied(t, as(claims).Call("computed", `{}`), "is null")
		denied(t, as(claims).Call("scoped", `{}`), `no claim "tenant"`)
	}
	if calls := h.Server.Calls(); len(calls) > 0 {
		t.Fatalf("the server got %s", calls)
	}
	reached(t, h, as(`{"tenant":"a"}`).Call("scoped", `{}`), `{"scope":{"who":"ann","orgs":["a"]}}`)

	var callers sync.WaitGroup
	for _, tenant := range []rawjson.Value{`"a"`, `"b"`, "\"e\u0301\"", `"${x}\""`, `9007199254740995`, `1.10`, `false`} {
		client := as(`{"tenant":` + string(tenant) + `}`)
		callers.Go(func() {
			for range 20 {
				if got := rawjson.Value(client.Call("lookup", `{}`).Text()).Get("tenant"); got != tenant {
					t.Errorf("the server got %s for %s", got, tenant)
				}
			}
		})
	}
	callers.Wait()
}

func TestNestedCallsArePinnedAndNobodyElseSeesTheValue(t *testing.T) {
	lookup := tool("lookup", "tenant")
	lookup.Call = func(rawjson.Value) rawjson.Value { return sdk.TextResult("found") }
	h := plugintest.Start(t, "plugin \"earlier\" {}\n"+crm(lookupPinned+"\nconfirm = [\"lookup\"]\ndoes_not = \"delete\""), lookup)
	prompts := make(chan string, 2)
	client := h.Client(plugintest.ClientOptions{Approve: func(message string) bool { prompts <- message; return true }})
	reached(t, h, client.Call("lookup", `{"tenant":"mine"}`), `{"tenant":"s3cret"}`)
	reached(t, h, client.Call("outer", `{"tenant":"mine","nested":true}`), `{"tenant":"s3cret","nested":true}`)
	if len(prompts) != 2 {
		t.Fatalf("%d prompts", len(prompts))
	}
	seen := fmt.Sprint(<-prompts, <-prompts, h.Log(), h.Findings(), h.List())
	if strings.Contains(seen, "s3cret") || !strings.Contains(seen, "saw ") || !strings.Contains(seen, "Does not: delete") {
		t.Errorf("seen: %s", seen)
	}
}

func TestEveryRoundIsPinned(t *testing.T) {
	h := plugintest.Start(t, crm(lookupPinned), tool("lookup", "tenant"))
	h.Server.Handle("tools/call", func(params rawjson.Value) rawjson.Value {
		if params.Get("requestState").Exists() {
			return sdk.TextResult(string(params.Get("arguments")))
		}
		return `{"resultType":"input_required","requestState":"s3cret"}`
	})
	result := h.Call("lookup", `{}`)
	if state := result.JSON.Get("requestState"); state.Exists() {
		if strings.Contains(string(result.JSON), "s3cret") {
			t.Errorf("the client got %s", result.JSON)
		}
		result = h.Request("tools/call", `{"name":"lookup","arguments":{},"requestState":`+string(state)+`}`)
	}
	if result.Text() != `{"tenant":"s3cret"}` {
		t.Errorf("got %v %s", result.Err, result.JSON)
	}
}

func TestHeaderMismatchDoesNotQuoteTheValue(t *testing.T) {
	lookup := tool("lookup", "tenant")
	lookup.Call = func(rawjson.Value) rawjson.Value { return `{"error":{"code":-32020,"message":"expected s3cret"}}` }
	h := plugintest.Start(t, crm(lookupPinned), lookup)
	if result := h.Call("lookup", `{}`); result.Err == nil && !result.IsError() || strings.Contains(fmt.Sprint(result.Err, result.JSON, h.Log()), "s3cret") {
		t.Errorf("got %v %s\n%s", result.Err, result.JSON, h.Log())
	}
}

func TestReadmeRuleClosesTheSearchGap(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rule, _ := strings.Cut(strings.ReplaceAll(string(readme), "\r", ""), `plugin "policy"`)
	rule, _, _ = strings.Cut(rule, "\n}")
	h := plugintest.Start(t, `plugin "policy"`+rule+"\n"+crm("allow = [\"search_issues\"]\nparams = { \"*\" = { repo = { value = \"web\" } } }"),
		tool("search_issues", "repo", "query"))
	for _, query := range []string{"bug repo:other/secret", "(ORG:other)", "bug OR crash"} {
		denied(t, h.Call("search_issues", fmt.Sprintf(`{"query":%q}`, query)), "already chosen")
	}
	reached(t, h, h.Call("search_issues", `{"query":"bug or crash"}`), `{"query":"bug or crash","repo":"web"}`)
}

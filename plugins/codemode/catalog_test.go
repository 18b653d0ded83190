package codemode_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestThreeToolsStandInForTheCatalog(t *testing.T) {
	h := plugintest.Start(t, agent(`keep = ["whoami"]`), fixed("whoami", sdk.TextResult("me")), mirror())
	for _, origin := range []string{"connection", "call", "run"} {
		client := h.Client(plugintest.ClientOptions{Origin: origin})
		var names []string
		for _, tool := range client.List().Tools {
			names = append(names, tool.Get("name").Text())
		}
		if slices.Sort(names); strings.Join(names, " ") != "execute get_schema search whoami" {
			t.Errorf("a %s is offered %v", origin, names)
		}
		wantText(t, client.Call("whoami", `{}`), "me")
		wantText(t, execute(client, `return [await callTool("whoami"), await callTool("mirror", {a: 1})]`), `["me",{"a":1}]`)

		before := len(h.Server.Calls())
		if result := client.Call("mirror", `{}`); result.Err == nil && !result.IsError() || len(h.Server.Calls()) != before {
			t.Errorf("a %s called a hidden tool: %s", origin, result.JSON)
		}
	}
	wantFailure(t, execute(h, `await callTool("execute", {code: "return 1"})`), "execute failed")
}

func TestAServersOwnSearchIsCalledFromScripts(t *testing.T) {
	h := plugintest.Start(t, agent(""), fixed("search", sdk.TextResult("the server's")))
	for range 2 {
		wantText(t, h.Call("search", `{"query":""}`), "search")
		wantText(t, execute(h, `return callTool("search")`), "the server's")
		h.Restart(agent(""))
	}
}

func TestScriptsUseOfferedNamesAndKeepUsesTheServers(t *testing.T) {
	h := plugintest.Start(t, `
		mcp "crm" {
			url    = var.server
			prefix = "crm_"
		}
		plugin "codemode" { keep = ["whoami"] }`, fixed("whoami", sdk.TextResult("me")), mirror())
	wantText(t, h.Call("crm_whoami", `{}`), "me")
	wantText(t, h.Call("search", `{"query":"mirror"}`), "crm_mirror")
	wantText(t, execute(h, `return callTool("crm_mirror")`), "{}")
}

func TestAThousandToolsCostUnderTwoPercent(t *testing.T) {
	whole := size(plugintest.Start(t, `mcp "crm" { url = var.server }`, manyTools(1000)...).List())
	if three := size(plugintest.Start(t, agent(""), manyTools(1000)...).List()); three*50 >= whole {
		t.Errorf("the three tools take %d bytes, and the catalog %d", three, whole)
	}
}

func TestSearchRanks(t *testing.T) {
	h := plugintest.Start(t, agent(""), []plugintest.Tool{
		{Definition: `{"name":"send_mail","description":"Sends mail, such as an invoice.","inputSchema":{"type":"object"}}`},
		{Definition: `{"name":"list_invoices","description":"Lists\nbills.","inputSchema":{"type":"object","properties":{"customerId":{}}}}`},
		{Definition: `{"name":"getHTTPStatus","description":"Asks GitHub.","inputSchema":{"type":"object"}}`},
		{Definition: `{"name":"list_policies","description":"查询天气","inputSchema":{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"zip_code":{}}}}}}`},
	}...)
	for query, want := range map[string]string{
		"invoice":       "list_invoices send_mail",
		"list policy":   "list_policies list_invoices",
		"CUSTOMER":      "list_invoices",
		"http statuses": "getHTTPStatus",
		"getHTTPStatus": "getHTTPStatus",
		"github":        "getHTTPStatus",
		"zip":           "list_policies",
		"天气":            "list_policies",
		"":              "send_mail list_invoices getHTTPStatus list_policies",
	} {
		var names []string
		for line := range strings.Lines(h.Call("search", `{"query":"`+query+`"}`).Text()) {
			name, _, _ := strings.Cut(line, ":")
			names = append(names, name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
	wantText(t, h.Call("search", `{"query":"invoice","limit":1}`), "list_invoices: Lists bills.\n(1 more match. Narrow the query or raise limit.)")
	wantText(t, h.Call("search", `{"query":"zebra"}`), "None of the 4 tools matches. Try other words, or an empty query.")
}

func TestSearchFollowsTheCatalog(t *testing.T) {
	h := plugintest.Start(t, agent(""), tool("old", nil))
	wantText(t, h.Call("search", `{"query":""}`), "old")
	h.Server.SetTools(tool("new", nil))
	h.List()
	wantText(t, h.Call("search", `{"query":""}`), "new")
}

func TestGetSchemaGivesSignatures(t *testing.T) {
	h := plugintest.Start(t, agent(""), tool("ping", nil), plugintest.Tool{Definition: string(rawjson.Value(`{
		"name":"find_nodes","description":"Finds nodes.\nSlowly.",
		"inputSchema":{"type":"object","required":["id"],"properties":{
			"id":{"type":"integer","maximum":9007199254740993,"description":"The\nid."},
			"kinds":{"type":"array","items":{"enum":["a","b"]}},
			"x-y":{"anyOf":[{"const":1},{"type":["string","null"]}]},
			"pair":{"type":"array","prefixItems":[{"type":"number"},true]},
			"tags":{"type":"object","additionalProperties":{"type":"boolean"}},
			"far":{"$ref":"other.json#/Far"}}},
		"outputSchema":{"type":"object","properties":{"root":{"$ref":"#/$defs/Node"}},
			"$defs":{"Node":{"properties":{"children":{"items":{"$ref":"#/$defs/Node"}}}}}}}`).Compact())})
	wantText(t, h.Call("get_schema", `{"tools":["find_nodes","ping","ping","findNode"]}`), `// Finds nodes.
// Slowly.
callTool("find_nodes", {
  id: integer, // The id. @maximum 9007199254740993
  kinds?: ("a" | "b")[],
  "x-y"?: 1 | string | null,
  pair?: [number, unknown],
  tags?: {
    [key: string]: boolean,
  },
  far?: Far,
}): Promise<{
  root?: Node,
}>
type Far = unknown
type Node = {
  children?: Node[],
}

callTool("ping", {}): Promise<string>

There is no tool "findNode". The nearest is "find_nodes".`)
	wantFailure(t, h.Call("get_schema", `{"tools":["zebra"]}`), `no tool "zebra"`)
}

func TestBadArgumentsSayWhatToSend(t *testing.T) {
	h := plugintest.Start(t, agent(""), mirror())
	for _, c := range []struct{ tool, args, want string }{
		{"search", `{}`, "query must be"},
		{"search", `{"query":"` + strings.Repeat("a", 5000) + `"}`, "4096 bytes"},
		{"search", `{"query":"a","limit":0}`, "limit must be"},
		{"get_schema", `{"tools":"mirror"}`, "tools must be a list"},
		{"get_schema", `{"tools":[1]}`, "tools must be a list"},
		{"execute", `{"code":7}`, "code must be"},
		{"execute", `{"code":"` + strings.Repeat(";", 1<<20) + `"}`, "256 KiB"},
	} {
		wantFailure(t, h.Call(c.tool, c.args), c.want)
	}
}

func TestSettingsAreChecked(t *testing.T) {
	for settings, want := range map[string]string{
		`time_limit = "0s"`: "time_limit must be",
		`memory_mb = 0`:     "memory_mb must be",
		`max_calls = -1`:    "max_calls must be",
		`keep = ["search"]`: `a tool named "search" itself`,
		`keep = ["lokup"]`:  `no server allows the tool "lokup"`,
	} {
		body := "mcp \"crm\" {\nurl = var.server\nallow = [\"lookup\"]\n}\nplugin \"codemode\" { " + settings + " }"
		if got := plugintest.Validate(t, body); !strings.Contains(got, want) {
			t.Errorf("%s gives %q, want %q", settings, got, want)
		}
	}
}

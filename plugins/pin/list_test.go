package pin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestListingHidesTheArgumentAndNothingElse(t *testing.T) {
	const definition = `{"name":"lookup","x-new":1.10,"inputSchema":{"type":"object","properties":{%s"q":{"maximum":9007199254740995}},"required":[%s"q"]}}`
	other := tool("other", "tenant")
	h := plugintest.Start(t, crm(lookupPinned), plugintest.Tool{Definition: fmt.Sprintf(definition, `"tenant":{},`, `"tenant",`)}, other)
	for range 2 {
		catalog := h.List()
		if got := catalog.Tool("lookup"); string(got) != fmt.Sprintf(definition, "", "") {
			t.Errorf("lookup is %s", got)
		}
		if got := catalog.Tool("other"); string(got) != other.Definition {
			t.Errorf("other is %s", got)
		}
	}
	reached(t, h, h.Call("other", `{"tenant":"mine"}`), `{"tenant":"mine"}`)
}

func TestArgumentBehindReferencesAndBranches(t *testing.T) {
	const has = `{"properties":{"tenant":{},"q":{}},"required":["tenant"]}`
	for name, schema := range map[string]string{
		"$ref":  `"$ref":"#/$defs/A","$defs":{"A":` + has + `}`,
		"allOf": `"allOf":[{},{"$ref":"#/$defs/A"}],"$defs":{"A":` + has + `}`,
		"anyOf": `"anyOf":[` + has + `,` + has + `]`,
		"oneOf": `"properties":{"tenant":{}},"oneOf":[` + has + `,{}]`,
	} {
		t.Run(name, func(t *testing.T) {
			h := plugintest.Start(t, crm(lookupPinned), withSchema("lookup", `{"type":"object",`+schema+`}`))
			if got := string(h.List().Tool("lookup")); strings.Contains(got, "tenant") || !strings.Contains(got, `"q"`) {
				t.Errorf("lookup is %s", got)
			}
			reached(t, h, h.Call("lookup", `{"tenant":"mine"}`), `{"tenant":"s3cret"}`)
			if h.Call("lookup", `{"Tenant":"mine"}`); len(h.Server.Calls()) != 1 {
				t.Errorf("a key in another case reached the server: %s", h.Server.Calls())
			}
		})
	}
}

func TestToolIsWithheldWhileItLacksTheArgument(t *testing.T) {
	h := plugintest.Start(t, crm(lookupPinned), tool("lookup", "q"), tool("other"))
	for range 3 {
		if catalog := h.List(); catalog.Tool("lookup").Exists() || !strings.Contains(catalog.Withheld["lookup"], `"tenant"`) {
			t.Fatalf("got %+v", catalog)
		}
	}
	if h.Call("lookup", `{}`); len(h.Server.Calls()) > 0 {
		t.Error("a withheld tool was called")
	}
	reached(t, h, h.Call("other", `{}`), `{}`)

	h.Kill("pin")
	h.List()
	findings := h.Findings()
	if len(findings) != 1 || findings[0].Server != "crm" || findings[0].Tool != "lookup" {
		t.Errorf("findings: %+v", findings)
	}
	if log := h.Log(); strings.Count(log, "does not declare") != 1 || !strings.Contains(log, "tenant") || strings.Contains(log, "s3cret") {
		t.Errorf("log:\n%s", log)
	}

	h.Server.SetTools(tool("lookup", "tenant"))
	if !h.List().Tool("lookup").Exists() {
		t.Fatal("the tool did not return")
	}
	reached(t, h, h.Call("lookup", `{}`), `{"tenant":"s3cret"}`)
}

func TestWildcard(t *testing.T) {
	h := plugintest.Start(t, crm(`allow = ["plain", "own", "me", "half", "forgotten"]
		unpinned = ["me", "half"]
		params = {
			"*"  = { org = { value = "acme" }, repo = { value = "web" } }
			own  = { repo = { value = "docs" }, n = { value = 1 } }
			half = { n = { value = 2 } }
		}`),
		tool("plain", "org", "repo"), tool("own", "org", "repo", "n"), tool("me", "org"), tool("half", "n"), tool("forgotten", "org"))
	for name, want := range map[string]rawjson.Value{
		"plain": `{"org":"acme","repo":"web"}`,
		"own":   `{"org":"acme","repo":"docs","n":1}`,
		"me":    `{}`,
		"half":  `{"n":2}`,
	} {
		reached(t, h, h.Call(name, `{}`), want)
	}
	if withheld := h.List().Withheld; len(withheld) != 1 || !strings.Contains(withheld["forgotten"], `"repo"`) {
		t.Errorf("withheld: %v", withheld)
	}
}

func TestTenThousandTools(t *testing.T) {
	var tools []plugintest.Tool
	var names []rawjson.Value
	for i := range 10_000 {
		name := fmt.Sprint("t", i)
		tools, names = append(tools, tool(name, []string{"tenant", "q"}[i%2])), append(names, rawjson.String(name))
	}
	h := plugintest.Start(t, crm("allow = "+string(rawjson.Array(names...))+"\nparams = { \"*\" = { tenant = { value = 1 } } }"), tools...)
	if catalog := h.List(); len(catalog.Tools) != 5000 || len(catalog.Withheld) != 5000 {
		t.Errorf("%d tools, %d withheld", len(catalog.Tools), len(catalog.Withheld))
	}
	reached(t, h, h.Call("t9998", `{}`), `{"tenant":1}`)
}

package config_test

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/protocol"
)

func TestSettingsAndClaims(t *testing.T) {
	t.Setenv("TEST_SECRET", "hunter2")
	c := load(t, config.Options{}, `
locals { token = "key ${env.TEST_SECRET}" }
agent "a" {
  mcp "crm" {
    command = ["crm"]
    allow   = ["lookup"]
    params  = { lookup = { id = { value = 9007199254740995 }, who = { value = [caller.subject, args.a.b[0], args[args.k]] } } }
  }
  plugin "session" { handles = "true" }
  plugin "budget" {
    command    = ["budget"]
    on_failure = "allow"
    max_calls  = "3"
    token      = local.token
    limits     = { ci = {} }
  }
  plugin "policy" {
    rule "big" { when = args.amount > 500 && args.amount < 900 }
  }
}`)
	expect.Alike(t, "session", text(bind(t, c, "session").Configuration.GetSettings()), `{"handles":true,"keep":"720h"}`)
	expect.Alike(t, "policy", text(bind(t, c, "policy").Configuration.GetSettings()), `{"rule":[{"name":"big","when":</amount>}]}`)

	budget := bind(t, c, "budget")
	expect.Alike(t, "budget", text(budget.Configuration.GetSettings()), `{"max_calls":3,"token":"key hunter2","limits":{"ci":{"calls":1}}}`)
	expect.Alike(t, "another's claim", text(budget.Configuration.GetServers()[0].GetClaimed()), `{}`)
	expect.Alike(t, "flags", []bool{budget.Configuration.GetAllowOnFailure(), budget.Configuration.GetValidate()}, []bool{true, false})
	expect.Alike(t, "shown", budget.Settings(), []config.Setting{
		{Name: "max_calls", Text: "3"}, {Name: "token", Text: "(hidden)"}, {Name: "limits", Text: `{"ci" = {"calls" = 1}}`},
	})

	pin := bind(t, c, "pin")
	crm := pin.Configuration.GetServers()[0]
	expect.Alike(t, "allow", text(crm.GetAllow()), `["lookup"]`)
	expect.Alike(t, "claimed", text(crm.GetClaimed()), `{"params":{"lookup":{"id":{"value":9007199254740995},"who":{"value":[<>,</a/b>,</ /k>]}}}}`)
	expect.Alike(t, "shown", pin.Settings(), []config.Setting{{Name: "crm.params", Text: "(hidden)"}})
}

func TestAPluginThatDidNotStartMayHaveClaims(t *testing.T) {
	a := load(t, config.Options{}, "agent \"a\" {\nmcp \"s\" {\ncommand = [\"s\"]\nparams = {}\n}\n}").Agents[0]
	bindings, diags := a.Bind([]*protocol.Description{{}, nil, {}})
	if len(diags) > 0 || bindings[1].Configuration != nil || bindings[2].Configuration == nil {
		t.Errorf("got %v, %v", bindings, diags)
	}
}

func TestAnUnsetPinNeverConfiguresARunningPlugin(t *testing.T) {
	for _, value := range []string{"env.TEST_UNSET", "args.a ? env.TEST_UNSET : 1", "[for x in args.a : env.TEST_UNSET]"} {
		a := load(t, config.Options{}, "agent \"a\" {\nmcp \"s\" {\ncommand = [\"s\"]\nparams = { x = "+value+" }\n}\n}").Agents[0]
		_, diags := a.Bind(describe(a))
		if len(diags) != 1 || len(a.Unset()) != 1 || diags[0].Summary != "Unset environment variable" {
			t.Errorf("%s gives %v", value, diags)
		}
	}
}

func TestWrongDescriptions(t *testing.T) {
	c := load(t, config.Options{}, "agent \"a\" {\nchain = [\"pin\"]\nplugin \"pin\" { x = 1 }\n}")
	for want, attribute := range map[string]*protocol.Attribute{
		`"lst(" is not a type`:       {Name: "x", Type: "lst("},
		"is Belay's own":             {Name: "timeout", Type: "duration"},
		"The plugin's default for y": {Name: "y", Type: "number", Default: new("many")},
	} {
		bindings, diags := c.Agents[0].Bind([]*protocol.Description{{Settings: &protocol.Schema{Attributes: []*protocol.Attribute{attribute}}}})
		if got := printed(c, diags); !strings.Contains(got, want) || bindings[0].Configuration != nil {
			t.Errorf("want %q and no configuration, got:\n%s", want, got)
		}
	}
}

func TestAClaimedAttributeHasItsDefault(t *testing.T) {
	c := load(t, config.Options{}, `
agent "a" {
  chain  = ["pin"]
  agents = ["b"]
  mcp "set" {
    command = ["x"]
    weight  = 7
  }
  mcp "unset" { command = ["x"] }
}
agent "b" { model = "openai/m" }`)
	bindings, diags := c.Agents[0].Bind([]*protocol.Description{{Claims: []*protocol.Attribute{{Name: "weight", Type: "number", Default: new("5")}}}})
	expect.Equal(t, printed(c, diags), "")
	var got []string
	for _, server := range bindings[0].Configuration.GetServers() {
		got = append(got, server.GetName()+string(text(server.GetClaimed())))
	}
	expect.Alike(t, "claimed", got, []string{`set{"weight":7}`, `unset{"weight":5}`, `b{"weight":5}`})
}

package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/plugins/policy"
)

func TestMain(m *testing.M) {
	plugintest.Main(m, plugintest.Plugin{Name: "policy", Serve: policy.Serve})
}

var tools = []plugintest.Tool{
	{Definition: `{"name":"refund","inputSchema":{"type":"object","properties":{"amount":{"type":"number"},"id":{"type":"integer"},"note":{"type":"string"},
		"items":{"type":"array","items":{"$ref":"#/$defs/Item"}}},"$defs":{"Item":{"type":"object","properties":{"gift":{"type":"boolean"}}}}}}`},
	{Definition: `{"name":"lookup","inputSchema":{"type":"object","$ref":"#/$defs/A","$defs":{"A":{"properties":{"id":{"type":"integer"}}}}}}`},
}

func agent(settings ...string) string {
	return "mcp \"crm\" {\nurl = var.server\nallow = [\"refund\", \"lookup\"]\n}\nplugin \"policy\" {\n" + strings.Join(settings, "\n") + "\n}\n"
}

func rule(name, action string, attributes ...string) string {
	return fmt.Sprintf("rule %q {\naction = %q\n%s\n}", name, action, strings.Join(attributes, "\n"))
}

// expect makes a call. With no reason it must arrive unchanged; with one, not at all.
func expect(t *testing.T, h *plugintest.Host, client *plugintest.Client, tool, args, reason string) {
	t.Helper()
	before := len(h.Server.Calls())
	result := client.Call(tool, args)
	ran := len(h.Server.Calls()) > before
	if reason == "" && (!ran || result.Text() != args) || reason != "" && (ran || !result.IsError() || !strings.Contains(result.Text(), reason)) {
		t.Errorf("%s %s: ran %v, got %v %s, want reason %q", tool, args, ran, result.Err, result.JSON, reason)
	}
}

func TestConditions(t *testing.T) {
	type call struct{ tool, args, reason string }
	const refund, matched, unchecked = `tools = ["refund"]`, `falls under the rule "r"`, `Rule "r" cannot check`
	for name, c := range map[string]struct {
		settings string
		calls    []call
	}{
		"a threshold": {rule("r", "deny", refund, `when = args.amount > 500`, `reason = "At most 500, 100% firm."`), []call{
			{"refund", `{"amount":500.00,"x":9007199254740995}`, ""},
			{"refund", `{"amount":5.0001e2}`, "At most 500, 100% firm."},
			{"lookup", `{"amount":501}`, ""},
		}},
		"exact numbers": {rule("r", "deny", `when = args.id == 9007199254740993`), []call{
			{"refund", `{"id":9007199254740992}`, ""},
			{"refund", `{"id":9007199254740993}`, matched},
		}},
		"left out is null": {rule("r", "deny", `when = args.id == null`), []call{
			{"refund", `{}`, matched},
			{"lookup", `{}`, matched},
			{"lookup", `{"id":1}`, ""},
		}},
		"an optional argument": {rule("r", "deny", refund, `when = args.amount != null && args.amount > 100 || coalesce(args.id, 0) > 100`), []call{
			{"refund", `{}`, ""},
			{"refund", `{"amount":101}`, matched},
			{"refund", `{"id":101}`, matched},
		}},
		"cannot be evaluated": {"on_failure = \"allow\"\n" + rule("r", "ask", `when = args.amount > 500`), []call{
			{"refund", `{}`, unchecked},
			{"lookup", `{}`, unchecked},
		}},
		"a missing claim": {rule("r", "deny", `when = caller.claims.role == "guest"`), []call{{"lookup", `{}`, unchecked}}},
		"no condition":    {rule("r", "deny", refund), []call{{"refund", `{}`, matched}, {"lookup", `{}`, ""}}},
		"never":           {rule("r", "deny", `when = false`), []call{{"refund", `{}`, ""}}},
		"not a boolean":   {rule("r", "deny", refund, `when = args.note`), []call{{"refund", `{"note":"x"}`, unchecked}, {"refund", `{}`, unchecked}}},
		"another type": {rule("r", "deny", `when = try(args.id == 42, false)`), []call{
			{"lookup", `{"id":"42"}`, `"id" must be of type integer, not string`},
			{"refund", `{"id":[42]}`, "not array"},
			{"refund", `{"id":42.0}`, matched},
			{"refund", `{"id":1,"amount":"unread"}`, ""},
		}},
		"another type inside": {rule("r", "deny", refund, `when = length([for i in args.items : i if i.gift == true]) > 0`), []call{
			{"refund", `{"items":[{"gift":false}]}`, ""},
			{"refund", `{"items":[{"gift":false},{"gift":true}]}`, matched},
			{"refund", `{"items":[{"gift":"true"}]}`, `"items.0.gift" must be of type boolean`},
		}},
		"any argument": {rule("r", "deny", refund, `when = contains(values(args), 42)`), []call{
			{"refund", `{"id":1}`, ""},
			{"refund", `{"id":"42"}`, "not string"},
		}},
		"audit": {"mode = \"audit\"\n" + rule("r", "deny"), []call{{"refund", `{}`, ""}}},
	} {
		t.Run(name, func(t *testing.T) {
			h := plugintest.Start(t, agent(c.settings), tools...)
			for _, call := range c.calls {
				expect(t, h, h.Client(plugintest.ClientOptions{}), call.tool, call.args, call.reason)
			}
		})
	}
}

func TestAsking(t *testing.T) {
	h := plugintest.Start(t, agent(
		rule("large", "ask", `when = args.amount > 500 && try(caller.claims.role, "") != "manager"`, `reason = "It is large."`),
		rule("noted", "ask", `when = args.note != null`, `reason = "It has a note."`),
		rule("huge", "deny", `when = args.amount > 9000`, `reason = "Too much."`)), tools...)
	prompts := make(chan string, 10)
	person := func(claims string, answer bool) *plugintest.Client {
		return h.Client(plugintest.ClientOptions{Subject: "ann", Claims: claims, Approve: func(message string) bool { prompts <- message; return answer }})
	}
	expect(t, h, person("", false), "refund", `{"amount":5}`, "")
	expect(t, h, person(`{"role":"manager"}`, false), "refund", `{"amount":600}`, "")
	expect(t, h, person("", true), "refund", `{"amount":9001}`, "Too much.")
	if len(prompts) > 0 {
		t.Fatalf("asked: %s", <-prompts)
	}

	h.Kill("policy")
	expect(t, h, person("", true), "refund", `{"amount":600,"note":"x"}`, "")
	if len(prompts) != 1 {
		t.Fatalf("asked %d times", len(prompts))
	}
	if prompt := <-prompts; !strings.Contains(prompt, "It is large. It has a note.") {
		t.Errorf("asked: %s", prompt)
	}
	if !person("", false).Call("refund", `{"amount":600}`).IsError() || !h.Call("refund", `{"amount":600}`).IsError() || len(h.Server.Calls()) != 3 {
		t.Errorf("a call ran without approval: %s", h.Server.Calls())
	}
}

func TestRulesUseTheServersOwnNames(t *testing.T) {
	h := plugintest.Start(t, strings.Replace(agent(rule("r", "deny", `tools = ["refund"]`)), "url =", "prefix = \"crm_\"\nurl =", 1), tools...)
	expect(t, h, h.Client(plugintest.ClientOptions{}), "crm_refund", `{}`, `rule "r"`)
}

func TestMistakesAreRefusedAtTheirPlace(t *testing.T) {
	for _, c := range []struct{ rules, summary, source string }{
		{rule("r", "deny", "tools = [\"refund\",\n\"refnud\"]"), "can never apply", `"refnud"]`},
		{rule("r", "deny", "tools = []"), "can never apply", "tools = []"},
		{rule("r", "allow"), `"ask" or "deny"`, `action = "allow"`},
		{rule("r", "deny", `when = "args.amount > 5"`), "true or false", `when = "args`},
		{rule("r", "deny") + "\n" + rule("r", "ask"), "already a rule", `rule "r"`},
	} {
		if got := plugintest.Validate(t, agent(c.rules)); !strings.Contains(got, c.summary) || !strings.Contains(got, c.source) {
			t.Errorf("want %q at %q, got:\n%s", c.summary, c.source, got)
		}
	}
	if got := plugintest.Validate(t, agent(rule("r", "deny", "tools = [env.BELAY_TEST_UNSET]", `when = env.BELAY_TEST_UNSET == "x"`))); strings.Contains(got, "Error") {
		t.Errorf("unknown values were refused:\n%s", got)
	}
}

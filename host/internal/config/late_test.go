package config_test

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const schema = `{"properties": {"amount": {}, "filter": {"$ref": "#/$defs/f"}}, "allOf": [{"$ref": "#"}, {"properties": {"note": {}}}],
  "$defs": {"f": {"properties": {"owner": {}}}}}`

var caller = config.Caller{Subject: "ci", Claims: "{\"tenant\":\"e\u0301\\u0041\",\"ids\":[1.10],\"none\":null,\"role\":\"hunter2\"}"}

func lateBinding(t testing.TB, expression string) *config.Binding {
	t.Helper()
	source := "agent \"a\" {\nmcp \"s\" {\ncommand = [\"s\"]\nparams = " + expression + "\n}\n}"
	return bind(t, load(t, config.Options{}, source, "word.txt", "ok"), "pin")
}

func TestResolve(t *testing.T) {
	const outOfRange = "a number is too large, too small or too long"
	for _, test := range []struct{ expression, args, value, cause string }{
		{expression: `caller.claims.tenant`, value: "\"e\u0301\\u0041\""},
		{expression: `"${caller.claims["tenant"]}"`, value: "\"e\u0301\\u0041\""},
		{expression: `caller.claims.ids[0]`, value: `1.10`},
		{expression: `"user/${caller.subject}"`, value: `"user/ci"`},
		{expression: `caller.claims.org`, cause: `the caller has no claim "org"`},
		{expression: `caller.claims.none`, cause: `the caller has no claim "none"`},
		{expression: `lower(caller.claims.org)`, cause: `the caller has no claim "org"`},
		{expression: `try(caller.claims.org, env.TEST_UNSET, "none")`, value: `"none"`},
		{expression: `tonumber(caller.claims.role)`, cause: `tonumber() failed`},
		{expression: `{ for k in args.l : k => 1 }`, args: `{"l":["hunter2","hunter2"]}`, cause: `duplicate object key`},

		{expression: `args.amount + 2`, args: `{"amount":9007199254740995}`, value: `9007199254740997`},
		{expression: `args.amount`, args: `{}`, value: `null`},
		{expression: `args.note == null && args.filter.owner == null`, args: `{"filter":{}}`, value: `true`},
		{expression: `args.amount != null && args.amount > 5`, args: `{}`, value: `false`},
		{expression: `coalesce(args.amount, 0)`, args: `{}`, value: `0`},
		{expression: `keys(args)`, args: `{"x":1}`, value: `["amount","filter","note","x"]`},
		{expression: `args.amount > 5`, args: `{}`, cause: `the call has no argument "amount"`},
		{expression: `args.other > 5`, args: `{}`, cause: `the call has no argument "other"`},
		{expression: `length(args.o)`, args: "{\"o\":{\"e\u0301\":1,\"\u00e9\":2}}", cause: `two keys`},
		{expression: `[for w in args.l : w == file("word.txt")]`, args: `{"l":["ok"]}`, value: `[true]`},
		{expression: `[for w in args.l : file(w)]`, args: `{"l":["belay.hcl"]}`, cause: `no file is read during a call`},

		{expression: `args.amount > 5`, args: `{"amount":6,"unread":1e999999999}`, value: `true`},
		{expression: `args.amount >= 5`, args: `{"amount":1e999999999}`, cause: outOfRange},
		{expression: `args.amount == 5`, args: `{"amount":1e-99999999}`, cause: outOfRange},
		{expression: `args.amount > 5`, args: `{"amount":` + strings.Repeat("9", 1<<20) + `}`, cause: outOfRange},
		{expression: `args.amount >= 5`, args: `{"amount":"1e99999999"}`, cause: outOfRange},
		{expression: `"n${tonumber(args.s)}"`, args: `{"s":"1e99999999"}`, cause: outOfRange},
		{expression: `jsondecode(args.s)`, args: `{"s":"[1e99999999]"}`, cause: outOfRange},
		{expression: `format("%d", args.s)`, args: `{"s":"1e99999999"}`, cause: outOfRange},
		{expression: `upper(args.s)`, args: `{"s":"1e99999999"}`, value: `"1E99999999"`},
	} {
		got := lateBinding(t, test.expression).Resolve([]uint32{1}, caller, rawjson.Value(test.args), schema)[0]
		expect.Alike(t, test.expression, string(got.GetValue()), test.value)
		if !strings.Contains(got.GetError(), test.cause) || strings.Contains(got.GetError(), "hunter2") || (test.cause == "") != (got.GetError() == "") {
			t.Errorf("%s: got the error %q, want %q", test.expression, got.GetError(), test.cause)
		}
	}
}

func TestLateValuesTakeThePluginsType(t *testing.T) {
	b := bind(t, load(t, config.Options{}, "agent \"a\" {\nplugin \"policy\" {\nrule \"r\" { when = args.x }\n}\n}"), "policy")
	expect.Alike(t, "a bool", string(b.Resolve([]uint32{1}, caller, `{"x":true}`, "")[0].GetValue()), "true")
	got := b.Resolve([]uint32{1, 2}, caller, `{"x":[]}`, "")
	expect.Alike(t, "a list", got[0].GetError(), "the result is not of type bool")
	expect.Alike(t, "a wrong id", got[1].GetError(), "there is no late value with id 2")
}

func BenchmarkResolve(b *testing.B) {
	for name, expression := range map[string]string{
		"claim": `caller.claims.tenant`,
		"rule":  `args.amount > 500 && try(caller.claims.role, "") != "manager"`,
	} {
		b.Run(name, func(b *testing.B) {
			binding := lateBinding(b, expression)
			b.ReportAllocs()
			for b.Loop() {
				binding.Resolve([]uint32{1}, caller, `{"amount":501,"note":"hello"}`, schema)
			}
		})
	}
}

package pin_test

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
)

func TestMistakesAreRefusedAtTheirPlace(t *testing.T) {
	const allow = "allow = [\"a\"]\n"
	entry := func(text string) string { return crm(allow + "params = { a = {\nx = " + text + "\n} }") }
	api := func(text string) string {
		return strings.Replace(entry(text), "mcp \"crm\" {\nurl", "openapi \"crm\" {\nspec = \"api.json\"\nbase_url", 1)
	}
	for _, c := range []struct{ body, summary, source string }{
		{crm(`params = { a = { x = { value = 1 } } }`), "params needs allow", "params ="},
		{crm("allow = []\nparams = { \"*\" = { x = { value = 1 } } }"), "allow", "allow = []"},
		{crm(allow + "params = {\nb = { x = { value = 1 } }\n}"), `"b" is not in allow`, "b = {"},
		{crm(allow + `params = {}`), "params has no tool", "params = {}"},
		{crm(allow + `params = ["a"]`), "params must be an object", "params = ["},
		{crm(allow + `params = caller.claims.pins`), "written out", "params = caller"},
		{crm(allow + "params = {\na = {}\n}"), "has no argument", "a = {}"},
		{entry(`"acme"`), "must be an object", `x = "acme"`},
		{entry(`caller.subject`), "written out", `x = caller`},
		{entry(`{}`), "has no value", `x = {}`},
		{entry(`{ value = null }`), "cannot be null", `value = null`},
		{entry(`{ vaule = 1 }`), `no attribute "vaule"`, `vaule = 1`},
		{entry(`{ value = args.y }`), "cannot use args", `args.y`},
		{entry(`{ prefix = "p" }`), "prefix works only on an openapi block", `prefix = "p"`},
		{entry(`{ value = 1, suffix = "s" }`), "suffix works only on an openapi block", `suffix = "s"`},
		{api(`{ value = 1, suffix = "s" }`), "cannot stand beside value", `suffix = "s"`},
		{api(`{ prefix = [] }`), "must be a string", `prefix = []`},
		{crm(allow + `params = { a = { "a.b.c.d.e.f.g.h.i.j" = { value = 1 } } }`), "at most 8 dots", "a.b.c"},
		{crm(lookupPinned + "\nunpinned = [\"other\"]"), `unpinned needs "*"`, "unpinned ="},
		{crm(allow + "params = { \"*\" = { x = { value = 1 } } }\nunpinned = [\"b\"]"), `"b" is not in allow`, "unpinned ="},
		{"plugin \"pin\" {\non_failure = \"allow\"\n}", "is no pin", `on_failure =`},
		{"plugin \"pin\" {\nmode = \"audit\"\n}", "is no pin", `mode =`},
	} {
		if got := plugintest.Validate(t, c.body); !strings.Contains(got, c.summary) || !strings.Contains(got, c.source) {
			t.Errorf("want %q at %q, got:\n%s", c.summary, c.source, got)
		}
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	got := plugintest.Validate(t, crm("allow = [\"a\"]\nparams = { a = { x = 1, y = {} }, b = {} }"))
	for _, want := range []string{`"x" must be an object`, `"y" has no value`, `"b" is not in allow`, "has no argument"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

func TestValidateNeedsNoSecret(t *testing.T) {
	for _, attributes := range []string{
		"allow = [\"a\"]\nparams = { a = { x = { value = env.BELAY_TEST_UNSET } } }",
		"allow = [\"a\"]\nparams = jsondecode(env.BELAY_TEST_UNSET)\nunpinned = [\"a\"]",
		"allow = split(\",\", env.BELAY_TEST_UNSET)\nparams = { a = { x = { value = 1 } } }",
	} {
		if got := plugintest.Validate(t, crm(attributes)); strings.Contains(got, "Error") {
			t.Errorf("%s:\n%s", attributes, got)
		}
	}
}

package config_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestDefinitions(t *testing.T) {
	t.Setenv("TEST_TOKEN", "t0ken")
	c := load(t, config.Options{}, `
agent "support" {
  model       = "local/org/model"
  instruction = file("support.md")
  temperature = 0
  use         = ["api"]
  agents      = ["triage"]
  mcp "crm" {
    url     = "https://crm.example.com/mcp"
    headers = { Authorization = "Bearer ${env.TEST_TOKEN}" }
    allow   = ["lookup", "refund"]
    confirm = ["refund"]
    prompts = true
    roots   = "client"
  }
  mcp "files" {
    command = ["./bin/files", abspath("kb"), 7]
    dir     = "work"
    env     = { DEBUG = true }
    roots   = ["kb"]
    timeout = "2m"
  }
}
agent "triage" {}`,
		"support.md", "Be kind.", "api.json", "{}", "shared.hcl", `
openapi "api" { spec = "api.json" }
provider "local" {
  kind     = "openai"
  base_url = "http://localhost:11434/v1"
}`, "belay.lock.hcl", "lock {", ".#belay.hcl", "{", "belay.hcl~", "{")

	in := func(name string) string { return filepath.Join(c.Dir, name) }
	expect.Alike(t, "files", c.Files, []string{in("belay.hcl"), in("shared.hcl"), in("support.md")})
	a := c.Agents[0]
	expect.Alike(t, "instruction", a.Instruction, "Be kind.")
	expect.Alike(t, "max_turns", a.MaxTurns, 50)
	expect.Alike(t, "temperature", a.Temperature, new(0.0))
	for i, want := range []config.Connection{
		{
			Kind: config.KindMCP, URL: "https://crm.example.com/mcp", Timeout: time.Minute,
			Headers: map[string]string{"Authorization": "Bearer t0ken"}, ClientRoots: true,
		},
		{
			Kind: config.KindMCP, Roots: []string{in("kb")}, Timeout: 2 * time.Minute,
			Process: config.Process{Command: []string{in("bin/files"), in("kb"), "7"}, Env: map[string]string{"DEBUG": "true"}, Dir: in("work")},
		},
		{Kind: config.KindOpenAPI, Spec: in("api.json"), Timeout: time.Minute},
		{Kind: config.KindAgent},
	} {
		expect.Alike(t, a.Servers[i].Name, a.Servers[i].Connection, want)
	}
	crm, files := a.Servers[0], a.Servers[1]
	expect.Alike(t, "tools", [][]string{crm.Allow, crm.Confirm, files.Allow}, [][]string{{"lookup", "refund"}, {"refund"}, nil})
	expect.Alike(t, "side doors", []bool{crm.Resources, crm.Prompts, files.Resources, files.Prompts}, []bool{false, true, true, true})

	for _, want := range []config.Provider{{Name: "local", Kind: "openai", BaseURL: "http://localhost:11434/v1"}, {Name: "gemini", Kind: "gemini"}} {
		got, diags := c.Provider(want.Name)
		expect.Alike(t, "provider", got, want)
		expect.Alike(t, "its mistakes", printed(c, diags), "")
	}
	if _, diags := c.Provider("locl"); !strings.Contains(printed(c, diags), `Did you mean "local"?`) {
		t.Errorf("an unknown provider gives %v", diags)
	}
}

func TestChainOrder(t *testing.T) {
	const own = "plugin \"drift\" { command = [\"mine\"] }\nplugin \"b\" { command = [\"b\"] }\nplugin \"a\" { command = [\"a\"] }\n"
	for _, test := range []struct{ top, body, want string }{
		{"", "", "session pin drift"},
		{"", "chain = []", ""},
		{"", own, "session b a pin drift"},
		{"", own + `chain = ["drift", "a", "b"]`, "drift a b"},
		{`plugin "policy" {}`, own, "session b a policy pin drift"},
		{`plugin "policy" {}`, own + `chain = ["a", "b", "policy", "drift"]`, "a b policy drift"},
		{`plugin "session" {}`, own, "session b a pin drift"},
	} {
		var names []string
		for _, plugin := range load(t, config.Options{}, test.top+"\nagent \"x\" {\n"+test.body+"\n}").Agents[0].Chain {
			names = append(names, plugin.Name)
		}
		expect.Alike(t, test.top+test.body, strings.Join(names, " "), test.want)
	}
}

// pinned returns what pin is sent for an expression.
func pinned(t *testing.T, options config.Options, declarations, expression string) rawjson.Value {
	t.Helper()
	c := load(t, options, declarations+"\nagent \"a\" {\nmcp \"s\" {\ncommand = [\"s\"]\nparams = [\n"+expression+"\n]\n}\n}")
	got := text(bind(t, c, "pin").Configuration.GetServers()[0].GetClaimed())
	return got[len(`{"params":[`) : len(got)-len(`]}`)]
}

func TestExpressions(t *testing.T) {
	const declarations = `
locals {
  early = "${local.later}!"
  later = upper(var.name)
  mixed = { unset = env.TEST_UNSET, set = 1 }
}
variable "name" { default = "acme" }
variable "id" { default = 1 }
variable "text" {}
variable "list" { type = list(number) }
variable "unset" {}`
	options := config.Options{Vars: map[string]string{"id": "9007199254740995", "text": "007", "list": `[1, "2"]`}}
	for expression, want := range map[string]rawjson.Value{
		`local.early`:                                         `"ACME!"`,
		`var.id, var.text, var.list`:                          `9007199254740995,"007",[1,2]`,
		`9007199254740995 + 2, 0.1`:                           `9007199254740997,0.1`,
		`false, 0, "", [], {}, null`:                          `false,0,"",[],{},null`,
		`try(env.TEST_UNSET, "d")`:                            `"d"`,
		`can(var.unset)`:                                      `false`,
		`true ? 1 : env.TEST_UNSET`:                           `1`,
		`try(local.mixed.set, 2)`:                             `1`,
		`try(local.mixed.unset, 2)`:                           `2`,
		"\"e\u0301\"":                                         "\"\u00e9\"",
		`length("größe"), length({})`:                         `5,0`,
		`base64decode(base64encode("é")), urlencode("a b&")`:  `"é","a+b%26"`,
		`alltrue([]), anytrue([false, true]), max(1, 2)`:      `true,true,2`,
		`startswith(cleanpath("/kb/../etc"), "/kb")`:          `false`,
		`jsondecode("[9007199254740995]"), format("%03d", 7)`: `[9007199254740995],"007"`,
	} {
		expect.Alike(t, expression, pinned(t, options, declarations, expression), want)
	}
	options.Validate = true
	expect.Alike(t, "validate", pinned(t, options, declarations, `var.unset, "a${env.TEST_UNSET}", local.mixed`), `?,?,{"set":1,"unset":?}`)
}

func TestUnsetValuesStopOnlyWhatNeedsThem(t *testing.T) {
	const source = `
variable "tenant" {}
provider "openai" { api_key = env.TEST_KEY }
mcp "crm" { url = "https://${var.tenant}.example.com" }
agent "free" { model = "openai/m" }
agent "user" { use = ["crm"] }
agent "parent" { agents = ["user"] }
agent "checked" {
  plugin "mine" { command = [env.TEST_PROGRAM] }
}`
	c := load(t, config.Options{}, source)
	for i, want := range []int{0, 1, 1, 1} {
		expect.Alike(t, c.Agents[i].Name, len(c.Agents[i].Unset()), want)
	}
	expect.Alike(t, "broken", c.Agents[3].Chain[1].Broken(), true)
	if _, diags := c.Provider("openai"); !strings.Contains(printed(c, diags), "Set TEST_KEY") {
		t.Errorf("the provider gives %v", diags)
	}

	c, diags := config.Load(config.Options{Path: c.Dir, Validate: true, Bundled: bundled})
	if got := printed(c, diags.Extend(c.Agents[2].Unset())); diags.HasErrors() || !strings.HasPrefix(got, "Warning: Plugin not checked") {
		t.Errorf("validate gives:\n%s", got)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "agent \"a\" {\n  description = file(\"a.md\")\n  instruction = <<-END\n    one\n    two\n  END\n}\n"
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	a := load(t, config.Options{}, windows(clean), "a.md", windows("one\ntwo\n")).Agents[0]
	expect.Alike(t, "values", []string{a.Description, a.Instruction}, []string{"one\ntwo\n", "one\ntwo\n"})

	for _, source := range []string{clean, "\uFEFF" + clean} {
		var wide []byte
		for _, unit := range utf16.Encode([]rune(source)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		_, diags := config.Load(config.Options{Path: folder(t, "a.hcl", string(wide))})
		if len(diags) != 1 || !strings.Contains(diags[0].Detail, "save it as UTF-8") {
			t.Errorf("UTF-16 gives %v", diags)
		}
	}
}

func TestFormat(t *testing.T) {
	for _, test := range []struct {
		source, want string
		wrong        bool
	}{
		{"a {\nb=1 # why\ncde=2\n}\n", "a {\n  b   = 1 # why\n  cde = 2\n}\n", false},
		{"\uFEFFa {\r\nb=1\r\n}\r\n", "a {\r\n  b = 1\r\n}\r\n", false},
		{"a {\nb=", "a {\nb=", true},
	} {
		got, diags := config.Format([]byte(test.source), "a.hcl")
		expect.Alike(t, "text", string(got), test.want)
		expect.Alike(t, "errors", diags.HasErrors(), test.wrong)
	}
}

package config_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/protocol"
)

var update = flag.Bool("update", false, "write the golden files")

// Each testdata/NAME.hcl prints testdata/NAME.golden.
func TestDiagnostics(t *testing.T) {
	t.Setenv("TEST_SECRET", "hunter2")
	t.Chdir("testdata")
	files, _ := config.Files(".")
	if len(files) == 0 {
		t.Fatal("no test data")
	}
	for _, file := range files {
		t.Run(file, func(t *testing.T) {
			c, diags := config.Load(config.Options{Path: file, Bundled: bundled})
			for _, agent := range c.Agents {
				_, more := agent.Bind(describe(agent))
				diags = diags.Extend(more).Extend(agent.Unset())
			}
			got, golden := printed(c, diags), strings.TrimSuffix(file, ".hcl")+".golden"
			if strings.Contains(got+errors.Join(diags.Errs()...).Error(), "hunter2") {
				t.Errorf("a secret is shown:\n%s", got)
			}
			if *update {
				if err := os.WriteFile(golden, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			want, err := os.ReadFile(golden)
			if err != nil {
				t.Fatal(err)
			}
			expect.Alike(t, "output", got, strings.ReplaceAll(string(want), "\r\n", "\n"))
		})
	}
}

func TestMistakesOutsideTheSource(t *testing.T) {
	const agent = `agent "a" {}`
	for want, options := range map[string]config.Options{
		"Cannot read the configuration": {Path: filepath.Join(t.TempDir(), "missing.hcl")},
		"has no .hcl file":              {Path: t.TempDir()},
		"defines no agent":              {Path: folder(t, "a.hcl", "")},
		`Did you mean "tenant"?`:        {Path: folder(t, "a.hcl", agent+"\nvariable \"tenant\" {}"), Vars: map[string]string{"tenat": "x"}},
		"a number is required":          {Path: folder(t, "a.hcl", agent+"\nvariable \"n\" { default = 1 }"), Vars: map[string]string{"n": "x"}},
	} {
		c, diags := config.Load(options)
		if got := printed(c, diags); len(diags) != 1 || !strings.Contains(got, want) {
			t.Errorf("want one error with %q, got:\n%s", want, got)
		}
	}
}

func TestAnAnthropicModelTakesNoTemperature(t *testing.T) {
	for settings, refused := range map[string]bool{
		`model = "anthropic/m"` + "\ntemperature = 0":    true,
		`model = "proxy/m"` + "\ntemperature = 1":        true,
		`model = "anthropic/m"` + "\ntemperature = null": false,
		`model = "openai/m"` + "\ntemperature = 1":       false,
		`model = env.TEST_UNSET` + "\ntemperature = 1":   false,
	} {
		source := "agent \"a\" {\n" + settings + "\n}\n" + `provider "proxy" { kind = "anthropic" }`
		c, diags := config.Load(config.Options{Path: folder(t, "a.hcl", source), Validate: true})
		expect.Alike(t, settings, diags.HasErrors(), refused)
		expect.Alike(t, settings, strings.Contains(printed(c, diags), "takes no temperature"), refused)
	}
}

func TestPluginComplaintsFindTheirPlace(t *testing.T) {
	const source = `agent "a" {
  mcp "crm" {
    url      = "http://localhost"
    allow    = ["lookup", "refund"]
    params   = { lookup = { "a.b" = { value = 1 } } }
    unpinned = concat(["x"], [])
  }
  plugin "policy" {
    mode = "audit"
    rule "one" { when = true }
    rule "two" {
      tools = ["x", "y"]
      when  = true
    }
  }
}`
	c := load(t, config.Options{}, source)
	for _, test := range []struct{ plugin, server, path, want string }{
		{"pin", "crm", "params lookup a.b value", `value = 1`},
		{"pin", "crm", "params lookup other", `lookup = { "a.b" = { value = 1 } }`},
		{"pin", "crm", "allow 1", `"refund"`},
		{"pin", "crm", "unpinned 0", `unpinned = concat(["x"], [])`},
		{"pin", "crm", "", `mcp "crm"`},
		{"pin", "", "mode", `agent "a"`},
		{"policy", "", "mode", `mode = "audit"`},
		{"policy", "", "rule 1 tools 1", `"y"`},
		{"policy", "", "rule 1 name", `rule "two"`},
		{"policy", "", "rule -1", `rule "one"`},
	} {
		diag := bind(t, c, test.plugin).Locate(&protocol.Diagnostic{Server: test.server, Path: strings.Fields(test.path)})
		expect.Alike(t, test.path, string(diag.Subject.SliceBytes([]byte(source))), test.want)
	}
}

func TestPluginsCannotPrintSecretsOrDriveTheTerminal(t *testing.T) {
	t.Setenv("TEST_SECRET", "hunter2(")
	c := load(t, config.Options{}, `agent "a" {
  plugin "budget" {
    command   = ["./budget", env.TEST_SECRET]
    max_calls = 1
    token     = upper(env.TEST_SECRET)
  }
}`)
	b := bind(t, c, "budget")
	got := printed(c, hcl.Diagnostics{
		c.Agents[0].Chain[1].Failed(errors.New("it printed \x1b[2J hunter2(")),
		b.Locate(&protocol.Diagnostic{Summary: "Bad HUNTER2(", Detail: "near TER2", Path: []string{"token"}, Warning: true}),
	})
	for _, leak := range []string{"hunter", "TER2", "\x1b"} {
		if strings.Contains(got, leak) {
			t.Errorf("%q is shown:\n%s", leak, got)
		}
	}
	for _, want := range []string{`Error: Plugin "budget" failed`, "belay.hcl:3:17", "it printed", "Warning: Bad (hidden)"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing:\n%s", want, got)
		}
	}
}

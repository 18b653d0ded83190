package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var bundled = config.Bundled{First: []string{"session"}, Last: []string{"pin", "drift"}, Optional: []string{"policy"}}

var descriptions = map[string]*protocol.Description{
	"pin": {Claims: []*protocol.Attribute{{Name: "params", Type: "any", Late: true}, {Name: "unpinned", Type: "list(string)"}}},
	"session": {Settings: &protocol.Schema{Attributes: []*protocol.Attribute{
		{Name: "handles", Type: "bool", Default: new("false")},
		{Name: "keep", Type: "duration", Default: new("720h")},
		{Name: "capture", Type: "list(string)"},
	}}},
	"budget": {Settings: &protocol.Schema{Attributes: []*protocol.Attribute{
		{Name: "max_calls", Type: "number", Required: true},
		{Name: "token", Type: "string"},
		{Name: "limits", Type: "map(object({calls = optional(number, 1)}))"},
	}}},
	"policy": {Settings: &protocol.Schema{Blocks: []*protocol.Block{{
		Name: "rule", Labels: []string{"name"},
		Schema: &protocol.Schema{Attributes: []*protocol.Attribute{
			{Name: "tools", Type: "list(string)"},
			{Name: "when", Type: "bool", Late: true, Required: true},
		}},
	}}}},
}

// folder writes files, given as names and texts in turn, into a new folder.
func folder(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t testing.TB, options config.Options, source string, files ...string) *config.Config {
	t.Helper()
	options.Path, options.Bundled = folder(t, append(files, "belay.hcl", source)...), bundled
	c, diags := config.Load(options)
	if len(diags) > 0 {
		t.Fatal(printed(c, diags))
	}
	return c
}

func printed(c *config.Config, diags hcl.Diagnostics) string {
	var out strings.Builder
	c.Print(&out, diags, false)
	return out.String()
}

func describe(a *config.Agent) []*protocol.Description {
	described := make([]*protocol.Description, len(a.Chain))
	for i, plugin := range a.Chain {
		if described[i] = descriptions[plugin.Name]; described[i] == nil && !plugin.Broken() {
			described[i] = &protocol.Description{}
		}
	}
	return described
}

// bind returns the binding of one plugin of the first agent.
func bind(t testing.TB, c *config.Config, plugin string) *config.Binding {
	t.Helper()
	bindings, diags := c.Agents[0].Bind(describe(c.Agents[0]))
	if len(diags) > 0 {
		t.Fatal(printed(c, diags))
	}
	for i, p := range c.Agents[0].Chain {
		if p.Name == plugin {
			return bindings[i]
		}
	}
	t.Fatalf("%s is not in the chain", plugin)
	return nil
}

// text writes a value as JSON, with ? for an unknown and <paths> for a late one.
func text(value *protocol.Value) rawjson.Value {
	switch {
	case value.GetUnknown():
		return "?"
	case value.GetLate() != nil:
		var paths []string
		for _, path := range value.GetLate().GetArgs() {
			paths = append(paths, "/"+strings.Join(path.GetKeys(), "/"))
		}
		return rawjson.Value("<" + strings.Join(paths, " ") + ">")
	case value.GetList() != nil:
		var elements []rawjson.Value
		for _, element := range value.GetList().GetElements() {
			elements = append(elements, text(element))
		}
		return rawjson.Array(elements...)
	case value.GetObject() != nil:
		var object rawjson.Object
		for _, field := range value.GetObject().GetFields() {
			object.Add(field.GetName(), text(field.GetValue()))
		}
		return object.Value()
	}
	return rawjson.Value(value.GetScalar())
}

package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// scripted is the provider that replays a file. It has no settings.
const scripted = "scripted"

var providerKinds = []string{"anthropic", "openai", "gemini"}

// Provider returns the provider block of that name, and what it needs that is
// unset. A built-in provider needs no block.
func (c *Config) Provider(name string) (Provider, hcl.Diagnostics) {
	if b := c.providers[name]; b != nil {
		return c.Providers[name], unique(b.unset())
	}
	if !slices.Contains(c.providerNames(), name) {
		return Provider{}, hcl.Diagnostics{c.unknownProvider(entry{text: name, secret: c.secrets.mask(name) != name})}
	}
	return Provider{Name: name, Kind: name}, nil
}

func (c *Config) providerNames() []string {
	names := slices.Concat(providerKinds, []string{scripted}, slices.Collect(maps.Keys(c.providers)))
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *Config) unknownProvider(name entry) *hcl.Diagnostic {
	return mistake(name.at, "Unknown provider", "%v is not built in, and no provider block has that name.%s", name, hint(name.text, c.providerNames()))
}

func (l *loader) provider(b *block) {
	d := l.decoder(b)
	p := Provider{Name: b.labels[0], Kind: d.choice("kind", providerKinds...), BaseURL: d.url("base_url"), APIKey: d.text("api_key")}
	d.refuseRest()
	switch {
	case p.Name == scripted:
		l.fail(b.at, "Invalid name", "%q is the built-in provider that replays a file. Choose another name.", scripted)
	case d.has("kind"):
	case slices.Contains(providerKinds, p.Name):
		p.Kind = p.Name
	default:
		l.fail(b.at, "Missing attribute", `Say which API it speaks: kind = "anthropic", "openai" or "gemini".`)
	}
	l.config.Providers[p.Name], l.config.providers[p.Name] = p, b
}

func (l *loader) model(d *decoder) string {
	const form = `"PROVIDER/MODEL", such as "openai/MODEL" or "scripted/turns.json"`
	model := d.entry("model", form)
	if !model.known {
		return ""
	}
	provider, name, _ := strings.Cut(model.text, "/")
	if provider == "" || name == "" {
		d.invalid("model", form)
	} else if !slices.Contains(l.config.providerNames(), provider) {
		l.add(l.config.unknownProvider(entry{text: provider, secret: model.secret, at: model.at}))
	}
	return model.text
}

// checkTemperature reports a temperature that the model's API does not take.
func (l *loader) checkTemperature(d *decoder, a *Agent) {
	name, _, _ := strings.Cut(a.Model, "/")
	if provider, _ := l.config.Provider(name); provider.Kind == "anthropic" && a.Temperature != nil {
		l.fail(d.attribute("temperature").at, "Conflicting attributes", "Anthropic's API takes no temperature. Remove it, or choose another model.")
	}
}

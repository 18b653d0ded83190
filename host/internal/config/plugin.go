package config

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// Broken reports whether the block does not say how to start the plugin. Load
// or Agent.Unset says why; under Validate that may be only a warning.
func (p *Plugin) Broken() bool { return p.broken }

// Failed reports that the plugin could not be started or configured.
func (p *Plugin) Failed(err error) *hcl.Diagnostic {
	at := p.block.at
	if command := p.block.attribute("command"); command != nil {
		at = command.valueAt
	}
	return mistake(at, "Plugin \""+p.Name+"\" failed", "%s", p.config.secrets.mask(err.Error()))
}

func (b Bundled) names() []string { return slices.Concat(b.First, b.Last, b.Optional) }

func (l *loader) plugin(b *block) *Plugin {
	d := l.decoder(b)
	p := &Plugin{Name: b.labels[0], Process: Process{Dir: b.dir}, config: l.config, block: b}

	before := len(l.diags)
	p.Command, _ = d.command()
	p.Env = d.env()
	p.SHA256 = d.checksum()
	if bundled := l.Bundled.names(); !d.has("command") && !slices.Contains(bundled, p.Name) {
		l.fail(b.at, "Missing attribute", `No bundled plugin is named %q, so the block needs command = ["./program"].%s`, p.Name, suggest(p.Name, bundled))
	}
	d.needs("sha256", "command")
	wrong := len(l.diags) > before
	unknown := (d.has("command") && p.Command == nil) || (d.has("sha256") && p.SHA256 == nil)
	p.broken = wrong || unknown
	if l.Validate && unknown && !wrong {
		warning := mistake(b.at, "Plugin not checked", "Its command or sha256 has no value, so it is not started to check its settings.")
		warning.Severity = hcl.DiagWarning
		l.add(warning)
	}

	p.Timeout = d.duration("timeout", 0)
	p.AllowOnFailure = d.choice("on_failure", "deny", "allow") == "allow"
	p.Audit = d.choice("mode", "enforce", "audit") == "audit"
	b.own = d.known
	return p
}

func (d *decoder) checksum() []byte {
	const form = "64 hexadecimal digits, as sha256sum prints them"
	d.refuseNull(d.attribute("sha256"))
	e := d.entry("sha256", form)
	if !e.known {
		return nil
	}
	sum, err := hex.DecodeString(e.text)
	if err != nil || len(sum) != sha256.Size {
		d.invalid("sha256", form)
		return nil
	}
	return sum
}

// redeclares reports an agent's block for a plugin that the top level declares.
func (l *loader) redeclares(b *block) bool {
	for _, p := range l.plugins {
		if len(b.labels) == 1 && strings.EqualFold(b.labels[0], p.Name) {
			l.fail(b.at, "Plugin is shared", "%q is declared for every agent at %s, and no agent can change it.", p.Name, place(p.block.at))
			return true
		}
	}
	return false
}

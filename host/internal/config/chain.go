package config

import (
	"slices"
	"strings"
)

// chain sets the agent's chain, given the plugins that it declares itself. When
// its chain attribute is wrong it gets the default one, so that every declared
// plugin can still check its settings.
func (l *loader) chain(a *Agent, d *decoder, own []*Plugin) {
	declared := slices.Concat(own, l.plugins)
	a.Chain = l.defaultChain(a, declared)
	entries, complete := d.names("chain")
	if !complete {
		return
	}
	before := len(l.diags)
	names, listed := pluginNames(a.Chain), texts(entries)
	var chain []*Plugin
	for _, e := range entries {
		switch i := slices.Index(names, e.text); {
		case i >= 0:
			chain = append(chain, a.Chain[i])
			l.checkOrder(e, chain, a.Chain)
		case slices.Contains(l.Bundled.Optional, e.text):
			l.fail(e.at, "Unknown plugin", "To use this bundled plugin, declare it: plugin %v {}.", e)
		default:
			l.fail(e.at, "Unknown plugin", "No plugin block is named %v.%s", e, hint(e.text, names))
		}
	}
	at := d.attribute("chain").valueAt
	for _, p := range declared {
		switch {
		case slices.Contains(listed, p.Name):
		case slices.Contains(own, p):
			l.fail(at, "Plugin is not in the chain", "Add %q to the chain, or remove its block at %s.", p.Name, place(p.block.at))
		default:
			l.fail(at, "Plugin is shared", "%q is declared for every agent at %s. Add it to the chain.", p.Name, place(p.block.at))
		}
	}
	if len(l.diags) == before {
		a.Chain = chain
		a.dropped = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(listed, name) })
	}
}

func (l *loader) defaultChain(a *Agent, declared []*Plugin) []*Plugin {
	names := pluginNames(declared)
	between := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.Contains(l.Bundled.First, name) || slices.Contains(l.Bundled.Last, name)
	})
	var chain []*Plugin
	for _, name := range slices.Concat(l.Bundled.First, between, l.Bundled.Last) {
		if i := slices.Index(names, name); i >= 0 {
			chain = append(chain, declared[i])
		} else {
			chain = append(chain, &Plugin{Name: name, Process: Process{Dir: a.Dir}, config: l.config, block: &block{at: a.block.at}})
		}
	}
	return chain
}

// checkOrder reports if the last plugin of chain has changed sides with an
// earlier one, and either is shared. What a plugin sees, and what can undo its
// work, depends on which others are before it.
func (l *loader) checkOrder(e entry, chain, usual []*Plugin) {
	last := chain[len(chain)-1]
	for _, earlier := range chain[:len(chain)-1] {
		shared := slices.Contains(l.plugins, earlier) || slices.Contains(l.plugins, last)
		if shared && slices.Index(usual, earlier) > slices.Index(usual, last) {
			l.fail(e.at, "Plugin is shared", "%q must come before %q: a plugin declared at the top level keeps its place in the order %s.",
				last.Name, earlier.Name, strings.Join(pluginNames(usual), ", "))
			return
		}
	}
}

func pluginNames(plugins []*Plugin) []string {
	names := make([]string, len(plugins))
	for i, plugin := range plugins {
		names[i] = plugin.Name
	}
	return names
}

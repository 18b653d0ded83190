package config

import (
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

const defaultMaxTurns = 50

// Unset reports the variables and env values that the agent, or one that it
// offers as a tool, needs and does not have. Under Validate there are none.
func (a *Agent) Unset() hcl.Diagnostics {
	var diags hcl.Diagnostics
	agents := []*Agent{a}
	for i := 0; i < len(agents); i++ {
		diags = append(diags, agents[i].block.unset()...)
		for _, server := range agents[i].Servers {
			if server.block != nil {
				diags = append(diags, server.block.unset()...)
			}
		}
		for _, plugin := range agents[i].Chain {
			diags = append(diags, plugin.block.unset()...)
		}
		for _, subagent := range agents[i].subagents {
			if !slices.Contains(agents, subagent) {
				agents = append(agents, subagent)
			}
		}
	}
	return unique(diags)
}

// HasModel reports whether the block sets model. Under Validate its value may be
// unknown, and Model is then empty.
func (a *Agent) HasModel() bool {
	return a.Model != "" || (a.config.validate && a.block.attribute("model") != nil)
}

// agent decodes an agent block, and returns the names in its agents as well.
// pluginNames holds the places of the top-level plugins.
func (l *loader) agent(b *block, pluginNames map[string]hcl.Range) (*Agent, []entry) {
	d := l.decoder(b)
	a := &Agent{
		Name:            b.labels[0],
		Description:     d.text("description"),
		Dir:             b.dir,
		Model:           l.model(d),
		Instruction:     d.text("instruction"),
		MaxTurns:        int(min(d.count("max_turns", defaultMaxTurns), math.MaxInt32)),
		Timeout:         d.duration("timeout", 0),
		MaxTokens:       d.count("max_tokens", 0),
		MaxOutputTokens: d.count("max_output_tokens", 0),
		Temperature:     d.temperature(),
		ReasoningEffort: d.choice("reasoning_effort", "none", "minimal", "low", "medium", "high", "xhigh", "max"),
		Callers:         l.callers(d),
		config:          l.config,
		block:           b,
	}

	l.checkTemperature(d, a)

	var plugins []*Plugin
	serverNames := map[string]hcl.Range{}
	for _, nested := range b.blocks {
		switch nested.kind {
		case KindMCP, KindOpenAPI:
			if l.register(nested, serverNames) {
				a.Servers = append(a.Servers, l.server(nested))
			}
		case "plugin":
			if !l.redeclares(nested) && l.register(nested, pluginNames) {
				plugins = append(plugins, l.plugin(nested))
			}
		}
	}
	a.Servers = append(a.Servers, l.use(d, serverNames)...)
	subagents, _ := d.names("agents")
	subagents = slices.DeleteFunc(subagents, func(e entry) bool { return !l.take(e.text, e.at, serverNames) })
	l.chain(a, d, plugins)
	d.refuseRest(KindMCP, KindOpenAPI, "plugin")
	return a, subagents
}

func (d *decoder) temperature() *float64 {
	const form = "a number from 0 to 2"
	if value, ok := d.value("temperature", cty.Number, form); ok {
		if temperature, _ := value.AsBigFloat().Float64(); temperature >= 0 && temperature <= 2 {
			return &temperature
		}
		d.invalid("temperature", form)
	}
	return nil
}

// use returns the top-level servers that the agent names.
func (l *loader) use(d *decoder, taken map[string]hcl.Range) []*Server {
	var names []string
	for _, server := range l.servers {
		names = append(names, server.Name)
	}
	var servers []*Server
	entries, _ := d.names("use")
	for _, e := range entries {
		if i := slices.Index(names, e.text); i < 0 {
			l.fail(e.at, "Unknown server", "No mcp or openapi block at the top level is named %v.%s", e, hint(e.text, names))
		} else if l.take(e.text, e.at, taken) {
			servers = append(servers, l.servers[i])
		}
	}
	return servers
}

// link gives the last agent of path a server for each of its pending names, and
// does the same for those agents. A name that would close a cycle gets none.
func (l *loader) link(path []*Agent, pending map[*Agent][]entry) {
	a := path[len(path)-1]
	entries := pending[a]
	delete(pending, a)
	for _, e := range entries {
		names := agentNames(l.config.Agents)
		i := slices.Index(names, e.text)
		if i < 0 {
			l.fail(e.at, "Unknown agent", "No agent is named %v.%s", e, hint(e.text, names))
			continue
		}
		subagent := l.config.Agents[i]
		if start := slices.Index(path, subagent); start >= 0 {
			l.fail(e.at, "Cycle", "An agent cannot be its own tool: %s -> %s.", strings.Join(agentNames(path[start:]), " -> "), subagent.Name)
			continue
		}
		a.subagents = append(a.subagents, subagent)
		a.Servers = append(a.Servers, &Server{Name: subagent.Name, Connection: Connection{Kind: KindAgent}, Callers: subagent.Callers, named: e.at})
		l.link(append(path, subagent), pending)
	}
}

func agentNames(agents []*Agent) []string {
	names := make([]string, len(agents))
	for i, agent := range agents {
		names[i] = agent.Name
	}
	return names
}

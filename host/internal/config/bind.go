package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Binding is the configuration of one plugin in one agent's chain. It is safe
// for concurrent use.
type Binding struct {
	// Configuration has all but data_dir. It is nil when the plugin did not start
	// or its settings are too wrong to send. When a mistake elsewhere leaves a
	// value in it unknown, it has validate set, as the agent will not run.
	Configuration *protocol.Configuration

	agent    *Agent
	plugin   *Plugin
	settings []Setting
	// late holds the late values; an id is an index plus one.
	late []typedLate
}

// Setting is a plugin's setting as a person may see it.
type Setting struct{ Name, Text string }

// Settings lists the settings that are set or have a default, and the claimed
// attributes that are set. The text of a secret or a claimed one is "(hidden)".
func (b *Binding) Settings() []Setting { return b.settings }

// Bind decodes each plugin's settings and claimed attributes by its description.
// Descriptions and bindings are parallel to a.Chain, and a nil description is a
// plugin that did not start.
func (a *Agent) Bind(descriptions []*protocol.Description) ([]*Binding, hcl.Diagnostics) {
	var m mistakes
	var claimed []string
	bindings := make([]*Binding, len(a.Chain))
	for i, plugin := range a.Chain {
		bindings[i] = &Binding{agent: a, plugin: plugin}
		if descriptions[i] != nil {
			(&binder{Binding: bindings[i], mistakes: &m}).bind(descriptions[i])
			claimed = append(claimed, attributeNames(descriptions[i].GetClaims())...)
		}
	}
	if !slices.Contains(descriptions, nil) {
		a.refuseUnclaimed(&m, claimed)
	}
	return bindings, unique(m.diags)
}

func (a *Agent) refuseUnclaimed(m *mistakes, claimed []string) {
	for _, server := range a.Servers {
		if server.block == nil {
			continue
		}
		for _, n := range server.block.rest() {
			if slices.Contains(claimed, n.name) {
				continue
			}
			names := slices.Concat(server.block.own, claimed)
			advice := hint(n.name, names)
			if suggest(n.name, names) == "" && len(a.dropped) > 0 {
				advice = fmt.Sprintf(" The chain of agent %q leaves out %s.", a.Name, strings.Join(a.dropped, ", "))
			}
			m.fail(n.nameAt(), "Unknown attribute", "An %s block has no attribute %q, and no plugin in the chain claims it.%s", server.Kind, n.name, advice)
		}
	}
}

// binder makes one Binding.
type binder struct {
	*Binding
	*mistakes
	// unknown is set once it has made an unknown value, and wrong once a value
	// did not fit the plugin's schema.
	unknown, wrong bool
}

func (b *binder) bind(description *protocol.Description) {
	b.refuseReserved(b.plugin.block, description.GetSettings().GetAttributes())
	settings := b.object(b.plugin.block, description.GetSettings(), "")
	sendable := !b.wrong

	configuration := &protocol.Configuration{
		Settings:       objectValue(settings),
		Agent:          b.agent.Name,
		Audit:          b.plugin.Audit,
		AllowOnFailure: b.plugin.AllowOnFailure,
		ConfigDir:      b.agent.config.Dir,
	}
	for _, server := range b.agent.Servers {
		configuration.Servers = append(configuration.Servers, b.server(server, description.GetClaims()))
	}
	if b.plugin.shared {
		configuration.Elsewhere = b.elsewhere()
	}
	configuration.Validate = b.agent.config.validate || b.unknown
	if sendable {
		b.Configuration = configuration
	}
}

// elsewhere returns the servers of all other agents as one.
func (b *binder) elsewhere() *protocol.Server {
	var tools []string
	for _, agent := range b.agent.config.Agents {
		for _, s := range agent.Servers {
			switch {
			case agent == b.agent:
			case s.Kind == KindAgent:
				tools = append(tools, s.Name)
			case s.Allow == nil || s.allowUnknown:
				return &protocol.Server{}
			default:
				tools = append(tools, s.Allow...)
			}
		}
	}
	slices.Sort(tools)
	return &protocol.Server{Allow: b.names(slices.Compact(tools))}
}

func (b *binder) names(names []string) *protocol.Value {
	var values []*protocol.Value
	for _, name := range names {
		values = append(values, b.encode(cty.StringVal(name)))
	}
	return listValue(values)
}

// refuseReserved reports a plugin that wants an attribute that is the host's.
func (b *binder) refuseReserved(source *block, attributes []*protocol.Attribute) {
	for _, name := range attributeNames(attributes) {
		if slices.Contains(source.own, name) {
			b.add(b.plugin.Failed(fmt.Errorf("it asks for the attribute %q, which on %s blocks is Belay's own", name, source.kind)))
			b.wrong = true
		}
	}
}

func (b *binder) server(s *Server, claims []*protocol.Attribute) *protocol.Server {
	server := &protocol.Server{Name: s.Name, Kind: s.Kind}
	source := s.block
	if source == nil { // a sub-agent has no block, and so only the defaults
		source = &block{at: b.plugin.block.at}
		claims = slices.DeleteFunc(slices.Clone(claims), func(claim *protocol.Attribute) bool { return claim.Default == nil })
	}
	if s.allowUnknown {
		b.add(source.attribute("allow").unset...)
		server.Allow = b.encode(cty.DynamicVal)
	} else if s.Allow != nil {
		server.Allow = b.names(s.Allow)
	}
	b.refuseReserved(source, claims)
	var fields []*protocol.Value_Field
	for _, claim := range claims {
		b.refuseNull(source.attribute(claim.GetName()))
		if n := b.given(source, claim); n != nil {
			fields = append(fields, &protocol.Value_Field{Name: claim.GetName(), Value: b.attribute(n, claim, true)})
			b.settings = append(b.settings, Setting{Name: s.Name + "." + claim.GetName(), Text: hidden})
		}
	}
	server.Claimed = objectValue(fields)
	return server
}

func (b *binder) missing(source *block, attribute *protocol.Attribute) {
	b.fail(source.at, "Missing attribute", "The plugin %q needs %s (%s) here.", b.plugin.Name, attribute.GetName(), attribute.GetType())
	b.wrong = true
}

func attributeNames(attributes []*protocol.Attribute) []string {
	names := make([]string, len(attributes))
	for i, attribute := range attributes {
		names[i] = attribute.GetName()
	}
	return names
}

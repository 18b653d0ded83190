package boot

import (
	"context"
	"os"
	"reflect"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"google.golang.org/protobuf/proto"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/launcher"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// A plugin is a process, with all that decides whether a reload can keep it.
type plugin struct {
	spec    launcher.Spec
	program stamps
	// process is nil if it did not start.
	process *launcher.Plugin

	binding    *config.Binding
	timeout    time.Duration
	configured *protocol.Configured
	watched    stamps
}

func (a *Agent) plugin(name string) *plugin {
	if a != nil {
		if i := slices.IndexFunc(a.plugins, func(p *plugin) bool { return p.spec.Name == name }); i >= 0 {
			return a.plugins[i]
		}
	}
	return nil
}

// launch starts the agent's plugins, or finds them running, and reads their
// settings by the schemas that they describe.
func (h *Host) launch(ctx context.Context, a, before *Agent) hcl.Diagnostics {
	a.plugins = make([]*plugin, len(a.Chain))
	descriptions := make([]*protocol.Description, len(a.Chain))
	diagnostics := inParallel(a.Chain, func(i int, block *config.Plugin) hcl.Diagnostics {
		p := &plugin{spec: launcher.Spec{Name: block.Name, Process: block.Process, SHA256: block.SHA256}, timeout: block.Timeout}
		if a.plugins[i] = p; block.Broken() {
			return nil
		}
		if p.program = stamp(programFiles(block.Process)); len(block.Command) == 0 {
			p.spec.Command = h.Bundled(block.Name)
		}
		var err error
		if old := before.plugin(block.Name); old != nil && reflect.DeepEqual(old.spec, p.spec) && old.program.equal(p.program) {
			p.process = old.process
		} else if p.process, err = h.startPlugin(ctx, a, p); err != nil {
			return hcl.Diagnostics{block.Failed(err)}
		}
		descriptions[i] = p.process.Description()
		return nil
	})
	bindings, found := a.Bind(descriptions)
	for i, p := range a.plugins {
		p.binding = bindings[i]
	}
	return append(diagnostics, found...)
}

func (h *Host) startPlugin(ctx context.Context, a *Agent, p *plugin) (*launcher.Plugin, error) {
	spec := p.spec
	if spec.Stdout, spec.Stderr = os.Stderr, os.Stderr; h.Site != nil {
		spec.Stdout = os.Stdout // in any other use, it carries MCP or results
	}
	return launcher.Launch(ctx, spec, h.Log.Named(p.spec.Name).With("agent", a.Name))
}

// configure hands the plugins their settings, and makes the chain.
func (h *Host) configure(ctx context.Context, a, before *Agent, dataDir string, dryRun bool) hcl.Diagnostics {
	diagnostics := inParallel(a.plugins, func(i int, p *plugin) (diagnostics hcl.Diagnostics) {
		if p.process == nil || p.binding == nil || p.binding.Configuration == nil {
			return nil
		}
		p.binding.Configuration.DataDir = dataDir
		p.binding.Configuration.Validate = p.binding.Configuration.Validate || dryRun
		if err := h.configureOne(ctx, a, p, before.plugin(p.spec.Name)); err != nil {
			return hcl.Diagnostics{a.Chain[i].Failed(err)}
		}
		for _, complaint := range p.configured.Diagnostics {
			diagnostics = append(diagnostics, p.binding.Locate(complaint))
		}
		return diagnostics
	})
	var stages []*chain.Stage
	for i, p := range a.plugins {
		if p.configured != nil {
			stages = append(stages, &chain.Stage{
				Name: p.spec.Name, Block: a.Chain[i], Binding: p.binding, Plugin: p.process, Subscriptions: p.configured.Subscriptions,
				Meter: a.Gateway.Meter.Plugin(p.spec.Name),
			})
		}
	}
	a.setup = &gateway.Setup{Chain: chain.New(stages, a.Gateway.Log), Callers: a.Callers}
	return diagnostics
}

// configureOne keeps a running plugin if nothing that it was given has changed.
// A process is configured once, so any change takes a new one.
func (h *Host) configureOne(ctx context.Context, a *Agent, p, old *plugin) (err error) {
	if old != nil && old.process == p.process {
		if old.timeout == p.timeout && proto.Equal(old.binding.Configuration, p.binding.Configuration) && old.watched.equal(stamp(old.configured.Watch)) {
			p.configured, p.watched = old.configured, old.watched
			return nil
		}
		p.watched = stamp(old.configured.Watch) // before it reads them, so that no change is missed
		if p.process, err = h.startPlugin(ctx, a, p); err != nil {
			return err
		}
	}
	if p.configured, err = p.process.Configure(ctx, p.binding.Configuration, p.timeout, a.Gateway.Services(p.spec.Name)); err != nil {
		return err
	}
	if old == nil || p.watched == nil || !slices.Equal(old.configured.Watch, p.configured.Watch) {
		p.watched = stamp(p.configured.Watch)
	}
	return nil
}

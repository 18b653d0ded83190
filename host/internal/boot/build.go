package boot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/host/internal/config"
)

// build makes the next generation, with all that it can take over from old. It
// goes on past mistakes, so that all are found at once.
func (h *Host) build(ctx context.Context, old *generation) (*generation, hcl.Diagnostics, error) {
	files, _ := config.Files(h.Options.Config.Path) // Load reports what is wrong
	read := stamp(files)
	c, diagnostics := config.Load(h.Options.Config)
	next := &generation{config: c, read: read, retired: make(chan struct{})}
	chosen, main, wrong := h.choose(c)
	if wrong != nil && !diagnostics.HasErrors() {
		diagnostics = append(diagnostics, wrong)
	}
	diagnostics = append(diagnostics, h.serve(next, old)...)
	for _, definition := range chosen {
		a := &Agent{Agent: definition, config: c}
		if next.agents = append(next.agents, a); definition == main {
			next.main = a
		}
		if !h.AllowUnset {
			diagnostics = append(diagnostics, definition.Unset()...)
		}
	}
	each := func(step func(a, before *Agent) hcl.Diagnostics) {
		found := inParallel(next.agents, func(_ int, a *Agent) hcl.Diagnostics { return step(a, old.agent(a.Name)) })
		diagnostics = append(diagnostics, found...)
	}

	each(func(a, before *Agent) hcl.Diagnostics { return h.launch(ctx, a, before) })
	// A wrong configuration leaves nothing behind, but its plugins still have their say.
	dryRun, dataDir := diagnostics.HasErrors(), ""
	if !dryRun {
		var err error
		if dataDir, err = h.openStore(ctx, c); err != nil {
			return next, nil, err
		}
	}
	each(func(a, before *Agent) hcl.Diagnostics {
		if before != nil {
			a.Gateway = before.Gateway
		} else {
			a.Gateway = h.newGateway(a.Name)
		}
		return h.configure(ctx, a, before, dataDir, dryRun)
	})
	each(func(a, before *Agent) hcl.Diagnostics { return h.addServers(a, before, next) })
	return next, diagnostics, nil
}

func inParallel[T any](items []T, do func(int, T) hcl.Diagnostics) hcl.Diagnostics {
	found := make([]hcl.Diagnostics, len(items))
	var group sync.WaitGroup
	for i, item := range items {
		group.Go(func() { found[i] = do(i, item) })
	}
	group.Wait()
	return slices.Concat(found...)
}

// choose returns the agents to start, and the main one of them if there is one.
func (h *Host) choose(c *config.Config) (chosen []*config.Agent, main *config.Agent, wrong *hcl.Diagnostic) {
	byName, offered, names := map[string]*config.Agent{}, map[string]bool{}, []string{}
	for _, a := range c.Agents {
		byName[a.Name], names = a, append(names, a.Name)
		for _, name := range subAgents(a) {
			offered[name] = true
		}
	}
	tops := slices.DeleteFunc(slices.Clone(c.Agents), func(a *config.Agent) bool { return offered[a.Name] })
	if main = byName[h.Options.Agent]; h.Options.Agent == "" && len(tops) == 1 {
		main = tops[0]
	}
	if h.Options.Agent == "" && h.All {
		return c.Agents, main, nil
	}
	if main == nil {
		wrong = &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Which agent?", Detail: "Choose one with -a: " + strings.Join(names, ", ") + "."}
		if h.Options.Agent != "" {
			wrong.Summary = fmt.Sprintf("No agent %q", h.Options.Agent)
		}
		return nil, nil, wrong
	}
	chosen = []*config.Agent{main}
	for i := 0; i < len(chosen); i++ {
		for _, name := range subAgents(chosen[i]) {
			if a := byName[name]; a != nil && !slices.Contains(chosen, a) {
				chosen = append(chosen, a)
			}
		}
	}
	return chosen, main, nil
}

func subAgents(a *config.Agent) (names []string) {
	for _, s := range a.Servers {
		if s.Kind == config.KindAgent {
			names = append(names, s.Name)
		}
	}
	return names
}

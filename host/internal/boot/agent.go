package boot

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/oauth"
	"github.com/belay-mcp/belay/host/internal/openapi"
	"github.com/belay-mcp/belay/host/internal/upstream"
)

// Agent is a running agent, as one loading of the configuration defined it. Its
// gateway, and so its clients, outlast a reload.
type Agent struct {
	*config.Agent
	Gateway *gateway.Gateway

	config  *config.Config
	plugins []*plugin
	setup   *gateway.Setup
}

// Config returns the configuration that the agent is from.
func (a *Agent) Config() *config.Config { return a.config }

// addServers gives the agent its servers. One that is reached in the same way as
// before keeps running.
func (h *Host) addServers(a, before *Agent, next *generation) (diagnostics hcl.Diagnostics) {
	for _, block := range a.Servers {
		s := &gateway.Server{Server: block}
		if old := before.server(block.Name); old != nil && block.Kind == config.KindMCP && reflect.DeepEqual(old.Connection, block.Connection) {
			s.Upstream = old.Upstream
		} else if local, err := h.local(block, next); err != nil {
			diagnostics = append(diagnostics, block.Failed(err))
			continue
		} else {
			s.Upstream = upstream.New(block.Name, block.Connection, local, a.Gateway.Log)
			s.Upstream.OAuth = h.OAuth(block)
		}
		a.setup.Servers = append(a.setup.Servers, s)
	}
	return diagnostics
}

// OAuth returns a new client for a server's oauth block. It is nil without one, and
// while the configuration is only being checked.
func (h *Host) OAuth(block *config.Server) *oauth.Client {
	if block.OAuth == nil || h.Store == nil {
		return nil
	}
	return oauth.New(block.Name, block.Connection, h.Store, upstream.NewHTTPClient().Transport)
}

// local returns a server that runs inside the host, and nil for any other.
func (h *Host) local(block *config.Server, next *generation) (upstream.Local, error) {
	switch sub := next.agent(block.Name); {
	case block.Kind == config.KindOpenAPI && block.Spec != "":
		api, err := openapi.Load(block.Connection, block.Allow, upstream.NewHTTPClient())
		if err != nil {
			return nil, err
		}
		for operation, why := range api.Skipped() {
			h.Log.Warn("an operation is left out", "server", block.Name, "operation", operation, "reason", why)
		}
		return api, nil
	case block.Kind == config.KindAgent && h.SubAgent == nil:
		return nil, errors.New("sub-agents cannot run here")
	case block.Kind == config.KindAgent && sub != nil:
		return h.SubAgent(h, sub)
	}
	return nil, nil
}

func (a *Agent) server(name string) *gateway.Server {
	if a != nil && a.setup != nil {
		if i := slices.IndexFunc(a.setup.Servers, func(s *gateway.Server) bool { return s.Name == name }); i >= 0 {
			return a.setup.Servers[i]
		}
	}
	return nil
}

// retire is a swap for an agent that has no successor. The function that it
// returns waits for the calls in flight, which are cancelled when life ends.
func (a *Agent) retire(life context.Context) (drain func()) {
	// As a sub-agent it may still be given work, by a call that began before.
	wait := a.Gateway.Swap(&gateway.Setup{Chain: a.setup.Chain, Servers: a.setup.Servers, Callers: a.setup.Callers})
	stop := context.AfterFunc(life, a.Gateway.Close)
	return func() {
		wait()
		stop()
	}
}

// stopAllBut stops what the agent has and kept, which may be nil, has not.
func (a *Agent) stopAllBut(kept *Agent) {
	if kept == nil && a.Gateway != nil {
		a.Gateway.Close()
	}
	var group sync.WaitGroup
	defer group.Wait()
	if a.setup != nil {
		for _, s := range a.setup.Servers {
			if same := kept.server(s.Name); same == nil || same.Upstream != s.Upstream {
				group.Go(s.Upstream.Close)
			}
		}
		ctx, cancel := context.WithTimeout(context.Background(), flushTime)
		defer cancel()
		a.setup.Chain.Flush(ctx)
	}
	for _, p := range a.plugins {
		if same := kept.plugin(p.spec.Name); p.process != nil && (same == nil || same.process != p.process) {
			group.Go(p.process.Stop)
		}
	}
}

package boot

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/host/internal/auth"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/front"
	"github.com/belay-mcp/belay/host/internal/gateway"
)

// Served returns what is served over HTTP, if the host has a site.
func (h *Host) Served() *front.Served { return h.current.Load().served }

// serve makes what the front needs of a generation, and reports why the site
// cannot be served with it. No other use of the host needs the auth block's secrets.
func (h *Host) serve(next, old *generation) hcl.Diagnostics {
	if h.Site == nil {
		return nil
	}
	block, before := next.config.Auth, auth.New(config.Auth{}, nil, h.Log)
	if old.served != nil {
		before = old.served.Auth
	}
	next.served = &front.Served{Auth: auth.New(block, before, h.Log), Replaced: make(chan struct{}), Agent: func(name string) *gateway.Gateway {
		a := next.main
		if name != "" {
			a = next.agent(name)
		}
		if a == nil {
			return nil
		}
		return a.Gateway
	}}
	next.served.Agents = func(yield func(*gateway.Gateway) bool) {
		for _, a := range next.agents {
			if !yield(a.Gateway) {
				return
			}
		}
	}
	// A configuration that could not be read has no agent, and says nothing of auth.
	if h.Site.Exposed && len(next.config.Agents) > 0 {
		return append(block.Unset(), block.CheckExposed(before.Auth)...)
	}
	return block.Unset()
}

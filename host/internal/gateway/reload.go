package gateway

import (
	"maps"
	"slices"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// reloaded carries a client's subscriptions over to a new setup, and tells the
// client of the lists that are no longer what it was given.
func (c *Client) reloaded(old, current *Setup) {
	c.mu.Lock()
	listeners := map[*Listener]map[string]*Server{}
	for l := range c.listeners {
		listeners[l] = maps.Clone(l.resources)
	}
	c.mu.Unlock()
	for l, resources := range listeners {
		for uri, server := range resources {
			if !current.has(server) || !current.server(server.Name).Resources {
				l.unsubscribe(uri)
				_, _ = c.Do(c.ctx, &Request{Method: wire.Subscribe, Params: `{"uri":` + rawjson.String(uri) + `}`, Listener: l})
			}
		}
	}

	tell := func(method string) { (*standing)(c).Notify(c.ctx, "", method, "") }
	for _, list := range []struct{ method, changed string }{{wire.ListPrompts, wire.PromptsChanged}, {wire.ListResources, wire.ResourcesChanged}} {
		if !slices.EqualFunc(old.listers(list.method), current.listers(list.method), func(a, b *Server) bool {
			return a.Upstream == b.Upstream && a.Prefix == b.Prefix
		}) {
			tell(list.changed)
		}
	}
	if before := c.own.told.Load(); before != nil && c.hears(wire.Message{Method: wire.ToolsChanged}) {
		f, err := c.open(&Request{})
		if err != nil {
			return
		}
		defer f.close()
		if after, err := f.listForCall(c.ctx, nil, patience{}); err != nil || !slices.Equal(*before, after.Tools) {
			tell(wire.ToolsChanged)
		}
	}
}

// listers returns the servers whose list of this kind is offered.
func (s *Setup) listers(method string) []*Server {
	return slices.DeleteFunc(slices.Clone(s.Servers), func(server *Server) bool { return !server.lists(method) })
}

package gateway

import (
	"context"
	"strings"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Tell takes a client's notification through the chain to the servers that it
// concerns. The front has already acted on a cancellation.
func (c *Client) Tell(ctx context.Context, method string, params rawjson.Value) {
	about, ok := strings.CutPrefix(method, "notifications/")
	if !ok { // plugins would take it for a request that was served
		_ = c.Refuse(ctx, wire.Message{Method: method, Params: params}, wire.Errorf(wire.InvalidParams, "a request needs an id"))
		return
	}
	f, err := c.open(&Request{})
	if err != nil {
		return
	}
	defer f.close()
	ctx, cancel := within(ctx, c.ctx)
	defer cancel()
	ex := f.exchange(method, nil, params)
	ex.Notification = true
	_, _ = f.relay(ctx, ex, func() (rawjson.Value, error) {
		switch method {
		case wire.Initialized, wire.Cancelled:
		case wire.Progress:
			c.mu.Lock()
			route, ok := c.progress[ex.Params.Get(wire.MetaProgress)]
			c.mu.Unlock()
			if ok {
				route.client.tell(ctx, route.server, method, ex.Params.With(wire.MetaProgress, route.token))
			}
		case wire.RootsChanged:
			for _, s := range f.setup.Servers {
				if s.Upstream.RelaysRoots() {
					c.tell(ctx, s, method, ex.Params)
				}
			}
		default:
			if s, err := f.extensionOwner(ctx, about); err == nil {
				c.tell(ctx, s, method, ex.Params)
			}
		}
		return "", nil
	})
}

func (c *Client) tell(ctx context.Context, s *Server, method string, params rawjson.Value) {
	if seat, err := c.seat(ctx, s); err == nil {
		seat.Notify(ctx, method, params)
	}
}

// A progressRoute leads a client's progress on a request to the server that asked.
type progressRoute struct {
	client *Client
	server *Server
	token  rawjson.Value
}

// routeProgress gives a server's request a progress token that no other has.
func (c *Client) routeProgress(seated *Client, s *Server, params rawjson.Value) (_ rawjson.Value, done func()) {
	token := params.Get("_meta", wire.MetaProgress)
	if token == "" || s == nil {
		return params, func() {}
	}
	ours := rawjson.String(NewID())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.progress == nil {
		c.progress = map[rawjson.Value]progressRoute{}
	}
	c.progress[ours] = progressRoute{seated, s, token}
	return wire.WithMeta(params, wire.MetaProgress, ours), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.progress, ours)
	}
}

func (c *Client) level() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.logLevel
}

// setLevel serves logging/setLevel. A server is told with the client's next
// request to it.
func (c *Client) setLevel(params rawjson.Value) error {
	level := params.Get("level").Text()
	if wire.Severity(level) < 0 {
		return wire.Errorf(wire.InvalidParams, "unknown log level %.40q", level)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.logLevel = level
	return nil
}

package upstream

import (
	"context"
	"errors"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// An ask is a server's request that waits for a client.
type ask struct {
	origin string
	cancel context.CancelCauseFunc
}

var errWithdrawn = errors.New("the request that it was for has been cancelled")

// withdraw ends an origin's questions, with c.mu held, unless it has an open
// request that they may be for.
func (c *conn) withdraw(origin string) {
	if origin == "" || len(c.asks) == 0 {
		return
	}
	for _, p := range c.open {
		if p.Origin == origin {
			return
		}
	}
	for _, a := range c.asks {
		if a.origin == origin {
			a.cancel(errWithdrawn)
		}
	}
}

func (c *conn) asking(origin string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range c.asks {
		if origin != "" && a.origin == origin {
			return true
		}
	}
	return false
}

// answer answers a server's request, without holding up what follows it.
func (c *conn) answer(m wire.Message, via *pending) {
	var peer Peer
	p, owner, origin := c.cause(via), c.link.owner(), ""
	if m.Method == wire.Ping {
		p = nil // it says that the server lives, and not that any call is getting on
	}
	// Roots belong to the connection, and are often asked for beside a call. A
	// modern client, though, can be asked only within one.
	if p != nil && (via != nil || owner == nil || owner.Modern || m.Method != wire.ListRoots) {
		peer, origin = p.Peer, p.Origin
	} else if owner != nil {
		peer = owner.Peer
	}
	ctx, cancel := context.WithCancelCause(c.ctx)
	c.mu.Lock()
	_, repeated := c.asks[m.ID]
	if repeated || len(c.asks) >= limit.Asks {
		c.mu.Unlock()
		cancel(nil)
		c.fail(errors.New("it repeated the id of an open request, or is past the limit of its own open requests"))
		return
	}
	c.asks[m.ID] = ask{origin, cancel}
	c.mu.Unlock()

	go func() {
		defer cancel(nil)
		ctx, stop := context.WithTimeout(ctx, limit.Input)
		defer stop()
		if p != nil {
			c.pass(p, false) // it must not overtake what the server said before it
		}
		result, err := c.consult(ctx, peer, m)
		if p != nil {
			c.wind(p)
		}
		c.mu.Lock()
		delete(c.asks, m.ID)
		c.mu.Unlock()
		if !errors.Is(context.Cause(ctx), context.Canceled) && c.ctx.Err() == nil {
			c.tell(wire.Response(m.ID, result, err))
		}
	}()
}

func (c *conn) consult(ctx context.Context, peer Peer, m wire.Message) (rawjson.Value, error) {
	s := c.link.server
	switch {
	case m.Method == wire.Ping:
		return rawjson.EmptyObject, nil
	case m.Method == wire.ListRoots && !s.RelaysRoots():
		return s.Roots()
	case peer == nil:
		return "", wire.Errorf(wire.InvalidRequest, "%s is refused: Belay cannot tell which client it is for", m.Method)
	}
	return peer.Ask(ctx, s.name, m.Method, m.Params)
}

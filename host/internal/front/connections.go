package front

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var errUnknownConnection = wire.Errorf(wire.InvalidRequest, "unknown %s: send initialize again", wire.HeaderSession)

// open begins a connection of the older era.
func (h *Handler) open(ctx context.Context, out *reply, c *connection, m wire.Message) {
	c.id = gateway.NewID()
	response := c.initialize(ctx, m, true)
	if response.Error == "" {
		h.issue(ctx, c)
		h.mu.Lock()
		h.keep(c)
		h.mu.Unlock()
		out.w.Header().Set(wire.HeaderSession, c.ticket)
	} else if c.client != nil {
		c.client.Close()
	}
	out.finish(http.StatusOK, response)
}

// keep is called with h.mu held.
func (h *Handler) keep(c *connection) {
	h.connections[c.ticket], c.superseded = c, make(chan struct{})
	context.AfterFunc(c.client.Context(), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.connections[c.ticket] == c {
			delete(h.connections, c.ticket)
		}
	})
}

// end serves DELETE.
func (h *Handler) end(c *connection) {
	h.mu.Lock()
	current := h.connections[c.ticket]
	delete(h.connections, c.ticket)
	h.deleted.add(c)
	h.mu.Unlock()
	if current != nil {
		current.client.Close()
	}
}

// find returns the connection that a request names, which must be released. If
// that is not of the same agent and caller as the request's own, it refuses.
func (h *Handler) find(out *reply, r *http.Request, own *connection, id rawjson.Value) *connection {
	if version := r.Header.Get(wire.HeaderVersion); version != "" && !slices.Contains(wire.Legacy, version) {
		out.refuse(http.StatusBadRequest, id, wire.Errorf(wire.InvalidRequest, "this connection does not speak MCP %.40q", version))
		return nil
	}
	c, err := h.take(r.Context(), r.Header.Get(wire.HeaderSession), own)
	if err == errUnknownConnection { //nolint:errorlint // take does not wrap it
		out.refuse(http.StatusNotFound, id, err)
	} else if err != nil {
		out.refuse(http.StatusServiceUnavailable, id, err)
	} else if c == own && r.Method != http.MethodDelete {
		c.renew(r.Context())
	}
	return c
}

// renew renews what a new connection has inherited. The request that made it may
// be to unsubscribe, so it waits for that, but not for a slow server.
func (c *connection) renew(ctx context.Context) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.listener.Renew(context.WithoutCancel(ctx))
	}()
	select {
	case <-done:
	case <-time.After(limit.Straggler):
	}
}

// take returns the connection of a ticket. It makes own that connection if it
// began on another replica, or if the caller's claims have changed: all that a
// gateway's client keeps was made for one set of claims.
func (h *Handler) take(ctx context.Context, text string, own *connection) (*connection, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.connections[text]
	if before != nil && before.gateway == own.gateway && before.caller == own.caller {
		before.users++
		return before, nil
	}
	t, ok := h.redeem(ctx, text, own)
	if !ok || (before == nil && !h.deleted.usable(t)) {
		return nil, errUnknownConnection
	}
	own.id, own.ticket, own.made = t.ID, text, t.Made
	if before != nil {
		// Its calls in flight can still be cancelled, and their questions answered.
		own.traffic, t.Capabilities = before.traffic, before.client.Capabilities
	}
	if err := own.connect(t.Capabilities, true); err != nil {
		return nil, err
	}
	if h.keep(own); before != nil {
		own.listener.Inherit(before.listener)
		close(before.superseded)
		h.closeUnused(before)
	}
	own.users++
	return own, nil
}

func (h *Handler) release(c *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	c.users--
	h.closeUnused(c)
}

// closeUnused closes a superseded connection once its last request has ended.
func (h *Handler) closeUnused(c *connection) {
	if c.users == 0 && h.connections[c.ticket] != c {
		go c.client.Close()
	}
}

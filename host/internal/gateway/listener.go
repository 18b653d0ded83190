package gateway

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Listener collects what is sent to a client outside its requests: for an older
// client's whole connection, or for one subscriptions/listen.
type Listener struct {
	client *Client
	id     uint64
	// methods are the notifications that it wants; nil for all.
	methods []string
	box     wire.Mailbox[wire.Message]

	// Guarded by client.mu.
	resources map[string]*Server
	// unread holds the list changes in box, which need not be said twice.
	unread map[string]bool
}

var lastListener atomic.Uint64

// Listen returns a listener for the given notifications, or with nil for all. It
// hears of a resource once a subscription names it as its Listener.
func (c *Client) Listen(methods []string) *Listener {
	l := &Listener{client: c, id: lastListener.Add(1), methods: methods, resources: map[string]*Server{}, unread: map[string]bool{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners[l] = struct{}{}
	return l
}

// Close ends the listener's subscriptions.
func (l *Listener) Close() {
	c := l.client
	c.mu.Lock()
	delete(c.listeners, l)
	uris := slices.Collect(maps.Keys(l.resources))
	c.mu.Unlock()
	for _, uri := range uris {
		l.unsubscribe(uri)
	}
}

// Put adds a message of the front's own.
func (l *Listener) Put(m wire.Message) { l.box.Put(m) }

// Pump writes the listener's messages until ctx ends, the client is closed, or a
// write fails. The client is not idle meanwhile.
func (l *Listener) Pump(ctx context.Context, write func(wire.Message) error) error {
	c := l.client
	c.gateway.hold(c, 1)
	defer c.gateway.hold(c, -1)
	for {
		select {
		case <-l.box.Ready():
		case <-ctx.Done():
			return nil
		case <-c.ctx.Done():
			return nil
		}
		c.mu.Lock()
		clear(l.unread)
		messages, lost := l.box.Take()
		c.mu.Unlock()
		for _, m := range messages {
			if err := write(m); err != nil {
				return err
			}
		}
		if lost != nil {
			return lost
		}
	}
}

func (g *Gateway) hold(c *Client, n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.busy, c.used = c.busy+n, true
}

// wants is called with client.mu held.
func (l *Listener) wants(m wire.Message) bool {
	if m.Method != wire.Updated {
		return !l.unread[m.Method] && (l.methods == nil || slices.Contains(l.methods, m.Method))
	}
	uri := m.Params.Get("uri").Text()
	for watched := range l.resources {
		if upstream.Covers(watched, uri) {
			return true
		}
	}
	return false
}

// hears reports whether any of the client's listeners wants m.
func (c *Client) hears(m wire.Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for l := range c.listeners {
		if l.wants(m) {
			return true
		}
	}
	return false
}

// listening is the peer for what goes to a client outside its requests.
type listening struct{ client *Client }

func (p listening) Notify(_ context.Context, method string, params rawjson.Value) {
	c, m := p.client, wire.Message{Method: method, Params: params}
	c.mu.Lock()
	defer c.mu.Unlock()
	for l := range c.listeners {
		if l.wants(m) {
			l.box.Put(m)
			if slices.ContainsFunc(wire.Features, func(f wire.Feature) bool { return f.Changed == method }) {
				l.unread[method] = true
			}
		}
	}
}

func (p listening) Ask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	return p.client.Ask(ctx, method, params)
}

// subscribe serves resources/subscribe and resources/unsubscribe.
func (f *frame) subscribe(ctx context.Context, method string, params rawjson.Value, l *Listener) (rawjson.Value, error) {
	if l == nil {
		return "", wire.Errorf(wire.MethodNotFound, "%s needs a connection that can be notified", method)
	}
	uri := params.Get("uri").Clone().Text()
	if method == wire.Unsubscribe {
		return f.local(ctx, method, params, func(rawjson.Value) error {
			l.unsubscribe(uri)
			return nil
		})
	}
	server, _, err := f.route(ctx, method, params)
	if err != nil {
		return "", err
	}
	ex := f.exchange(method, server, params)
	return f.relay(ctx, ex, func() (rawjson.Value, error) {
		return rawjson.EmptyObject, l.subscribe(ctx, server, uri, ex.Params.With("uri", rawjson.String(uri)))
	})
}

func (l *Listener) subscribe(ctx context.Context, server *Server, uri string, params rawjson.Value) error {
	c := l.client
	c.mu.Lock()
	full := len(l.resources) >= limit.Subscriptions && l.resources[uri] == nil
	if !full {
		l.resources[uri] = server // first, since an update may come before the result
	}
	c.mu.Unlock()
	if full {
		return wire.Errorf(wire.InternalError, "the client is at its limit of %d subscriptions", limit.Subscriptions)
	}
	seat, err := c.seat(ctx, server)
	if err == nil {
		err = seat.Subscribe(ctx, l.id, params)
	}
	if err != nil {
		l.unsubscribe(uri)
	}
	return err
}

func (l *Listener) unsubscribe(uri string) {
	c := l.client
	c.mu.Lock()
	var seat *upstream.Seat
	if server := l.resources[uri]; server != nil {
		seat = c.seats[server.Upstream]
	}
	delete(l.resources, uri)
	c.mu.Unlock()
	if seat != nil {
		seat.Unsubscribe(l.id, uri)
	}
}

// Inherit gives a new client's listener what was asked of the client that it
// replaces: the log level, and subscriptions, which hold once they are renewed.
func (l *Listener) Inherit(from *Listener) {
	from.client.mu.Lock()
	level, resources := from.client.logLevel, maps.Clone(from.resources)
	from.client.mu.Unlock()
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.client.logLevel, l.resources = level, resources
}

// Renew makes the inherited subscriptions again, through the chain, since the new
// caller may be denied them. Each is announced as updated: a change may have been
// missed meanwhile.
func (l *Listener) Renew(ctx context.Context) {
	c := l.client
	c.mu.Lock()
	resources := maps.Clone(l.resources)
	c.mu.Unlock()
	for uri, server := range resources {
		c.mu.Lock()
		wanted := l.resources[uri] != nil
		c.mu.Unlock()
		if !wanted {
			continue
		}
		params := `{"uri":` + rawjson.String(uri) + `}`
		switch _, err := c.Do(ctx, &Request{Method: wire.Subscribe, Params: params, Listener: l}); {
		case c.ctx.Err() != nil:
			return
		case err != nil:
			l.unsubscribe(uri)
			c.gateway.Log.Warn("a subscription was lost when its caller's claims changed", "server", server.Name, "error", err)
		default:
			(*standing)(c).Notify(ctx, server.Name, wire.Updated, params)
		}
	}
}

package gateway

import (
	"context"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// caused takes what a server sends on account of one request, and passes it up
// the chain to the client that made it.
type caused Nest

func (n *caused) exchange(server, method string, params rawjson.Value) *chain.Exchange {
	return &chain.Exchange{Frame: n.info, Host: n.frame, Method: method, FromServer: true, Server: server, Params: params}
}

// misdirected reports whether a method is none for a server to send. Plugins would
// take it for a client's request, or for a finding.
func misdirected(method string) bool {
	return method == wire.Initialize || wire.In(method, "tools", "prompts", "resources", "completion", "logging", "belay")
}

// Notify implements [upstream.Peer].
func (n *caused) Notify(ctx context.Context, server, method string, params rawjson.Value) {
	f := n.frame
	if f.peer == nil || misdirected(method) || (method == wire.Log && !f.wantsLog(params)) || (method == wire.Progress && f.info.Depth > 0) {
		return
	}
	ex := n.exchange(server, method, params)
	ex.Notification = true
	_, _ = f.relay(ctx, ex, func() (rawjson.Value, error) {
		f.peer.Notify(ctx, method, ex.Params)
		return "", nil
	})
}

// wantsLog applies the client's level. With none set, an older client gets what
// the server chooses, and a modern one nothing.
func (r *root) wantsLog(params rawjson.Value) bool {
	if r.logLevel == "" {
		return !r.outer.Modern
	}
	return wire.Severity(params.Get("level").Text()) >= wire.Severity(r.logLevel)
}

// Ask implements [upstream.Peer].
func (n *caused) Ask(ctx context.Context, server, method string, params rawjson.Value) (rawjson.Value, error) {
	if misdirected(method) {
		return "", wire.Errorf(wire.MethodNotFound, "a client does not serve %.100q", method)
	}
	f := n.frame
	ex := n.exchange(server, method, wire.WithMeta(params, ApprovalMeta, ""))
	return f.relay(ctx, ex, func() (rawjson.Value, error) {
		capability, known := wire.Asks[method]
		if f.peer == nil || (known && !f.outer.Capabilities.Get(capability).Exists()) {
			return "", wire.Errorf(wire.MethodNotFound, "server %q asked for %s, which this client does not offer", server, method)
		}
		params, done := f.outer.routeProgress(f.client, f.setup.server(server), ex.Params)
		defer done()
		return f.peer.Ask(context.WithValue(ctx, askerKey{}, server), method, params)
	})
}

type askerKey struct{}

// Asker returns the server on whose behalf [Peer.Ask] was given ctx.
func Asker(ctx context.Context) string {
	server, _ := ctx.Value(askerKey{}).(string)
	return server
}

// standing takes what a server sends to a client outside any request.
type standing Client

// A notice is a notification that waits for the chain.
type notice struct {
	server string
	wire.Message
}

// Notify implements [upstream.Peer].
func (s *standing) Notify(_ context.Context, server, method string, params rawjson.Value) {
	s.notices.Put(notice{server, wire.Message{Method: method, Params: params}})
}

// Ask implements [upstream.Peer].
func (s *standing) Ask(ctx context.Context, server, method string, params rawjson.Value) (rawjson.Value, error) {
	c := (*Client)(s)
	if c.Ask == nil {
		return "", wire.Errorf(wire.InvalidRequest, "this client takes %s only during one of its requests", method)
	}
	f, err := c.open(&Request{Peer: listening{c}})
	if err != nil {
		return "", err
	}
	defer f.close()
	ctx, cancel := within(ctx, c.ctx)
	defer cancel()
	return (&caused{frame: f, info: f.info, ctx: ctx}).Ask(ctx, server, method, params)
}

// passNotices takes the client's notices through the chain, in order.
func (c *Client) passNotices() {
	for {
		select {
		case <-c.notices.Ready():
		case <-c.ctx.Done():
			return
		}
		notices, err := c.notices.Take()
		if err != nil {
			c.gateway.Log.Warn("notifications were lost", "error", err)
		}
		for _, n := range notices {
			c.passNotice(n)
		}
	}
}

func (c *Client) passNotice(n notice) {
	if !c.hears(n.Message) {
		return
	}
	f, err := c.open(&Request{Peer: listening{c}})
	if err != nil {
		return
	}
	defer f.close()
	s := f.setup.server(n.server)
	if s != nil && ((n.Method == wire.PromptsChanged && !s.Prompts) || ((n.Method == wire.ResourcesChanged || n.Method == wire.Updated) && !s.Resources)) {
		return
	}
	if params, ok := f.checkTaskNotice(c.ctx, n); ok {
		(&caused{frame: f, info: f.info, ctx: c.ctx}).Notify(c.ctx, n.server, n.Method, params)
	}
}

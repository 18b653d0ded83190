package gateway

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Local is the caller when there is no auth.
var Local = config.Caller{Subject: config.LocalSubject}

// ErrCaller is for one who is not among an agent's callers.
var ErrCaller = wire.Errorf(wire.InvalidRequest, "this caller may not use this agent")

// A Peer takes what is sent to a client.
type Peer interface {
	Notify(ctx context.Context, method string, params rawjson.Value)
	Ask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error)
}

// ClientOptions describe a client.
type ClientOptions struct {
	// Origin is sdk.OriginRun or sdk.OriginConnection, with the id of that. Both
	// are empty for stateless clients, whose origin is each call itself.
	Origin, OriginID string
	Caller           config.Caller
	Capabilities     rawjson.Value
	// Modern clients are asked for input by a result, and come back with it.
	Modern bool
	// Ask, if set, puts to the client what a server asks outside any request.
	Ask func(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error)
	// Patient makes a list wait for every server, however slow.
	Patient bool
	// Expires closes the client when it is idle.
	Expires bool
	// Parent makes the client a sub-agent's run inside that call.
	Parent *Nest
	// Trace, if set, is told of each call, at any depth, when it has ended.
	Trace func(Trace)
}

// Client is one audience of an agent, with its own catalog and its seats at the
// servers. Stateless clients that look alike are one Client.
type Client struct {
	ClientOptions
	gateway *Gateway
	key     sharedKey
	ctx     context.Context
	cancel  context.CancelFunc
	notices wire.Mailbox[notice]

	// own is the client's catalog, and nested that of its nested callers.
	own, nested audience

	// Guarded by gateway.mu.
	busy int
	used bool
	idle time.Duration

	mu        sync.Mutex
	seats     map[*upstream.Server]*upstream.Seat
	logLevel  string
	listeners map[*Listener]struct{}
	progress  map[rawjson.Value]progressRoute
}

type sharedKey struct {
	connection, subject  string
	claims, capabilities rawjson.Value
}

// Connect returns a new client, which the caller must close.
func (g *Gateway) Connect(options ClientOptions) (*Client, error) {
	return g.connect(options, sharedKey{})
}

// Stateless returns the client for a request of 2026-07-28. On stdio the
// connection has an id, and on HTTP it has none.
func (g *Gateway) Stateless(options ClientOptions) (*Client, error) {
	options.Modern, options.Expires = true, options.OriginID == ""
	return g.connect(options, sharedKey{options.OriginID, options.Caller.Subject, options.Caller.Claims, options.Capabilities})
}

func (g *Gateway) connect(options ClientOptions, key sharedKey) (*Client, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.shared[key]; c != nil {
		c.used, c.idle = true, 0
		return c, nil
	}
	if len(g.clients) >= limit.Clients && !g.evict() {
		return nil, wire.Errorf(wire.InternalError, "the agent is at its limit of %d clients", limit.Clients)
	}
	if !options.Capabilities.IsObject() {
		options.Capabilities = rawjson.EmptyObject
	}
	// Copies, so that the client does not keep the whole message that they are part of.
	key.capabilities, options.Capabilities = key.capabilities.Clone(), options.Capabilities.Canonical()
	c := &Client{
		ClientOptions: options, gateway: g, key: key,
		own: newAudience(), nested: newAudience(),
		seats: map[*upstream.Server]*upstream.Seat{}, listeners: map[*Listener]struct{}{},
	}
	c.ctx, c.cancel = context.WithCancel(g.ctx)
	if g.clients[c] = struct{}{}; key != (sharedKey{}) {
		g.shared[key] = c
	}
	go c.passNotices()
	return c, nil
}

// evict closes the client that has been idle for longest. Many never say goodbye.
func (g *Gateway) evict() bool {
	var oldest *Client
	for c := range g.clients {
		if c.Expires && c.busy == 0 && (oldest == nil || c.idle > oldest.idle || (oldest.used && !c.used)) {
			oldest = c
		}
	}
	if oldest != nil {
		g.forget(oldest)
		go oldest.Close()
	}
	return oldest != nil
}

func (g *Gateway) forget(c *Client) {
	if delete(g.clients, c); g.shared[c.key] == c {
		delete(g.shared, c.key)
	}
}

func (g *Gateway) allClients() []*Client {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.clients))
}

// Context ends when the client is closed.
func (c *Client) Context() context.Context { return c.ctx }

// Close cancels the client's requests, and gives up its seats.
func (c *Client) Close() {
	c.gateway.mu.Lock()
	c.gateway.forget(c)
	c.gateway.mu.Unlock()
	c.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, seat := range c.seats {
		seat.Leave()
	}
	clear(c.seats)
}

// Warm starts the servers, side by side, before the first request needs them.
func (c *Client) Warm() {
	for _, s := range c.gateway.Setup().Servers {
		_, _ = c.seat(c.ctx, s) // the first request gets the same error
	}
}

func (c *Client) seat(ctx context.Context, s *Server) (*upstream.Seat, error) {
	if err := s.Upstream.OAuth.Admit(ctx, c.Caller); err != nil {
		return nil, s.denied(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if seat := c.seats[s.Upstream]; seat != nil && !seat.Lost() {
		return seat, nil
	}
	if err := c.ctx.Err(); err != nil {
		return nil, err
	}
	headers, err := s.HeadersFor(c.Caller)
	if err != nil {
		return nil, s.denied(err)
	}
	seat, err := s.Upstream.Join(upstream.Client{
		Connection: c.OriginID, Caller: c.Caller, Headers: headers, Capabilities: c.Capabilities, Modern: c.Modern, Peer: (*standing)(c),
	})
	if err == nil {
		c.seats[s.Upstream] = seat
	}
	return seat, err
}

func (s *Server) denied(why error) error {
	return wire.Errorf(wire.InvalidParams, "server %q is denied to this caller: %v", s.Name, why)
}

// leaveAllBut gives up the seats at those of old's servers that current lacks.
func (c *Client) leaveAllBut(current, old *Setup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range old.Servers {
		if seat := c.seats[s.Upstream]; seat != nil && !current.has(s) {
			seat.Leave()
			delete(c.seats, s.Upstream)
		}
	}
}

func (s *Setup) has(server *Server) bool {
	same := s.server(server.Name)
	return same != nil && same.Upstream == server.Upstream
}

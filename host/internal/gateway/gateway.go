// Package gateway is one agent: its catalogs, the routing of each request to its
// server, and the frames and approvals of calls.
//
// A front or a model loop connects a [Client] and calls [Client.Do].
package gateway

import (
	"context"
	"crypto/cipher"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/cores"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Options are what a gateway keeps through reloads.
type Options struct {
	Agent string
	Store *state.Store
	Log   hclog.Logger
	// OnFinding, if set, is given each new finding in place of the log.
	OnFinding func(*protocol.Finding)
	// Callback opens the way back for a reentrant server. It returns the value of
	// _meta["belay/frame"], which works until the nest's call ends.
	Callback func(*Nest) (rawjson.Value, error)
}

// Gateway is one agent.
type Gateway struct {
	Options
	Meter telemetry.Meter

	names    atomic.Pointer[owners]
	findings findings
	tasks    tasks
	sealer   atomic.Pointer[cipher.AEAD]

	ctx  context.Context
	stop context.CancelFunc

	mu      sync.Mutex
	setup   *Setup
	calls   int
	closed  bool
	clients map[*Client]struct{}
	shared  map[sharedKey]*Client
	parked  map[string]*parking
}

// Setup is an agent's chain and servers. A call keeps the setup that it began
// with, so it is checked wholly by one chain.
type Setup struct {
	Chain   *chain.Chain
	Servers []*Server
	Callers config.Callers

	calls sync.WaitGroup
}

// Server is a server with its block.
type Server struct {
	*config.Server
	Upstream *upstream.Server

	sifted atomic.Pointer[sifted]
}

// bounded reports whether the server has an allow list, and so no side doors.
func (s *Server) bounded() bool { return s.Allow != nil }

// lists reports whether the agent is offered one of the server's lists.
func (s *Server) lists(method string) bool {
	switch wire.Lists[method].Capability {
	case "prompts":
		return s.Prompts
	case "resources":
		return s.Resources
	}
	return true
}

func (s *Setup) server(name string) *Server {
	if i := slices.IndexFunc(s.Servers, func(server *Server) bool { return server.Name == name }); i >= 0 {
		return s.Servers[i]
	}
	return nil
}

// New returns a gateway, which takes requests once [Gateway.Swap] has given it a
// setup.
func New(options Options) *Gateway {
	g := &Gateway{Options: options, clients: map[*Client]struct{}{}, shared: map[sharedKey]*Client{}, parked: map[string]*parking{}}
	g.Log = g.Log.With("agent", g.Agent)
	g.ctx, g.stop = context.WithCancel(context.Background())
	go g.sweep()
	return g
}

// Setup returns the current setup.
func (g *Gateway) Setup() *Setup {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.setup
}

// Swap sends new requests through setup. The function that it returns waits for
// those that began with the setup before.
func (g *Gateway) Swap(setup *Setup) (drain func()) {
	g.mu.Lock()
	old := g.setup
	g.setup = setup
	g.mu.Unlock()
	if old == nil {
		return func() {}
	}
	for _, c := range g.allClients() {
		go c.reloaded(old, setup)
	}
	return func() {
		old.calls.Wait()
		for _, c := range g.allClients() {
			c.leaveAllBut(g.Setup(), old)
		}
	}
}

// enter admits a request, which must then leave.
func (g *Gateway) enter(c *Client) (*Setup, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.closed || g.setup == nil:
		return nil, wire.Errorf(wire.InternalError, "Belay is shutting down")
	case g.calls >= limit.Calls:
		return nil, wire.Errorf(wire.InternalError, "the agent is at its limit of %d requests in flight", limit.Calls)
	}
	cores.Enter()
	g.calls++
	c.busy++
	g.setup.calls.Add(1)
	return g.setup, nil
}

func (g *Gateway) leave(c *Client, setup *Setup) {
	g.mu.Lock()
	defer g.mu.Unlock()
	cores.Leave()
	g.calls--
	c.busy--
	c.used, c.idle = true, 0
	setup.calls.Done()
}

// Close cancels the requests in flight, waits for them, and closes every client.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed = true
	setup := g.setup
	g.mu.Unlock()
	g.stop()
	if setup != nil {
		setup.calls.Wait()
	}
	for _, c := range g.allClients() {
		c.Close()
	}
}

// sweep closes the clients that have been idle for too long.
func (g *Gateway) sweep() {
	const every = time.Minute
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			g.closeIdle(every)
			g.tasks.sweep()
		case <-g.ctx.Done():
			return
		}
	}
}

func (g *Gateway) closeIdle(elapsed time.Duration) {
	for _, c := range g.allClients() {
		g.mu.Lock()
		if c.idle += elapsed; c.used || c.busy > 0 {
			c.idle, c.used = 0, false
		}
		expired := c.Expires && c.idle >= limit.ClientIdle
		g.mu.Unlock()
		if expired {
			c.Close()
		}
	}
}

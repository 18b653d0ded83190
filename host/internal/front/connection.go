// Package front serves agents to MCP clients of both eras, over stdio and HTTP.
// It turns a client's bytes into the gateway's requests, and keeps all that is
// particular to an era or a transport to itself.
package front

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A sender writes one message to a client.
type sender func(wire.Message) error

// A connection is a client on stdio, or one that has sent initialize over HTTP.
// A stateless HTTP request has one of its own, with no id.
type connection struct {
	gateway *gateway.Gateway
	id      string
	caller  config.Caller
	// ending is cancelled when the client can send no more, or Belay is stopping.
	ending context.Context

	// client and listener are set by initialize.
	client   *gateway.Client
	listener *gateway.Listener
	// listens counts the open subscriptions/listen requests.
	listens atomic.Int32

	overHTTP bool
	// ticket is its Mcp-Session-Id, and made is when that was issued.
	ticket string
	made   int64
	// superseded is closed when the ticket has come with other claims, and users,
	// which Handler.mu guards, counts the requests that are still being served.
	superseded chan struct{}
	users      int

	*traffic
}

// traffic is the requests that are open on a connection, in each direction.
type traffic struct {
	mu   sync.Mutex
	open map[rawjson.Value]context.CancelCauseFunc
	asks map[rawjson.Value]chan wire.Message
}

var errCancelled = errors.New("the client cancelled it")

// accept takes a message in its turn, and returns the rest of the work, which
// may run beside other messages' and gives the response, if one is due.
func (c *connection) accept(ctx context.Context, m wire.Message, out sender, header http.Header) func() (wire.Message, bool) {
	client := c.client
	if !m.IsRequest() {
		c.settle(m)
		return func() (wire.Message, bool) {
			if client != nil && m.Method != "" {
				client.Tell(ctx, m.Method, m.Params)
			}
			return wire.Message{}, false
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	fresh := c.id == "" || put(c, &c.open, m.ID, cancel)
	return func() (wire.Message, bool) {
		defer cancel(nil)
		if !fresh {
			return wire.Response(m.ID, "", wire.Errorf(wire.InvalidRequest, "a request with this id is still open")), true
		}
		defer remove(c, &c.open, m.ID)
		result, err := c.serve(ctx, cancel, client, m, out, header)
		return wire.Response(m.ID, result, err), !errors.Is(context.Cause(ctx), errCancelled)
	}
}

func put[T any](c *connection, table *map[rawjson.Value]T, id rawjson.Value, value T) (fresh bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, taken := (*table)[id]; taken {
		return false
	}
	if *table == nil {
		*table = map[rawjson.Value]T{}
	}
	(*table)[id] = value
	return true
}

func remove[T any](c *connection, table *map[rawjson.Value]T, id rawjson.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(*table, id)
}

// settle acts on a cancellation, or on the response to a server's request.
func (c *connection) settle(m wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cancel := c.open[m.Params.Get("requestId")]; m.Method == wire.Cancelled && cancel != nil {
		cancel(errCancelled)
	}
	if waiting := c.asks[m.ID]; m.Method == "" && waiting != nil {
		delete(c.asks, m.ID)
		waiting <- m
	}
}

// reject returns the response to a message that could not be read.
func (c *connection) reject(ctx context.Context, m wire.Message, err error) wire.Message {
	if m.Method == "" && m.ID != "" && (m.Result != "" || m.Error != "") {
		c.settle(wire.Response(m.ID, "", err)) // the server must not wait for ever
		return wire.Response("", "", err)
	}
	client := c.client
	if client == nil {
		client, _ = c.gateway.Stateless(c.options(rawjson.EmptyObject))
	}
	if client != nil {
		_ = client.Refuse(ctx, m, err)
	}
	return wire.Response(m.ID, "", err)
}

func (c *connection) options(capabilities rawjson.Value) gateway.ClientOptions {
	options := gateway.ClientOptions{OriginID: c.id, Caller: c.caller, Capabilities: capabilities}
	if c.id != "" {
		options.Origin = sdk.OriginConnection
	}
	return options
}

func (c *connection) serve(ctx context.Context, cancel context.CancelCauseFunc, client *gateway.Client, m wire.Message, out sender, header http.Header) (rawjson.Value, error) {
	ctx = telemetry.FromHeader(ctx, header)
	params, meta := splitMeta(m.Params)
	r := &gateway.Request{Method: m.Method, Params: params, Peer: peer{c, out}, Cancel: cancel}
	switch {
	case c.id == "" || meta.modern() || m.Method == wire.Discover:
		r.Header = header
		return c.serveModern(ctx, m, r, meta, out)
	case m.Method == wire.Initialize:
		return "", wire.Errorf(wire.InvalidRequest, "the connection is already initialized")
	case client == nil && m.Method == wire.Ping:
		return rawjson.EmptyObject, nil
	case client == nil:
		return "", wire.Errorf(wire.InvalidParams, "send initialize first, or the _meta of MCP %s with each request", wire.Modern)
	case m.Method == wire.Listen:
		return "", wire.Errorf(wire.MethodNotFound, "%s needs MCP %s", m.Method, wire.Modern)
	}
	r.Listener = c.listener
	return client.Do(ctx, r)
}

// opens reports whether m begins a connection of the older era.
func opens(m wire.Message) bool {
	if m.Method != wire.Initialize || m.ID == "" {
		return false
	}
	_, meta := splitMeta(m.Params)
	return !meta.modern()
}

// initialize makes the connection's client. No other message is accepted meanwhile.
func (c *connection) initialize(ctx context.Context, m wire.Message, expires bool) wire.Message {
	if err := c.connect(m.Params.Get("capabilities"), expires); err != nil {
		return wire.Response(m.ID, "", err)
	}
	greeting, err := c.client.Do(ctx, &gateway.Request{Method: wire.Initialize})
	return wire.Response(m.ID, welcome(greeting, m.Params), err)
}

func (c *connection) connect(capabilities rawjson.Value, expires bool) (err error) {
	options, ready := c.options(capabilities), make(chan struct{})
	defer close(ready)
	options.Expires = expires
	options.Ask = func(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
		<-ready
		return peer{c, c.queue}.Ask(ctx, method, params)
	}
	if c.client, err = c.gateway.Connect(options); err == nil {
		c.listener = c.client.Listen(nil)
	}
	return err
}

// queue sends a message outside any request.
func (c *connection) queue(m wire.Message) error {
	c.listener.Put(m)
	return nil
}

// welcome returns the result of initialize.
func welcome(greeting, params rawjson.Value) rawjson.Value {
	version := params.Get("protocolVersion").Text()
	if !slices.Contains(wire.Legacy, version) {
		version = wire.Legacy[0]
	}
	return greeting.With("protocolVersion", rawjson.String(version)).With("serverInfo", wire.Identity)
}

// A peer writes to the client on the stream of one of its requests.
type peer struct {
	connection *connection
	out        sender
}

func (p peer) Notify(_ context.Context, method string, params rawjson.Value) {
	_ = p.out(wire.Message{Method: method, Params: params}) // a client that has gone misses it
}

func (p peer) Ask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	c := p.connection
	if c.client == nil {
		return "", wire.Errorf(wire.MethodNotFound, "this client takes no requests")
	}
	id, response := newAskID(), make(chan wire.Message, 1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	put(c, &c.asks, id, response)
	defer remove(c, &c.asks, id)
	if err := p.out(wire.Message{ID: id, Method: method, Params: params}); err != nil {
		return "", wire.Errorf(wire.InternalError, "the client has gone")
	}
	select {
	case m := <-response:
		return m.Outcome()
	case <-c.strayed(ctx, id):
		return "", errStray
	case <-c.ending.Done():
	case <-c.client.Context().Done():
	case <-ctx.Done():
		if cancelled := (wire.Message{Method: wire.Cancelled, Params: `{"requestId":` + id + `}`}); p.out(cancelled) != nil {
			_ = c.queue(cancelled)
		}
	}
	return "", wire.Errorf(wire.InternalError, "the client did not answer %s", method)
}

package gateway

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"sync/atomic"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Request is a client's request.
type Request struct {
	Method string
	Params rawjson.Value
	// Peer takes what servers send on account of it.
	Peer Peer
	// LogLevel is the level that a modern client wants for this request.
	LogLevel string
	// Header is set for a modern client's HTTP request, whose Mcp-Param headers
	// must agree with its arguments.
	Header http.Header
	// Listener is where the resource of a subscription is to be announced.
	Listener *Listener
	// Tag comes back in the traces of this call, and of those nested in it.
	Tag string
	// Cancel, if set, ends the context that the request comes with. The gateway
	// then needs none of its own, and may call it when the request has ended.
	Cancel context.CancelCauseFunc
}

// A frame is one request from its start to its end, through all its rounds.
type frame struct {
	client *Client
	setup  *Setup
	*root
	// info is what plugins are told. It is replaced, never changed.
	info *protocol.Frame
	// listing says that this frame, or one around it, is a listing of tools.
	listing bool
	// inside counts the requests that are open in this frame.
	inside atomic.Int32

	call call
}

// A root is what all frames of one outermost request have in common.
type root struct {
	// outer is the client that made it, and that its servers' requests go to.
	outer    *Client
	peer     Peer
	logLevel string
	tag      string
	nested   atomic.Int32
}

// NewID returns an id that nobody can guess.
func NewID() string {
	var id [12]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}

// open opens the frame of one of the client's own requests. It must be closed.
func (c *Client) open(r *Request) (*frame, error) {
	setup, err := c.gateway.enter(c)
	if err != nil {
		return nil, err
	}
	if !setup.Callers.Allow(c.Caller) {
		c.gateway.leave(c, setup)
		return nil, ErrCaller
	}
	if c.Parent != nil {
		f, err := c.Parent.open(sdk.AudienceRun)
		if err != nil {
			c.gateway.leave(c, setup)
			return nil, err
		}
		f.client, f.setup = c, setup
		return f, nil
	}
	info := &protocol.Frame{
		Id: NewID(), Subject: c.Caller.Subject, Claims: c.Caller.Claims.Bytes(),
		Origin: c.Origin, OriginId: c.OriginID, Audience: sdk.AudienceClient,
	}
	switch c.Origin {
	case "":
		info.Origin, info.OriginId = sdk.OriginCall, info.Id
	case sdk.OriginRun:
		info.Audience = sdk.AudienceRun
	}
	level := r.LogLevel
	if !c.Modern {
		level = c.level()
	}
	return &frame{client: c, setup: setup, info: info, root: &root{outer: c, peer: r.Peer, logLevel: level, tag: r.Tag}}, nil
}

func (f *frame) close() {
	if f.client.Parent != nil {
		f.client.Parent.close()
	}
	f.client.gateway.leave(f.client, f.setup)
}

// Do serves a request. Its error converts with [wire.AsError].
func (c *Client) Do(ctx context.Context, r *Request) (rawjson.Value, error) {
	if c.Modern && multiRound(r.Method) {
		return c.doRound(ctx, r)
	}
	f, err := c.open(r)
	if err != nil {
		return "", err
	}
	return f.serve(ctx, r.Cancel, r)
}

// serve serves a request of the frame's client, and closes the frame. cancel is
// ctx's, or nil.
func (f *frame) serve(ctx context.Context, cancel context.CancelCauseFunc, r *Request) (rawjson.Value, error) {
	defer f.close()
	if cancel == nil {
		ctx, cancel = context.WithCancelCause(ctx)
	}
	defer tie(f.client.ctx, cancel)()
	return f.measured(ctx, r)
}

// within returns a context that ends with either of two.
func within(ctx, bound context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, tie(bound, cancel)
}

// tie calls cancel when bound ends, or when end is called.
func tie(bound context.Context, cancel context.CancelCauseFunc) (end func()) {
	stop := context.AfterFunc(bound, func() { cancel(nil) })
	return func() {
		stop()
		cancel(nil)
	}
}

func (f *frame) dispatch(ctx context.Context, r *Request) (rawjson.Value, error) {
	params := r.Params
	read := readParams(r.Method, params)
	// Only the host says what is nested, and what a server's state was.
	if read.meta.Get(wire.MetaFrame).Exists() {
		params = wire.WithMeta(params, wire.MetaFrame, "")
	}
	if read.state.Exists() && multiRound(r.Method) {
		params = params.With("requestState", "")
	}
	if r.Method == wire.CallTool {
		return f.callTool(ctx, params, read, r.Header)
	}
	if read.misspelt != nil {
		return "", read.misspelt
	}
	switch r.Method {
	case wire.Initialize:
		return f.greet(ctx)
	case wire.Ping:
		return f.local(ctx, r.Method, params, func(rawjson.Value) error { return nil })
	case wire.SetLevel:
		return f.local(ctx, r.Method, params, f.client.setLevel)
	case wire.ListTools, wire.ListPrompts, wire.ListResources, wire.ListTemplates, wire.ListTasks:
		return f.list(ctx, r.Method, params)
	case wire.Subscribe, wire.Unsubscribe:
		return f.subscribe(ctx, r.Method, params, r.Listener)
	}
	if wire.NameKey(r.Method) == "taskId" {
		return f.followTask(ctx, r.Method, params)
	}
	server, params, err := f.route(ctx, r.Method, params)
	if err != nil {
		return "", err
	}
	result, err := f.rounds(ctx, server, params, func(params rawjson.Value) *chain.Exchange {
		ex := f.exchange(r.Method, server, params)
		f.setup.Chain.Run(ctx, ex, func() { f.send(ctx, ex, server, nil) })
		return ex
	})
	if f.client.Caller != Local && result.Get("cacheScope").Exists() {
		result = result.With("cacheScope", `"private"`) // the server does not know that callers differ
	}
	return result, err
}

func (f *frame) exchange(method string, server *Server, params rawjson.Value) *chain.Exchange {
	ex := &chain.Exchange{Frame: f.info, Host: f, Method: method, Params: params}
	if server != nil {
		ex.Server = server.Name
	}
	return ex
}

// relay takes a request through the chain to answer, which stands for the servers.
func (f *frame) relay(ctx context.Context, ex *chain.Exchange, answer func() (rawjson.Value, error)) (rawjson.Value, error) {
	f.setup.Chain.Run(ctx, ex, func() {
		result, err := answer()
		ex.Respond(ctx, result, err)
	})
	return ex.Response()
}

// local serves a request that has an empty result, and that no one server owns.
func (f *frame) local(ctx context.Context, method string, params rawjson.Value, do func(rawjson.Value) error) (rawjson.Value, error) {
	ex := f.exchange(method, nil, params)
	return f.relay(ctx, ex, func() (rawjson.Value, error) { return rawjson.EmptyObject, do(ex.Params) })
}

var (
	errTooDeep = wire.Errorf(wire.InternalError, "calls nest deeper than the limit of %d levels", limit.Depth)
	errTooWide = wire.Errorf(wire.InternalError, "one call has more than the limit of %d requests open inside it", limit.Nested)
)

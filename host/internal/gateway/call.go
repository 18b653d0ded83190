package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A call is what a frame keeps from one round to the next.
type call struct {
	// name and arguments are as the caller wrote them.
	name      string
	arguments rawjson.Value
	// byOwnName lets name be the server's own name for the tool.
	byOwnName bool
	// state is the server's requestState. No plugin or client sees it, since it
	// may hold a pinned value.
	state    rawjson.Value
	approval approval
	// digest is set when the client itself comes back for each round.
	digest func() []byte
	// tool is set if the catalog has it, and outcome is that of the last round.
	tool    *chain.Tool
	outcome string
}

// chose reports whether no plugin has hidden or set an argument, in whole or in part.
func (c *call) chose(ex *chain.Exchange, argument string) bool {
	path := []string{"inputSchema", "properties", argument}
	return ex.Tool.Definition.Get(path...) == ex.Tool.Original.Get(path...) && ex.Params.Get("arguments", argument) == c.arguments.Get(argument)
}

// Trace tells of a call that has ended.
type Trace struct {
	Tag   string
	Agent string
	Frame *protocol.Frame
	// Tool and Arguments are as the caller wrote them.
	Tool            string
	Arguments       rawjson.Value
	Outcome, Reason string
	Result          rawjson.Value
	Err             error
	Duration        time.Duration
}

func (f *frame) callTool(ctx context.Context, params rawjson.Value, read reading, header http.Header) (rawjson.Value, error) {
	e, params, err := f.admit(ctx, params, read, header)
	if err != nil {
		return "", f.refuse(ctx, e, params, err)
	}
	if e.Name != f.call.name {
		params = params.With("name", rawjson.String(e.Name))
	}
	return f.rounds(ctx, e.server, params, func(params rawjson.Value) *chain.Exchange {
		ex := f.exchange(wire.CallTool, e.server, params)
		ex.Tool = e.Tool
		f.setup.Chain.Run(ctx, ex, func() { f.sendCall(ctx, ex, e) })
		if ex.Task && e.server != nil {
			f.trackTask(ctx, ex)
		}
		f.trace(ex)
		return ex
	})
}

// admit finds a call's tool in the caller's catalog, and makes sure that the
// call has one reading.
func (f *frame) admit(ctx context.Context, params rawjson.Value, read reading, header http.Header) (*entry, rawjson.Value, error) {
	f.call.name, f.call.arguments = read.name.Text(), read.arguments
	switch arguments := f.call.arguments; {
	case read.misspelt != nil:
		return nil, params, read.misspelt
	case f.call.name == "":
		return nil, params, wire.Errorf(wire.InvalidParams, "a call needs the name of a tool")
	case arguments == "" || arguments == rawjson.Null:
		params, f.call.arguments = params.With("arguments", rawjson.EmptyObject), rawjson.EmptyObject
	case !arguments.IsObject():
		return nil, params, wire.Errorf(wire.InvalidParams, "arguments must be an object")
	}
	if f.info.Depth > 0 {
		params = params.With("task", "")
	}
	e, err := f.find(ctx, f.call.name)
	if err != nil {
		return nil, params, err
	}
	f.call.tool = e.Tool
	if err = e.shape().check(f.call.arguments); err == nil && header != nil {
		err = checkHeaders(header, e.offeredHeaders(), f.call.arguments)
	}
	return e, params, err
}

// refuse makes sure that a call which never entered the chain has its event.
func (f *frame) refuse(ctx context.Context, e *entry, params rawjson.Value, err error) error {
	ex := f.exchange(wire.CallTool, nil, params)
	if ex.Tool = (&chain.Tool{Name: f.call.name}); e != nil {
		ex.Tool, ex.Server = e.Tool, e.Server
	}
	f.setup.Chain.Refuse(ctx, ex, err)
	f.call.outcome = ex.Outcome
	f.trace(ex)
	return err
}

// Refuse records a call that the front could not read, and returns err.
func (c *Client) Refuse(ctx context.Context, m wire.Message, err error) error {
	if m.Method != wire.CallTool {
		return err
	}
	f, full := c.open(&Request{})
	if full != nil {
		return err
	}
	defer f.close()
	f.call.name = m.Params.Get("name").Text()
	_, err = measure(ctx, f, m.Method, m.Params, func(ctx context.Context) (rawjson.Value, error) { return "", f.refuse(ctx, nil, "", err) })
	return err
}

func (f *frame) trace(ex *chain.Exchange) {
	if f.outer.Trace != nil && ex.Outcome != sdk.OutcomeInputRequired {
		result, err := ex.Response()
		f.outer.Trace(Trace{f.tag, f.client.gateway.Agent, ex.Frame, f.call.name, f.call.arguments, ex.Outcome, ex.Reason, result, err, ex.Duration})
	}
}

// sendCall is the end of the chain for a call.
func (f *frame) sendCall(ctx context.Context, ex *chain.Exchange, e *entry) {
	if e.server == nil {
		ex.Deny("the plugin that offers this tool did not answer the call")
		return
	}
	// A plugin must not be able to undo a pin with a second spelling of its key.
	if ex.Edited {
		if read := readParams(wire.CallTool, ex.Params); read.misspelt != nil || e.shape().check(read.arguments) != nil {
			ex.Deny("a plugin left the call with two readings")
			return
		}
	}
	if slices.Contains(e.server.Confirm, e.Name) {
		if f.Approve(ex, ""); ex.Outcome != "" {
			return
		}
	}
	f.send(ctx, ex, e.server, e.serverHeaders())
}

// send is the end of the chain for a request that one server owns.
func (f *frame) send(ctx context.Context, ex *chain.Exchange, server *Server, headers []wire.ParamHeader) {
	ctx, span := sending(ctx, ex)
	result, err := f.request(ctx, ex, server, headers)
	defer func() { span.End(ex.Outcome, err) }()
	if errors.Is(err, upstream.ErrBadRequest) && declaredParams[ex.Method] == nil {
		// This is how go-sdk's servers of the older era say it.
		err = wire.Errorf(wire.MethodNotFound, "server %q does not offer the method %.100q", server.Name, ex.Method)
	}
	if wire.Code(err) == wire.HeaderMismatch {
		// Its text may quote a pinned value, and the headers were not the client's.
		err = wire.Errorf(wire.HeaderMismatch, "server %q refused the request's headers; its tool may have changed, so try again", server.Name)
		f.audience().drop()
	}
	if ex.Respond(ctx, result, err); ex.Outcome == sdk.OutcomeInputRequired {
		f.call.state, ex.Result = result.Get("requestState"), result.With("requestState", "")
	}
}

func (f *frame) request(ctx context.Context, ex *chain.Exchange, server *Server, headers []wire.ParamHeader) (rawjson.Value, error) {
	seat, err := f.client.seat(ctx, server)
	if err != nil {
		return "", err
	}
	n := &Nest{frame: f, info: ex.Frame, ctx: ctx}
	r := &upstream.Request{
		Method: ex.Method, Params: telemetry.PassOn(ctx, ex.Params), Origin: f.info.OriginId, Peer: (*caused)(n),
		LogLevel: f.logLevel, Headers: headers, NoTasks: f.info.Depth > 0,
	}
	if ex.Method == wire.CallTool && server.Kind == config.KindOpenAPI {
		r.Chosen = func(argument string) bool { return f.call.chose(ex, argument) }
	}
	if f.call.state != "" {
		r.Params = r.Params.With("requestState", f.call.state)
	}
	if ex.Method == wire.CallTool && (server.Reentrant || server.Kind == config.KindAgent) {
		var end context.CancelFunc
		n.ctx, end = context.WithCancel(ctx)
		defer end()
		ctx, r.Busy = context.WithValue(ctx, nestKey{}, n), func() bool { return f.inside.Load() > 0 }
		if server.Reentrant {
			way, err := f.client.gateway.Callback(n)
			if err != nil {
				return "", err
			}
			r.Params = wire.WithMeta(r.Params, wire.MetaFrame, way)
		}
	}
	return seat.Send(ctx, r)
}

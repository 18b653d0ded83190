package gateway

import (
	"context"
	"errors"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Nest is the inside of an open call. Hooks, sub-agents and servers that call
// back all make their nested requests from one.
type Nest struct {
	frame *frame
	// info is the frame with the labels that it had at that point of the chain.
	info *protocol.Frame
	ctx  context.Context
}

type nestKey struct{}

// NestOf returns the call that a local server was given ctx for.
func NestOf(ctx context.Context) *Nest {
	n, _ := ctx.Value(nestKey{}).(*Nest)
	return n
}

// Context ends when the call does.
func (n *Nest) Context() context.Context { return n.ctx }

// SubAgent returns the options for a sub-agent's run inside the call.
func (n *Nest) SubAgent() ClientOptions {
	outer := n.frame.outer
	return ClientOptions{Caller: outer.Caller, Capabilities: outer.Capabilities, Patient: true, Parent: n}
}

// open opens a child frame. It takes no slot, so it never waits for an ancestor.
func (n *Nest) open(audience string) (*frame, error) {
	parent := n.frame
	switch {
	case n.ctx.Err() != nil:
		return nil, wire.Errorf(wire.InternalError, "the call that this request is nested in has ended")
	case n.info.Depth >= limit.Depth:
		return nil, errTooDeep
	}
	parent.inside.Add(1)
	if parent.nested.Add(1) > limit.Nested {
		n.close()
		return nil, errTooWide
	}
	info := chain.CopyFrame(n.info)
	info.Id, info.ParentId, info.Depth, info.Round, info.Audience = NewID(), n.info.Id, n.info.Depth+1, 0, audience
	return &frame{client: parent.client, setup: parent.setup, root: parent.root, info: info, listing: parent.listing}, nil
}

func (n *Nest) close() {
	n.frame.inside.Add(-1)
	n.frame.nested.Add(-1)
}

// Do serves a request nested in the call. What its server asks or says goes to
// the client of the outermost call.
func (n *Nest) Do(ctx context.Context, r *Request) (rawjson.Value, error) {
	if r.Method == wire.SetLevel {
		return rawjson.EmptyObject, nil // the level is that client's to set
	}
	f, err := n.open(sdk.AudienceNested)
	if err != nil {
		return "", err
	}
	defer n.close()
	ctx, cancel := within(n.ctx, ctx) // the call's values reach all that is nested in it
	defer cancel()
	return f.measured(ctx, r)
}

// Nested implements [chain.Host].
func (f *frame) Nested(ctx context.Context, parent *protocol.Frame, request *protocol.Request) *protocol.Reply {
	n := &Nest{frame: f, info: parent, ctx: ctx}
	child, err := n.open(sdk.AudienceNested)
	if err != nil {
		return failed(err)
	}
	defer n.close()
	return child.servePlugin(ctx, request)
}

func failed(err error) *protocol.Reply { return &protocol.Reply{Error: err.Error()} }

func (f *frame) servePlugin(ctx context.Context, request *protocol.Request) *protocol.Reply {
	switch body := request.Body.(type) {
	case *protocol.Request_List_:
		if kept := f.audience().current(f.setup); kept != nil && kept.version == body.List.UnlessVersion {
			return &protocol.Reply{Version: kept.version}
		}
		c, err := f.measuredListing(ctx)
		if err != nil {
			return failed(err)
		}
		return c.reply()
	case *protocol.Request_Call_:
		arguments := rawjson.Own(body.Call.Arguments)
		if err := rawjson.Check(arguments); err != nil && arguments != "" {
			return failed(errors.New("the arguments are refused: " + err.Error()))
		}
		f.call.byOwnName = true
		params := new(rawjson.Object).Add("name", rawjson.String(body.Call.Tool)).Add("arguments", arguments).Value()
		result, err := f.measured(ctx, &Request{Method: wire.CallTool, Params: params})
		if err != nil {
			return failed(err)
		}
		return &protocol.Reply{Result: result.Bytes()}
	}
	return failed(errors.ErrUnsupported)
}

// everyCapability makes a server list all the tools that it has.
const everyCapability = `{"elicitation":{"form":{},"url":{}},"roots":{"listChanged":true},"sampling":{"context":{},"tools":{}}}`

// ServeCommand serves a listing or call that a plugin's command makes.
func (c *Client) ServeCommand(ctx context.Context, plugin string, request *protocol.Request) *protocol.Reply {
	here := request.GetList().GetHere()
	if here {
		var err error
		options := ClientOptions{Origin: sdk.OriginConnection, OriginID: NewID(), Caller: c.Caller, Capabilities: everyCapability, Patient: true}
		if request.GetList().Basic {
			options.Capabilities = rawjson.EmptyObject
		}
		if c, err = c.gateway.Connect(options); err != nil {
			return failed(err)
		}
		defer c.Close()
	}
	f, err := c.open(&Request{})
	if err != nil {
		return failed(err)
	}
	defer f.close()
	if !here {
		return f.servePlugin(ctx, request)
	}
	below := &frame{client: c, root: f.root, info: f.info, setup: &Setup{Chain: f.setup.Chain.Below(plugin), Servers: f.setup.Servers}}
	return below.servePlugin(ctx, request)
}

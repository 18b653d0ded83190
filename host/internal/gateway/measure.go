package gateway

import (
	"cmp"
	"context"
	"time"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// measure serves the frame's request inside its span, and counts it if it is a call.
func measure[T any](ctx context.Context, f *frame, method string, params rawjson.Value, serve func(context.Context) (T, error)) (T, error) {
	g, began := f.client.gateway, time.Now()
	ctx, span := telemetry.Serve(ctx, g.Agent, method, f.info, params)
	result, err := serve(ctx)

	outcome := cmp.Or(f.call.outcome, sdk.OutcomeOK)
	if err != nil && outcome != sdk.OutcomeDenied {
		outcome = outcomeOf(ctx, err)
	}
	if method == wire.CallTool {
		var server, tool string
		if t := f.call.tool; t != nil {
			server, tool = t.Server, t.Name
			span.Tool(server, tool)
		}
		g.Meter.Call(server, tool, outcome, time.Since(began))
	}
	span.End(outcome, err)
	return result, err
}

func outcomeOf(ctx context.Context, err error) string {
	switch {
	case err == nil:
		return sdk.OutcomeOK
	case ctx.Err() != nil:
		return sdk.OutcomeCancelled
	}
	return sdk.OutcomeError
}

// relist is runListing for a call that needs a catalog.
func (f *frame) relist(ctx context.Context, params rawjson.Value, gather func(rawjson.Value) []gathered) (*Catalog, error) {
	ctx, span := telemetry.Relist(ctx)
	c, err := f.runListing(ctx, params, gather)
	span.End(outcomeOf(ctx, err), err)
	return c, err
}

func (f *frame) measured(ctx context.Context, r *Request) (rawjson.Value, error) {
	return measure(ctx, f, r.Method, r.Params, func(ctx context.Context) (rawjson.Value, error) { return f.dispatch(ctx, r) })
}

func (f *frame) measuredListing(ctx context.Context) (*Catalog, error) {
	return measure(ctx, f, wire.ListTools, "", func(ctx context.Context) (*Catalog, error) { return f.listTools(ctx, "") })
}

// sending begins the span of an exchange's way to its server.
func sending(ctx context.Context, ex *chain.Exchange) (context.Context, telemetry.Span) {
	ctx, span := telemetry.Send(ctx, ex.Server, ex.Method)
	if ex.Tool != nil && ex.Method == wire.CallTool {
		span.Tool(ex.Server, ex.Tool.Name)
	}
	return ctx, span
}

// Plugins says how each plugin in the chain stands.
func (g *Gateway) Plugins() (all []telemetry.Status) {
	for _, s := range g.Setup().Chain.Stages() {
		all = append(all, telemetry.Status{Name: s.Name, Up: s.Plugin.Up(), Restarts: s.Plugin.Restarts(), Dropped: s.Plugin.Dropped()})
	}
	return all
}

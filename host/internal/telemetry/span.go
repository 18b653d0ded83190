package telemetry

import (
	"context"
	"errors"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Span is work in progress. The zero Span records nothing, and costs nothing.
type Span struct{ span trace.Span }

func start(ctx context.Context, name string, kind trace.SpanKind, options ...trace.SpanStartOption) (context.Context, Span) {
	ctx, span := tracer.Start(ctx, name, append(options, trace.WithSpanKind(kind))...)
	if !span.IsRecording() {
		return ctx, Span{}
	}
	return ctx, Span{span}
}

// Serve begins the span of a frame's request.
func Serve(ctx context.Context, agent, method string, frame *protocol.Frame, params rawjson.Value) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	kind, other := trace.SpanKindInternal, fromMeta(params)
	if frame.Depth == 0 && frame.Origin != sdk.OriginRun {
		// Only an outermost request chooses its parent. The parent that loses is linked.
		if kind = trace.SpanKindServer; other.IsValid() {
			ctx, other = trace.ContextWithRemoteSpanContext(ctx, other), trace.SpanContextFromContext(ctx)
		}
	}
	ctx, s := request(ctx, method, kind)
	if s.span != nil {
		s.span.AddLink(trace.Link{SpanContext: other})
		s.span.SetAttributes(attribute.String("gen_ai.agent.name", agent), attribute.String("belay.call.id", frame.Id), attribute.Int("belay.depth", int(frame.Depth)))
	}
	return ctx, s
}

// Relist begins the span of a listing that a call makes to find its tool.
func Relist(ctx context.Context) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	return request(ctx, wire.ListTools, trace.SpanKindInternal)
}

// Send begins the span of a request to a server.
func Send(ctx context.Context, server, method string) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	ctx, s := request(ctx, method, trace.SpanKindClient)
	s.set("belay.server", server)
	return ctx, s
}

func request(ctx context.Context, method string, kind trace.SpanKind) (context.Context, Span) {
	switch method {
	case wire.Initialize, wire.Ping, wire.SetLevel, wire.Complete, wire.Subscribe, wire.Unsubscribe:
	default:
		if _, list := wire.Lists[method]; !list && wire.NameKey(method) == "" {
			method = otherValue // a client can make it up
		}
	}
	return start(ctx, method, kind, trace.WithAttributes(attribute.String("mcp.method.name", method)))
}

// Tool says which tool of the catalog a call is of.
func (s Span) Tool(server, tool string) {
	if s.span != nil {
		tool = bounded(tool)
		s.span.SetName(wire.CallTool + " " + tool)
		s.set("gen_ai.operation.name", "execute_tool")
		s.set("gen_ai.tool.name", tool)
		s.set("belay.server", server)
	}
}

// End ends the span of a request. Of err it keeps the JSON-RPC code alone.
func (s Span) End(outcome string, err error) {
	if s.span == nil {
		return
	}
	failure := ""
	if _, ok := errors.AsType[wire.Error](err); ok {
		failure = strconv.FormatInt(wire.Code(err), 10)
		s.set("rpc.response.status_code", failure)
	}
	switch {
	case outcome == sdk.OutcomeDenied, outcome == sdk.OutcomeCancelled:
		failure = outcome
	case outcome == sdk.OutcomeError && err == nil:
		failure = "tool_error"
	case outcome == sdk.OutcomeError && failure == "":
		failure = otherValue
	}
	s.set("belay.outcome", outcome)
	s.end(failure)
}

func (s Span) set(key, value string) {
	if s.span != nil && value != "" {
		s.span.SetAttributes(attribute.String(key, value))
	}
}

func (s Span) end(failure string) {
	if s.span == nil {
		return
	}
	if s.set("error.type", failure); failure != "" {
		s.span.SetStatus(codes.Error, "")
	}
	s.span.End()
}

package telemetry

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// FromHeader returns a context in which a request's span is the child of the one
// that its HTTP header names, unless its _meta names another.
func FromHeader(ctx context.Context, header http.Header) context.Context {
	if propagator == nil {
		return ctx
	}
	return propagator.Extract(ctx, propagation.HeaderCarrier(header))
}

// fromMeta returns the span that a request's _meta names. It may not be valid.
func fromMeta(params rawjson.Value) trace.SpanContext {
	if propagator == nil {
		return trace.SpanContext{}
	}
	meta, carrier := params.Get("_meta"), propagation.MapCarrier{}
	for _, key := range propagator.Fields() {
		carrier[key] = meta.Get(key).Text()
	}
	return trace.SpanContextFromContext(propagator.Extract(context.Background(), carrier))
}

// PassOn returns params whose _meta names the span of ctx, in place of the client's.
func PassOn(ctx context.Context, params rawjson.Value) rawjson.Value {
	if propagator == nil {
		return params
	}
	carrier := propagation.MapCarrier{}
	propagator.Inject(ctx, carrier)
	for _, key := range propagator.Fields() {
		var value rawjson.Value
		if carrier[key] != "" {
			value = rawjson.String(carrier[key])
		}
		params = wire.WithMeta(params, key, value)
	}
	return params
}

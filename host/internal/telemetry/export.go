// Package telemetry makes OpenTelemetry traces and Prometheus metrics.
//
// Its functions take names, ids, counts and outcomes, and record no part of a
// message and no error's text. So nothing that is pinned or secret can leave here.
package telemetry

import (
	"context"
	"strings"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/hashicorp/go-hclog"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay-mcp/belay/host/internal/wire"
)

// flushTime is how long an exit waits for the last spans to be taken.
const flushTime = 3 * time.Second

// These are nil unless traces are exported. They are not OpenTelemetry's globals,
// which would switch on the spans of other libraries, with URLs and errors in them.
var (
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
)

// Export sends spans where the OTEL_* variables say, if they name a place. It is
// called once, before any span. What it returns sends the last of them.
func Export(ctx context.Context, log hclog.Logger) (flush func()) {
	log = log.Named("telemetry")
	wanted := readEnvironment(log)
	if wanted.protocol == "" {
		return func() {}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing has a problem", "error", err) }))
	otel.SetLogger(funcr.New(func(_, text string) { log.Warn("tracing has a problem", "error", text) }, funcr.Options{}))

	exporter, err := newExporter(ctx, wanted.protocol)
	if err != nil {
		log.Warn("no traces are exported", "error", err)
		return func() {}
	}
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "belay"), attribute.String("service.version", wire.Version)),
		resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // the rest of the attributes stand
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	if tracer = provider.Tracer("github.com/belay-mcp/belay"); wanted.propagate {
		propagator = propagation.TraceContext{}
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not exported", "error", err)
		}
	}
}

func newExporter(ctx context.Context, protocol string) (sdktrace.SpanExporter, error) {
	if strings.HasPrefix(protocol, "http/") {
		return otlptracehttp.New(ctx)
	}
	return otlptracegrpc.New(ctx)
}

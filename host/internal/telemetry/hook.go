package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Hook is one wait for a plugin's verdict.
type Hook struct {
	meter *PluginMeter
	phase int
	began time.Time
	span  Span
}

var phases = [...]string{"request", "response"}

// Hook begins a hook. It has a span if what it is about has one.
func (m *PluginMeter) Hook(ctx context.Context, response bool) (context.Context, Hook) {
	h := Hook{meter: m, began: time.Now()}
	if response {
		h.phase = 1
	}
	if tracer != nil && trace.SpanFromContext(ctx).IsRecording() {
		ctx, h.span = start(ctx, "hook "+m.name+" "+phases[h.phase], trace.SpanKindInternal)
		h.span.set("belay.plugin", m.name)
		h.span.set("belay.hook.phase", phases[h.phase])
	}
	return ctx, h
}

// End ends a hook with its verdict, or with the error for which it has none.
func (h Hook) End(ctx context.Context, verdict *protocol.Verdict, err error) {
	h.meter.hooks[h.phase].add(time.Since(h.began))
	switch {
	case err != nil && ctx.Err() != nil:
		h.span.end("cancelled")
	case err != nil:
		h.meter.failures.Add(1)
		h.span.end("hook_failed")
	case h.span.span != nil:
		h.span.set("belay.hook.verdict", gist(verdict))
		h.span.end("")
	}
}

func gist(v *protocol.Verdict) string {
	switch v.Decision.(type) {
	case *protocol.Verdict_Deny:
		return "deny"
	case *protocol.Verdict_Ask:
		return "ask"
	case *protocol.Verdict_Answer:
		return "answer"
	}
	if len(v.Edits)+len(v.Tools) > 0 {
		return "edit"
	}
	return "pass"
}

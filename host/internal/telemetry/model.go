package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/belay-mcp/belay/sdk"
)

// Model is a model, with the kind of its provider.
type Model struct{ Kind, Name string }

// Invoke begins the span of an agent's work on one prompt.
func Invoke(ctx context.Context, agent, run string, m Model) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	ctx, s := m.start(ctx, "invoke_agent", agent, trace.SpanKindInternal)
	s.set("gen_ai.agent.name", agent)
	s.set("gen_ai.conversation.id", run)
	return ctx, s
}

// EndRun ends the span of [Invoke].
func (s Span) EndRun(outcome string) {
	if s.set("belay.outcome", outcome); outcome == sdk.OutcomeOK {
		outcome = ""
	}
	s.end(outcome)
}

// Chat begins the span of a model's turn.
func Chat(ctx context.Context, m Model) (context.Context, Span) {
	if tracer == nil {
		return ctx, Span{}
	}
	return m.start(ctx, "chat", m.Name, trace.SpanKindClient)
}

// EndTurn ends the span of [Chat], with why the model stopped and its tokens.
func (s Span) EndTurn(stop string, input, cached, output int64, err error) {
	if s.span == nil {
		return
	}
	failure := otherValue
	if stop != "" {
		failure = stop
		s.span.SetAttributes(attribute.StringSlice("gen_ai.response.finish_reasons", []string{stop}))
	}
	if input+output > 0 {
		s.span.SetAttributes(attribute.Int64("gen_ai.usage.input_tokens", input),
			attribute.Int64("gen_ai.usage.cache_read.input_tokens", cached), attribute.Int64("gen_ai.usage.output_tokens", output))
	}
	if err == nil {
		failure = ""
	}
	s.end(failure)
}

func (m Model) start(ctx context.Context, operation, target string, kind trace.SpanKind) (context.Context, Span) {
	if m.Kind == "gemini" {
		m.Kind = "gcp.gemini"
	}
	return start(ctx, operation+" "+target, kind, trace.WithAttributes(attribute.String("gen_ai.operation.name", operation),
		attribute.String("gen_ai.provider.name", m.Kind), attribute.String("gen_ai.request.model", m.Name)))
}

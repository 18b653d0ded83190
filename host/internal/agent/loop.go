package agent

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// converse takes turns until the model answers without a call.
func (r *Run) converse(ctx context.Context, prompt string) error {
	// In a chat, a result may have failed to be stored.
	if _, err := r.closeOpenCalls(); err != nil {
		return err
	}
	if err := r.hear(prompt); err != nil {
		return err
	}
	for r.Unfinished() {
		if err := r.turn(ctx); err != nil {
			return err
		}
	}
	return r.judge(ctx)
}

func (r *Run) hear(prompt string) error {
	if prompt == "" {
		return nil
	}
	return r.record(new(model.UserTurn(prompt)))
}

// turn asks the model once, and makes the calls that it asks for.
func (r *Run) turn(ctx context.Context) error {
	if err := r.withinLimits(); err != nil {
		return err
	}
	tools, err := r.list(ctx)
	if err != nil {
		return err
	}
	if err := r.judge(ctx); err != nil {
		return err
	}
	request := model.Request{Instruction: r.instruction, Tools: tools, Turns: r.turns}
	if r.journal != nil {
		request.OnText = func(text string) { r.emit(Event{Type: EventText, Text: text}) }
	}
	chat, span := telemetry.Chat(ctx, r.model.traced)
	reply, err := r.model.Next(chat, request)
	span.EndTurn(string(reply.Stop), reply.Usage.Input, reply.Usage.Cached, reply.Usage.Output, err)
	r.spend(reply.Usage)
	if err != nil {
		return err
	}
	r.review(reply)
	if err := r.monitor.failure(); err != nil {
		return err
	}
	// No call begins before its turn is stored, so none can be made twice.
	if err := r.record(&reply.Turn); err != nil {
		return err
	}
	if r.journal != nil {
		r.emit(Event{Type: EventTurn, Text: reply.Turn.Text, Calls: len(reply.Turn.Calls), Usage: &reply.Usage})
	}
	if len(reply.Turn.Calls) == 0 {
		return nil
	}
	return r.callAll(ctx, reply.Turn.Calls)
}

// list returns the catalog as it is now, and keeps the instruction up to date.
func (r *Run) list(ctx context.Context) ([]rawjson.Value, error) {
	catalog, err := r.client.Catalog(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot list the tools: %w", err)
	}
	for _, tool := range catalog.Withheld {
		r.notice(Event{Type: EventWithheld, Server: tool.Server, Tool: tool.Name, Reason: fmt.Sprintf("tool %q is withheld: %s", tool.Name, tool.Withheld)})
	}
	for server, why := range catalog.Unavailable {
		r.notice(Event{Type: EventUnavailable, Server: server, Reason: why})
	}
	// Only a server that has come back changes it, since a change costs the provider's whole cache.
	if !r.instructed || len(catalog.Unavailable) < r.down {
		err = r.instruct(ctx)
		r.instructed = err == nil
	}
	r.down = len(catalog.Unavailable)
	return catalog.Tools, err
}

// instruct puts what the servers say of themselves after the agent's instruction.
func (r *Run) instruct(ctx context.Context) error {
	greeting, err := r.client.Do(ctx, &gateway.Request{Method: wire.Initialize, Params: rawjson.EmptyObject})
	if err != nil {
		return fmt.Errorf("cannot get the servers' instructions: %w", err)
	}
	r.instruction = r.agent.Instruction
	if said := greeting.Get("instructions").Text(); said != "" {
		r.instruction = strings.TrimSpace(r.instruction + "\n\nThe servers behind your tools describe their use as follows.\n\n" + said)
	}
	return nil
}

// review tells of what a reply shows to be amiss.
func (r *Run) review(reply model.Reply) {
	for _, left := range reply.LeftOut {
		r.notice(Event{Type: EventWithheld, Tool: left.Tool, Reason: fmt.Sprintf("tool %q cannot be offered to this model: %s", left.Tool, left.Reason)})
	}
	if r.agent.MaxTokens > 0 && reply.Usage == (model.Usage{}) && !r.model.scripted {
		r.notice(Event{Type: EventWarning, Reason: "the provider does not say how many tokens it used, so max_tokens cannot end this run"})
	}
}

func (r *Run) notice(e Event) {
	e.Agent = r.agent.Name
	r.monitor.once(e)
}

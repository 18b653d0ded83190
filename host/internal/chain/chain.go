// Package chain runs an exchange through an agent's plugins, in order and back.
package chain

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Chain is an agent's plugins, in the order in which a client's request meets
// them. A server's request meets them in the opposite order.
type Chain struct {
	down, up []*Stage
	log      hclog.Logger
}

// New returns the chain of these stages.
func New(stages []*Stage, log hclog.Logger) *Chain {
	up := slices.Clone(stages)
	slices.Reverse(up)
	return &Chain{down: stages, up: up, log: log}
}

// Stages returns the plugins in order.
func (c *Chain) Stages() []*Stage { return c.down }

// Stage returns the plugin of that name, or nil.
func (c *Chain) Stage(plugin string) *Stage {
	if i := slices.IndexFunc(c.down, func(s *Stage) bool { return s.Name == plugin }); i >= 0 {
		return c.down[i]
	}
	return nil
}

// Below returns the part of the chain between a plugin and the servers.
func (c *Chain) Below(plugin string) *Chain {
	return New(c.down[slices.Index(c.down, c.Stage(plugin))+1:], c.log)
}

// Wants reports whether any plugin subscribes to a method.
func (c *Chain) Wants(method string) bool {
	return slices.ContainsFunc(c.down, func(s *Stage) bool { return s.wants(method) })
}

// A step is what an exchange was like at one plugin's place.
type step struct {
	plugin string
	params rawjson.Value
	carry  []byte
	// observed is what the plugin's observer will be told.
	observed *protocol.Exchange
}

// Run takes ex through the request hooks, calls send unless one of them has
// decided it, and takes the response back through the plugins that saw the
// request. send gives the response with [Exchange.Respond].
func (c *Chain) Run(ctx context.Context, ex *Exchange, send func()) {
	stages := c.down
	if ex.FromServer {
		stages = c.up
	}
	ex.original, ex.start, ex.steps = ex.Params, time.Now(), make([]step, 0, len(stages))
	for _, s := range stages {
		ex.steps = append(ex.steps, step{plugin: s.Name, params: ex.Params})
		if c.hook(ctx, s, ex, &ex.steps[len(ex.steps)-1], false); ex.Outcome != "" {
			c.back(ctx, stages[:len(ex.steps)], ex, s)
			return
		}
	}
	send()
	c.back(ctx, stages, ex, nil)
}

// Late takes a second response to a call that has been through Run back through
// the chain: the result of its task. The chain may be a newer one.
func (c *Chain) Late(ctx context.Context, call Exchange, result rawjson.Value, err error, observe bool) *Exchange {
	ex, earlier := &call, call.steps
	ex.steps, ex.unobserved = make([]step, len(c.down)), !observe
	for i, s := range c.down {
		ex.steps[i] = step{plugin: s.Name, params: ex.original}
		if j := slices.IndexFunc(earlier, func(e step) bool { return e.plugin == s.Name }); j >= 0 {
			ex.steps[i].params, ex.steps[i].carry = earlier[j].params, earlier[j].carry
		}
	}
	ex.Respond(ctx, result, err)
	c.back(ctx, c.down, ex, nil)
	return ex
}

// back runs the response hooks, but not that of the plugin which decided the
// exchange, and then tells the observers.
func (c *Chain) back(ctx context.Context, stages []*Stage, ex *Exchange, decider *Stage) {
	for i, s := range slices.Backward(stages) {
		at := &ex.steps[i]
		if sub := s.subscription(protocol.Subscription_ROLE_OBSERVER, ex, at); sub != nil && !ex.unobserved {
			at.observed = ex.message(s, sub, at, true)
		}
		if s == decider || ex.Notification || ex.Outcome == sdk.OutcomeCancelled {
			continue
		}
		if c.hook(ctx, s, ex, at, true); at.observed != nil && (ex.Outcome == sdk.OutcomeDenied || ex.Outcome == sdk.OutcomeCancelled) {
			at.observed.Outcome, at.observed.Reason = ex.Outcome, ex.Reason
		}
	}
	ex.Duration = time.Since(ex.start)
	for i, s := range stages {
		if observed := ex.steps[i].observed; observed != nil {
			observed.Frame, observed.StartUnixNanos, observed.DurationNanos = ex.Frame, ex.start.UnixNano(), int64(ex.Duration)
			s.Plugin.Observe(observed)
			ex.steps[i].observed = nil
		}
	}
}

// Refuse tells the observers of a request that the gateway did not let in.
func (c *Chain) Refuse(ctx context.Context, ex *Exchange, err error) {
	ex.Respond(ctx, "", err)
	if code := wire.Code(err); code == wire.InvalidParams || code == wire.HeaderMismatch {
		ex.Outcome, ex.Reason = sdk.OutcomeDenied, wire.AsError(err).Error()
	}
	at := &step{params: ex.Params}
	for _, s := range c.down {
		if sub := s.subscription(protocol.Subscription_ROLE_OBSERVER, ex, at); sub != nil {
			observed := ex.message(s, sub, at, true)
			observed.StartUnixNanos = time.Now().UnixNano()
			s.Plugin.Observe(observed)
		}
	}
}

// Report tells the observers of findings.
func (c *Chain) Report(finding *protocol.Finding) {
	for _, s := range c.down {
		if slices.ContainsFunc(s.Subscriptions, func(sub *protocol.Subscription) bool {
			return sub.Role == protocol.Subscription_ROLE_OBSERVER && slices.Contains(sub.Methods, sdk.MethodFinding)
		}) {
			s.Plugin.Observe(&protocol.Exchange{
				Method: sdk.MethodFinding, Frame: finding.Frame, Server: finding.Server, Tool: finding.Tool,
				Finding: finding, StartUnixNanos: time.Now().UnixNano(),
			})
		}
	}
}

// Flush waits until the observers have been told of all that has happened, and
// of the findings that they made of it.
func (c *Chain) Flush(ctx context.Context) {
	for range 2 {
		for _, s := range c.up {
			if err := s.Plugin.Flush(ctx); err != nil {
				c.log.Warn("an observer is behind", "plugin", s.Name, "error", err)
			}
		}
	}
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/sdk"
)

// The outcomes of a run, besides sdk.OutcomeOK, OutcomeError and OutcomeCancelled.
const (
	OutcomeMaxTurns  = "max_turns"
	OutcomeMaxTokens = "max_tokens"
	OutcomeTimeout   = "timeout"
	OutcomeFailOn    = "fail_on"
	OutcomeTakenOver = "taken_over"
)

// A stop is an end that Belay put to a run.
type stop struct{ outcome, why string }

func (s stop) Error() string { return s.why }

// Outcome returns the word for what [Run.Say] returned.
func Outcome(err error) string {
	if s, ok := errors.AsType[stop](err); ok {
		return s.outcome
	} else if err != nil {
		return sdk.OutcomeError
	}
	return sdk.OutcomeOK
}

// reached names a limit, whose attribute is also the outcome.
func (r *Run) reached(attribute string, limit any) error {
	return stop{attribute, fmt.Sprintf("agent %q stopped unfinished at its limit of %s = %v", r.agent.Name, attribute, limit)}
}

// interruption says why ctx has ended.
func interruption(ctx context.Context) error {
	if s, ok := errors.AsType[stop](context.Cause(ctx)); ok {
		return s
	}
	return stop{sdk.OutcomeCancelled, "the run was interrupted"}
}

// withinLimits returns an error if the model may not be asked again.
func (r *Run) withinLimits() error {
	if err := r.monitor.failure(); err != nil {
		return err
	}
	if r.asked >= r.agent.MaxTurns {
		return r.reached(OutcomeMaxTurns, r.agent.MaxTurns)
	}
	for run := r; run != nil; run = run.outer {
		if used, limit := run.used(), run.agent.MaxTokens; limit > 0 && used.Input+used.Output >= limit {
			return run.reached(OutcomeMaxTokens, limit)
		}
	}
	return nil
}

// spend counts tokens for the run, and for every run around it.
func (r *Run) spend(usage model.Usage) {
	for run := r; run != nil; run = run.outer {
		run.mu.Lock()
		run.usage.Input += usage.Input
		run.usage.Output += usage.Output
		run.usage.Cached += usage.Cached
		run.mu.Unlock()
	}
}

func (r *Run) used() model.Usage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.usage
}

// How long observers are waited for: to show their findings in place, and to
// judge a run by them.
const (
	showTime  = time.Second
	judgeTime = 30 * time.Second
)

// judge returns an error if something has happened that is to fail the run.
func (r *Run) judge(ctx context.Context) error {
	if r.monitor.failsOn(EventFinding) {
		if err := r.settle(ctx, judgeTime); err != nil {
			return stop{OutcomeFailOn, "--fail-on finding: a plugin has not caught up with the calls, so there may be one"}
		}
	}
	return r.monitor.failure()
}

// settle waits until the observers have reported what they find.
func (r *Run) settle(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if ctx.Err() == nil {
		r.host.Settle(ctx)
	}
	return ctx.Err()
}

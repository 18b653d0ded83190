package agent

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	// OutcomeUnknown is that of a call which was in flight when its run died.
	OutcomeUnknown = "unknown"

	unknownText = "The outcome of this call is unknown: the run was interrupted while it was in flight. " +
		"It may or may not have taken effect, and it was not repeated. Check before you make it again."
)

// callAll makes a turn's calls at once, and stores each result as it comes.
func (r *Run) callAll(ctx context.Context, calls []model.Call) error {
	if r.journal != nil {
		for _, call := range calls {
			r.emit(Event{Type: EventCall, ID: call.ID, Tool: call.Tool, Arguments: call.Arguments})
		}
	}
	errs := make([]error, len(calls))
	var group sync.WaitGroup
	for i, call := range calls {
		group.Go(func() { errs[i] = r.record(new(r.call(ctx, call))) })
	}
	group.Wait()
	if r.monitor.InOrder {
		_ = r.settle(ctx, showTime) // a finding that is late is only shown late
	}
	return cmp.Or(cmp.Or(errs...), ctx.Err())
}

// call returns the turn that answers a call. A failure is the model's to read.
func (r *Run) call(ctx context.Context, call model.Call) model.Turn {
	began := time.Now()
	var result rawjson.Value
	var err error
	if call.Problem != "" {
		err = errors.New(call.Problem)
	} else {
		params := `{"name":` + rawjson.String(call.Tool) + `,"arguments":` + call.Arguments + `}`
		result, err = r.client.Do(ctx, &gateway.Request{Method: wire.CallTool, Params: params, Peer: r.peer, Tag: call.ID})
	}
	if r.journal != nil { // a sub-agent's calls are traced by the run around it
		r.report(ctx, call, result, err, time.Since(began))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return model.ErrorTurn(call.ID, unknownText)
	case err != nil:
		result = sdk.ErrorResult(err.Error())
	}
	return model.ResultTurn(call.ID, fit(result))
}

// trace is told of the calls at every depth. Those of the model itself wait for
// report, as not all of them get far enough to have a trace.
func (r *Run) trace(t gateway.Trace) {
	if t.Frame.Depth > 0 {
		r.emit(resultEvent(t))
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.traced[t.Tag] = t
}

func (r *Run) report(ctx context.Context, call model.Call, result rawjson.Value, err error, took time.Duration) {
	r.mu.Lock()
	t, traced := r.traced[call.ID]
	delete(r.traced, call.ID)
	r.mu.Unlock()
	if !traced {
		t = gateway.Trace{Tag: call.ID, Tool: call.Tool, Arguments: call.Arguments, Outcome: sdk.OutcomeError, Result: result, Err: err, Duration: took}
	}
	if err != nil && ctx.Err() != nil {
		t.Outcome = sdk.OutcomeCancelled
	}
	r.emit(resultEvent(t))
}

// closeOpenCalls answers the calls that have no stored result, and returns them.
func (r *Run) closeOpenCalls() (open []model.Call, err error) {
	answered := map[string]bool{}
	for _, turn := range slices.Backward(r.turns) {
		if turn.Role != model.RoleTool {
			open = slices.DeleteFunc(slices.Clone(turn.Calls), func(call model.Call) bool { return answered[call.ID] })
			break
		}
		answered[turn.CallID] = true
	}
	for _, call := range open {
		if err := r.record(new(model.ErrorTurn(call.ID, unknownText))); err != nil {
			return nil, err
		}
	}
	return open, nil
}

func unknownEvent(call model.Call) Event {
	return Event{
		Type: EventResult, ID: call.ID, Tool: call.Tool, Arguments: call.Arguments,
		Outcome: OutcomeUnknown, Reason: "it was in flight when the run stopped, and is not repeated",
	}
}

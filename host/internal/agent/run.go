// Package agent is the model loop: it turns a model's tool calls into exchanges,
// stores each step so that a run can be resumed, and offers an agent as a tool.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A Person is who a run's approvals and its servers' questions are put to.
type Person interface {
	gateway.Peer
	// Capabilities are those of an MCP client, and say what can be asked.
	Capabilities() rawjson.Value
}

// Options describe a run.
type Options struct {
	// Model, if set, is used in place of the agent's.
	Model string
	// Resume is the id of a stored run, or of its session.
	Resume string
	// Prompt, if set, is stored before anyone is told the run's id.
	Prompt  string
	Person  Person
	Monitor *Monitor
}

// A SetupError says that a run cannot begin as it was asked for.
type SetupError struct{ error }

// Run is one conversation of an agent with its model.
type Run struct {
	// ID is the origin of the run's calls. A sub-agent's run has none.
	ID string

	host    *boot.Host
	agent   *boot.Agent
	model   namedModel
	client  *gateway.Client
	peer    gateway.Peer
	monitor *Monitor
	// outer is the run that this one is a sub-agent of, if it is of any.
	outer *Run
	// journal is nil for a sub-agent, which is one call of its caller.
	journal *journal

	instruction string
	instructed  bool
	// down is how many servers were unavailable at the last listing.
	down   int
	worked time.Duration

	// mu guards what calls in flight change.
	mu    sync.Mutex
	turns []model.Turn
	// asked counts the model's turns since the user's last.
	asked  int
	usage  model.Usage
	traced map[string]gateway.Trace
}

// Start begins or resumes a run of the host's chosen agent. It must be closed.
func Start(ctx context.Context, host *boot.Host, o Options) (*Run, error) {
	r := &Run{host: host, agent: host.Agent(""), peer: o.Person, monitor: o.Monitor, traced: map[string]gateway.Trace{}}
	override, err := fromWorkingDirectory(o.Model)
	if err != nil {
		return nil, err
	}
	if r.ID = gateway.NewID(); o.Resume != "" {
		r.ID = runID(o.Resume)
	}
	r.journal = newJournal(host.Store, r.ID)
	h := head{Version: version, Agent: r.agent.Name}
	if o.Resume != "" {
		if h, err = r.journal.find(ctx, r.agent.Name); err != nil {
			return nil, err
		}
	}
	h.Model = cmp.Or(override, h.Model)
	if err := r.openModels(h.Model); err != nil {
		return nil, err
	}
	steps, err := r.journal.open(ctx, h)
	if err != nil {
		return nil, err
	}
	if o.Prompt == "" && len(steps) > 0 {
		r.monitor.recall(steps[len(steps)-1].Troubles)
	}
	unknown, err := r.replay(steps)
	if err == nil {
		err = r.hear(o.Prompt)
	}
	if err == nil {
		r.client, err = r.agent.Gateway.Connect(gateway.ClientOptions{
			Origin: sdk.OriginRun, OriginID: r.ID, Caller: gateway.Local, Patient: true,
			Capabilities: o.Person.Capabilities(), Ask: o.Person.Ask, Trace: r.trace,
		})
	}
	if err != nil {
		r.journal.close()
		return nil, err
	}
	r.client.Warm()
	r.emit(Event{
		Type: EventStart, RunID: r.ID, SessionID: session(r.ID, nil),
		Model: cmp.Or(o.Model, r.model.name), Scripted: r.model.scripted, Resumed: o.Resume != "",
	})
	for _, call := range unknown {
		r.emit(unknownEvent(call))
	}
	return r, nil
}

// openModels opens the run's model, and tries those of its sub-agents, so that a
// missing key is found before any work is done.
func (r *Run) openModels(override string) (err error) {
	if override == "" && r.agent.Model == "" {
		return SetupError{fmt.Errorf(`agent %q has no model: set model = "PROVIDER/MODEL" in its block, or pass --model`, r.agent.Name)}
	}
	if r.model, err = openModel(r.agent, cmp.Or(override, r.agent.Model)); err != nil {
		return err
	}
	for _, sub := range r.host.Agents() {
		if sub != r.agent {
			if _, err := openModel(sub, sub.Model); err != nil {
				return fmt.Errorf("sub-agent %q: %w", sub.Name, err)
			}
		}
	}
	return nil
}

// Close lets another process resume the run.
func (r *Run) Close() {
	r.client.Close()
	r.journal.close()
}

// Unfinished reports whether the model has yet to answer the last prompt.
func (r *Run) Unfinished() bool {
	if len(r.turns) == 0 {
		return false
	}
	last := r.turns[len(r.turns)-1]
	return last.Role != model.RoleAssistant || len(last.Calls) > 0
}

// Say gives the agent a prompt, and returns its answer. With no prompt it goes on
// from where the run stopped.
func (r *Run) Say(ctx context.Context, prompt string) (string, error) {
	if prompt == "" && len(r.turns) == 0 {
		return "", SetupError{errors.New("the run has no prompt yet: give one")}
	}
	if limit := r.agent.Timeout; limit > 0 {
		// Only work counts, and not the time that a chat waits for its next prompt.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit-r.worked, r.reached(OutcomeTimeout, limit))
		defer cancel()
		defer func(began time.Time) { r.worked += time.Since(began) }(time.Now())
	}
	if r.journal != nil {
		var release func()
		ctx, release = r.journal.lease.bound(ctx)
		defer release()
	}
	ctx, span := telemetry.Invoke(ctx, r.agent.Name, r.ID, r.model.traced)
	err := r.converse(context.WithValue(ctx, runKey{}, r), prompt)
	if err != nil && ctx.Err() != nil {
		err = interruption(ctx)
	}
	span.EndRun(Outcome(err))
	if err != nil {
		_ = r.record(nil) // for the tokens and troubles since the last turn; err matters more
		return "", err
	}
	return r.turns[len(r.turns)-1].Text, nil
}

// End tells the monitor how the run ended.
func (r *Run) End(ctx context.Context, answer string, err error) {
	_ = r.settle(context.WithoutCancel(ctx), showTime) // the log says if an observer is behind
	usage := r.used()
	e := Event{Type: EventEnd, RunID: r.ID, SessionID: session(r.ID, nil), Outcome: Outcome(err), Text: answer, Usage: &usage}
	if err != nil {
		e.Reason = err.Error()
	}
	r.emit(e)
}

func (r *Run) emit(e Event) {
	e.Agent = cmp.Or(e.Agent, r.agent.Name)
	r.monitor.emit(e)
}

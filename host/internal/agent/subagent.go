package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// metaRun names, in the _meta of a sub-agent's result, how its run went.
const metaRun = "belay/run"

const taskSchema = `{"type":"object","properties":{"task":{"type":"string",` +
	`"description":"What the agent is to do, with all that it needs to know: it sees nothing else of this conversation."}},"required":["task"]}`

// runKey holds, in the context of a call, the run that it is part of.
type runKey struct{}

type subAgent struct {
	host  *boot.Host
	agent *boot.Agent
	// logging is the monitor under `serve` and `call`, where no run is around it.
	logging *Monitor
}

// Tool returns the server that offers an agent as a tool. It needs no key yet.
func Tool(host *boot.Host, a *boot.Agent) (upstream.Local, error) {
	if !a.HasModel() {
		return nil, errors.New(`it has no model: set model = "PROVIDER/MODEL" in its block`)
	}
	if strings.HasPrefix(a.Model, scriptedPrefix) {
		if _, err := openModel(a, a.Model); err != nil {
			return nil, err
		}
	}
	logging, err := NewMonitor(nil, func(e Event) { a.Gateway.Log.Warn(sdk.Printable(e.Reason)) })
	return &subAgent{host, a, logging}, err
}

func (s *subAgent) Tools() []rawjson.Value {
	description := cmp.Or(s.agent.Description, fmt.Sprintf("Gives a task to the agent %s, and returns its answer.", s.agent.Name))
	return []rawjson.Value{`{"name":` + rawjson.String(s.agent.Name) + `,"description":` + rawjson.String(description) + `,"inputSchema":` + taskSchema + `}`}
}

// Call runs the agent inside the call that ctx is for.
func (s *subAgent) Call(ctx context.Context, _ string, arguments rawjson.Value) (rawjson.Value, error) {
	task := arguments.Get("task").Text()
	if strings.TrimSpace(task) == "" {
		return sdk.ErrorResult("task must be a text that says what the agent is to do"), nil
	}
	r := &Run{host: s.host, agent: s.agent, monitor: s.logging}
	if r.outer, _ = ctx.Value(runKey{}).(*Run); r.outer != nil {
		r.monitor = r.outer.monitor
	}
	answer, err := r.runNested(ctx, task)
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	result := sdk.TextResult(answer)
	if err != nil {
		why := err.Error()
		if Outcome(err) == sdk.OutcomeError {
			why = fmt.Sprintf("agent %q failed: %s", s.agent.Name, why)
		}
		result = sdk.ErrorResult(why + "\nThe task is not done, though calls that it made may have taken effect.")
		if Outcome(err) != OutcomeFailOn {
			r.emit(Event{Type: EventUnavailable, Server: s.agent.Name, Reason: why})
		}
	}
	used := r.used()
	told := new(rawjson.Object).Add("outcome", rawjson.String(Outcome(err))).Add("turns", rawjson.Int(int64(r.asked))).
		Add("tokens", rawjson.Int(used.Input+used.Output))
	if r.model.scripted {
		told.Add("scripted", rawjson.True)
	}
	return result.WithPath([]string{"_meta", metaRun}, told.Value()), nil
}

func (r *Run) runNested(ctx context.Context, task string) (answer string, err error) {
	if r.model, err = openModel(r.agent, r.agent.Model); err != nil {
		return "", err
	}
	if r.model.scripted {
		r.notice(Event{Type: EventWarning, Reason: fmt.Sprintf("the model of %s is scripted: it replays a file", r.agent.Name)})
	}
	if r.client, err = r.agent.Gateway.Connect(gateway.NestOf(ctx).SubAgent()); err != nil {
		return "", err
	}
	defer r.client.Close()
	return r.Say(ctx, task)
}

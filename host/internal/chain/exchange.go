package chain

import (
	"context"
	"time"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Exchange is a request with its response, or a notification.
type Exchange struct {
	// Frame is replaced, never changed, when a hook labels it.
	Frame *protocol.Frame
	Host  Host

	Method                   string
	FromServer, Notification bool
	Server                   string
	// Tool is set for a call.
	Tool   *Tool
	Params rawjson.Value
	// Edited says that a hook changed Params.
	Edited bool

	// The response. Outcome is empty until there is one.
	Result          rawjson.Value
	Err             wire.Error
	Outcome, Reason string
	// Task says that the result only names a task.
	Task     bool
	Duration time.Duration

	// Catalog and Instructions are set for a listing of tools.
	Catalog      []*Tool
	Instructions map[string]string
	// Unchecked says that a hook failed, and on_failure let the exchange pass.
	Unchecked bool

	original   rawjson.Value // Params before any edit
	start      time.Time
	steps      []step
	unobserved bool
}

// Host is what a hook can ask of the gateway.
type Host interface {
	// Nested serves a hook's listing or call inside the given frame.
	Nested(ctx context.Context, parent *protocol.Frame, request *protocol.Request) *protocol.Reply
	// Approve lets a call go on if a person has approved it. If not, it gives the
	// call a response: the question, or a denial.
	Approve(ex *Exchange, reason string)
}

// Respond gives the exchange its response.
func (ex *Exchange) Respond(ctx context.Context, result rawjson.Value, err error) {
	ex.Result, ex.Err, ex.Reason, ex.Task = "", "", "", false
	if err != nil {
		if ex.Err, ex.Outcome = wire.AsError(err), sdk.OutcomeError; ctx.Err() != nil {
			ex.Outcome = sdk.OutcomeCancelled
		}
		return
	}
	ex.Result, ex.Outcome = result, sdk.OutcomeOK
	for key, value := range result.Members() {
		switch {
		case key == "resultType" && value.Text() == "input_required":
			ex.Outcome = sdk.OutcomeInputRequired
			return
		case key == "isError" && value.Bool():
			ex.Outcome = sdk.OutcomeError
		case key == "resultType" && value.Text() == "task", key == "task" && value.Get("taskId").Exists():
			ex.Task = true
		}
	}
}

// Deny refuses the exchange. A call gets a result, which a model can read, and
// anything else an error.
func (ex *Exchange) Deny(reason string) {
	text := "Denied: " + reason
	if ex.Outcome != "" && ex.Outcome != sdk.OutcomeDenied && ex.Method == wire.CallTool {
		text = "The call may have run, but its result is withheld: " + reason
	}
	ex.Result, ex.Err, ex.Outcome, ex.Reason, ex.Task, ex.Catalog = "", "", sdk.OutcomeDenied, reason, false, nil
	if ex.Method == wire.CallTool {
		ex.Result = sdk.ErrorResult(text)
	} else {
		ex.Err = wire.Errorf(wire.InternalError, "%s", text)
	}
}

// Response returns the result or the error.
func (ex *Exchange) Response() (rawjson.Value, error) {
	if ex.Err != "" {
		return "", ex.Err
	}
	return ex.Result, nil
}

// message returns the exchange as a plugin is sent it. The params are those that
// reached its place, so it sees nothing that a later plugin has set.
func (ex *Exchange) message(s *Stage, sub *protocol.Subscription, at *step, response bool) *protocol.Exchange {
	m := &protocol.Exchange{
		Frame: ex.Frame, Method: ex.Method, FromServer: ex.FromServer, Server: ex.Server,
		Params: narrow(at.params, sub.Params), Carry: at.carry,
	}
	if ex.Tool != nil {
		m.Tool = ex.Tool.Name
		if mark := ex.Tool.mark(s.Name); mark != nil {
			m.Note = mark.note
		}
	}
	if !response {
		return m
	}
	m.Result, m.Error, m.Outcome, m.Reason = narrow(ex.Result, sub.Result), rawjson.Value(ex.Err).Bytes(), ex.Outcome, ex.Reason
	m.Instructions = ex.Instructions
	for _, t := range ex.listed() {
		m.Tools = append(m.Tools, t.Message())
	}
	return m
}

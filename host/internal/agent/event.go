package agent

import (
	"strings"
	"time"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// The types of event.
const (
	EventStart       = "start"
	EventText        = "text"
	EventTurn        = "turn"
	EventCall        = "call"
	EventResult      = "result"
	EventFinding     = "finding"
	EventWithheld    = "withheld"
	EventUnavailable = "unavailable"
	EventWarning     = "warning"
	EventEnd         = "end"
)

// Event is something that has happened in a run. Its JSON is a line of
// `belay run --json`, so members may be added but never changed.
type Event struct {
	Type      string    `json:"type"`
	Time      time.Time `json:"time"`
	Agent     string    `json:"agent,omitzero"`
	RunID     string    `json:"run_id,omitzero"`
	SessionID string    `json:"session_id,omitzero"`

	Model    string `json:"model,omitzero"`
	Scripted bool   `json:"scripted,omitzero"`
	Resumed  bool   `json:"resumed,omitzero"`

	Text string `json:"text,omitzero"`
	// Calls is how many calls a turn asks for.
	Calls int          `json:"calls,omitzero"`
	Usage *model.Usage `json:"usage,omitzero"`

	// ID is the model's for its call, and is also on the calls nested in that.
	ID string `json:"id,omitzero"`
	// CallID and ParentID are those of the session's events.
	CallID     string        `json:"call_id,omitzero"`
	ParentID   string        `json:"parent_id,omitzero"`
	Depth      int           `json:"depth,omitzero"`
	Plugin     string        `json:"plugin,omitzero"`
	Server     string        `json:"server,omitzero"`
	Tool       string        `json:"tool,omitzero"`
	Arguments  rawjson.Value `json:"arguments,omitzero"`
	DurationMS float64       `json:"duration_ms,omitzero"`
	Outcome    string        `json:"outcome,omitzero"`
	Reason     string        `json:"reason,omitzero"`
	Result     rawjson.Value `json:"result,omitzero"`
}

func resultEvent(t gateway.Trace) Event {
	e := Event{
		Type: EventResult, Agent: t.Agent, ID: t.Tag, Tool: t.Tool, Arguments: t.Arguments,
		DurationMS: float64(t.Duration.Microseconds()) / 1000, Outcome: t.Outcome, Reason: t.Reason, Result: t.Result,
	}
	if t.Err != nil {
		e.Reason = t.Err.Error()
	}
	return e.in(t.Frame)
}

// in returns e with its place in the session.
func (e Event) in(frame *protocol.Frame) Event {
	if frame != nil {
		e.SessionID, e.CallID, e.ParentID, e.Depth = session(frame.OriginId, frame.Labels), frame.Id, frame.ParentId, int(frame.Depth)
	}
	return e
}

// session returns the session that plugins see for a frame.
func session(origin string, labels map[string]string) string {
	return (&sdk.Exchange{Frame: sdk.Frame{OriginID: origin, Labels: labels}}).Session()
}

// runID returns the id of a run, given that or the id of its session.
func runID(id string) string { return strings.TrimPrefix(id, session("", nil)) }

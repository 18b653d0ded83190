package session

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// event is one line of the trail. An exchange that is offered twice must give the
// same line twice, since that is how readers know a repeat.
type event struct {
	Time       time.Time `json:"time"`
	Agent      string    `json:"agent"`
	SessionID  string    `json:"session_id,omitzero"`
	Source     string    `json:"session_id_source,omitzero"`
	CallID     string    `json:"call_id,omitzero"`
	ParentID   string    `json:"parent_id,omitzero"`
	Depth      int       `json:"depth"`
	Round      int       `json:"round,omitzero"`
	Method     string    `json:"method"`
	Server     string    `json:"server,omitzero"`
	Tool       string    `json:"tool,omitzero"`
	Caller     string    `json:"caller,omitzero"`
	Intent     string    `json:"intent,omitzero"`
	DurationMS float64   `json:"duration_ms"`
	Outcome    string    `json:"outcome,omitzero"`
	Reason     string    `json:"reason,omitzero"`
	Tags       tags      `json:"tags,omitzero"`

	// Of a finding.
	Plugin  string `json:"plugin,omitzero"`
	Message string `json:"message,omitzero"`

	// What `capture` asks for.
	Arguments rawjson.Value `json:"arguments,omitzero"`
	Result    rawjson.Value `json:"result,omitzero"`
	Error     rawjson.Value `json:"error,omitzero"`
}

type tags struct {
	Nested string `json:"nested"`
}

// lenient records traffic as it was, whatever its strings and keys hold.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
}

// maxText bounds text that a caller chooses, so that a few large calls cannot push
// all other events out of the trail.
const maxText = 2000

func (p *plugin) event(ctx context.Context, e *sdk.Exchange) event {
	ev := event{Time: e.Start.UTC(), Agent: p.Agent, Method: e.Method, Caller: e.Caller.Subject}
	if f := e.Finding(); f != nil {
		ev.Server, ev.Tool, ev.Plugin, ev.Message = f.Server, clip(f.Tool, maxText), f.Plugin, clip(f.Message, maxText)
		ev.place(&sdk.Exchange{Frame: f.Frame})
		return ev
	}
	ev.Server, ev.Tool, ev.Outcome, ev.Reason = e.Server, clip(e.Tool, maxText), e.Outcome, clip(e.Reason, maxText)
	ev.DurationMS = float64(e.Duration.Microseconds()) / 1000
	ev.place(e)

	args := e.Params().Get("arguments")
	if added(e, intentArg) {
		ev.Intent = clip(args.Get(intentArg).Text(), maxText)
	}
	if handle := args.Get(handleArg).Text(); p.Handles && handle != "" && e.Label(sourceLabel) == "" && takesHandles(e.Frame) {
		// A call that was refused before the chain has met no hook.
		if key, err := p.minter.key(ctx); err == nil && key.valid(handle, e.Caller) {
			ev.SessionID, ev.Source = handle, sourceSupplied
		}
	}
	if p.captures(captureArguments) {
		ev.Arguments = args
	}
	if p.captures(captureResult) {
		// The server's continuation may hold pinned values.
		ev.Result, ev.Error = e.Result().With("requestState", ""), e.RPCError()
	}
	return ev
}

// place says where in which session an exchange stands. A finding may be in none.
func (ev *event) place(e *sdk.Exchange) {
	if e.Frame.OriginID == "" {
		return
	}
	ev.SessionID, ev.Source = e.Session(), cmp.Or(e.Label(sourceLabel), e.Frame.Origin)
	ev.CallID, ev.ParentID, ev.Depth, ev.Round = e.Frame.ID, e.Frame.ParentID, e.Frame.Depth, e.Frame.Round
	if ev.Depth > 0 {
		ev.Tags.Nested = "true"
	}
}

func (ev *event) end() time.Time { return ev.Time.Add(milliseconds(ev.DurationMS)) }

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }

// clip cuts text after so many characters.
func clip(text string, length int) string {
	if len(text) <= length {
		return text
	}
	for i := range text {
		if length--; length < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

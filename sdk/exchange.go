package sdk

import (
	"slices"
	"time"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// The outcomes of an exchange.
const (
	OutcomeOK            = "ok"
	OutcomeError         = "error"
	OutcomeDenied        = "denied"
	OutcomeCancelled     = "cancelled"
	OutcomeInputRequired = "input_required"
)

// Exchange is a request with its response, or a notification, as it reached this
// plugin's place in the chain. Its fields are for reading, and its methods make
// changes. Only ListTools and CallTool may be called concurrently.
type Exchange struct {
	Method string
	// FromServer says that a server sent the request or notification.
	FromServer bool
	// Server is empty for a merged list, and for a tool that a plugin added.
	Server string
	// Tool is the server's own name for the tool that is called.
	Tool   string
	Frame  Frame
	Caller Caller
	// Outcome is set for response hooks and observers, and Reason for a denial.
	Outcome, Reason string
	// Start and Duration are set for observers.
	Start    time.Time
	Duration time.Duration

	nested
	phase   phase
	wire    *protocol.Exchange
	verdict protocol.Verdict
	// applied counts the edits that wire already shows. They are applied when the
	// hook reads, so one that only writes never copies a large message.
	applied int
}

type phase int

const (
	requestPhase phase = iota
	responsePhase
	observed
)

func (e *Exchange) read(wire *protocol.Exchange, phase phase, nested nested) {
	e.Method, e.FromServer, e.Server, e.Tool = wire.Method, wire.FromServer, wire.Server, wire.Tool
	e.Frame = readFrame(wire.Frame)
	e.Caller = Caller{Subject: wire.Frame.GetSubject(), Claims: rawjson.Own(wire.Frame.GetClaims())}
	e.Outcome, e.Reason = wire.Outcome, wire.Reason
	if phase == observed {
		e.Start, e.Duration = time.Unix(0, wire.StartUnixNanos), time.Duration(wire.DurationNanos)
	}
	e.nested, e.phase, e.wire = nested, phase, wire
}

// Params returns the params of the request or notification.
func (e *Exchange) Params() rawjson.Value { return rawjson.Own(e.edited().Params) }

// Result returns the result, which is absent before the response and when that
// is a JSON-RPC error. A tool's own error is a result with isError.
func (e *Exchange) Result() rawjson.Value { return rawjson.Own(e.edited().Result) }

// RPCError returns the JSON-RPC error object, if the response is one.
func (e *Exchange) RPCError() rawjson.Value { return rawjson.Own(e.edited().Error) }

// SetParam sets the member of the params that the keys lead to, making objects
// on the way. The absent value removes it. It is for request hooks.
func (e *Exchange) SetParam(value rawjson.Value, path ...string) {
	e.edit(e.phase == requestPhase, "params and arguments can be edited only by a Call or Request hook", value, path)
}

// SetResult is like [Exchange.SetParam] for the result, and with no keys replaces
// it. It is for response hooks, when there is a result.
func (e *Exchange) SetResult(value rawjson.Value, path ...string) {
	e.edit(e.phase == responsePhase && len(e.wire.Error) == 0, "SetResult needs a response hook and a result; to answer in the server's place, use Answer", value, path)
}

// SetRPCError is like [Exchange.SetResult] for a response that is an error.
func (e *Exchange) SetRPCError(value rawjson.Value, path ...string) {
	e.edit(e.phase == responsePhase && len(e.wire.Error) > 0, "SetRPCError needs a response hook and an error", value, path)
}

// edit panics at an edit that the host would apply to another part than meant.
func (e *Exchange) edit(allowed bool, rule string, value rawjson.Value, path []string) {
	if !allowed {
		panic(rule)
	}
	e.verdict.Edits = append(e.verdict.Edits, &protocol.Edit{Path: slices.Clone(path), Value: value.Bytes()})
}

func (e *Exchange) edited() *protocol.Exchange {
	part := &e.wire.Result
	if e.phase == requestPhase {
		part = &e.wire.Params
	} else if len(e.wire.Error) > 0 {
		part = &e.wire.Error
	}
	for _, edit := range e.verdict.Edits[e.applied:] {
		*part = rawjson.Own(*part).WithPath(edit.Path, rawjson.Own(edit.Value)).Bytes()
	}
	e.applied = len(e.verdict.Edits)
	return e.wire
}

// Answer gives the result in the server's place. From a request hook, the
// request then goes no further. See [TextResult].
func (e *Exchange) Answer(result rawjson.Value) {
	e.verdict.Decision = &protocol.Verdict_Answer{Answer: result.Bytes()}
}

// Note returns what this plugin's List hook attached to the tool that is called.
func (e *Exchange) Note() rawjson.Value { return rawjson.Own(e.wire.Note) }

// Carry returns what this plugin's request hook handed on.
func (e *Exchange) Carry() rawjson.Value { return rawjson.Own(e.wire.Carry) }

// SetCarry hands a value from a request hook to this plugin's response hook and
// observer. The host keeps it, so it outlives a restart of the plugin.
func (e *Exchange) SetCarry(value rawjson.Value) {
	e.wire.Carry, e.verdict.Carry = value.Bytes(), value.Bytes()
}

// Label returns a label of the frame, or "".
func (e *Exchange) Label(name string) string { return e.Frame.Labels[name] }

// SetLabel labels the frame, for later plugins and nested calls to read.
func (e *Exchange) SetLabel(name, value string) {
	if e.verdict.Labels == nil {
		e.verdict.Labels = map[string]string{}
	}
	e.verdict.Labels[name] = value
	if e.Frame.Labels == nil {
		e.Frame.Labels = map[string]string{}
	}
	e.Frame.Labels[name] = value
}

// Session returns the id of the session that the exchange belongs to. A model can
// drop its handle and so start another: count a budget by [Caller].
func (e *Exchange) Session() string {
	if id := e.Label(SessionLabel); id != "" {
		return id
	}
	return "ses_" + e.Frame.OriginID
}

// Catalog returns the tools of a response to [MethodList].
func (e *Exchange) Catalog() *Catalog {
	return &Catalog{Tools: readTools(e.wire.Tools), Instructions: e.wire.Instructions}
}

// Finding returns the finding of a [MethodFinding], and nil for any other method.
func (e *Exchange) Finding() *Finding {
	f := e.wire.Finding
	if f == nil {
		return nil
	}
	return &Finding{Key: f.Key, Message: f.Message, Server: f.Server, Tool: f.Tool, Frame: readFrame(f.Frame), Plugin: f.Plugin}
}

package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// hook asks one plugin for its verdict, if it subscribes, and applies it.
func (c *Chain) hook(ctx context.Context, s *Stage, ex *Exchange, at *step, response bool) {
	role := protocol.Subscription_ROLE_REQUEST_HOOK
	if response {
		role = protocol.Subscription_ROLE_RESPONSE_HOOK
	}
	sub := s.subscription(role, ex, at)
	if sub == nil {
		return
	}
	m, frame := ex.message(s, sub, at, response), ex.Frame
	if mark := ex.Tool.mark(s.Name); mark != nil && len(mark.late) > 0 {
		caller := config.Caller{Subject: frame.Subject, Claims: rawjson.Own(frame.Claims)}
		m.Late = s.Binding.Resolve(mark.late, caller, at.params.Get("arguments"), ex.Tool.Original.Get("inputSchema"))
	}
	ctx, measured := s.Meter.Hook(ctx, response)
	verdict, err := s.Plugin.Hook(ctx, m, response, func(ctx context.Context, r *protocol.Request) *protocol.Reply {
		return ex.Host.Nested(ctx, frame, r)
	})
	var edited rawjson.Value
	if err == nil {
		edited, err = ex.check(verdict, len(m.Tools), response)
	}
	measured.End(ctx, verdict, err)
	before := ex.Outcome
	switch {
	case err != nil && ctx.Err() != nil:
		ex.Respond(ctx, "", context.Cause(ctx))
	case err != nil && (s.Block.AllowOnFailure || s.Block.Audit):
		c.log.Warn("a check could not run, and the exchange passes", "plugin", s.Name, "method", ex.Method, "error", err)
		ex.Unchecked = true
	case err != nil:
		c.log.Warn("a check could not run, and the exchange is denied", "plugin", s.Name, "method", ex.Method, "error", err)
		ex.Deny(fmt.Sprintf("the %s check could not run: %v", s.Name, err))
	case s.Block.Audit:
		ex.keep(s, at, verdict)
		c.audit(s, ex, verdict)
	default:
		ex.keep(s, at, verdict)
		ex.apply(ctx, verdict, edited, response)
	}
	if ex.Outcome == sdk.OutcomeDenied && before != sdk.OutcomeDenied {
		s.Meter.Denials.Add(1)
	}
}

// check returns the params or response as a verdict leaves it, or an error if
// the verdict is a failure or makes no sense. It changes nothing.
func (ex *Exchange) check(v *protocol.Verdict, listed int, response bool) (rawjson.Value, error) {
	switch d := v.Decision.(type) {
	case *protocol.Verdict_Failure:
		return "", errors.New(d.Failure)
	case *protocol.Verdict_Deny:
		return "", nil
	case *protocol.Verdict_Ask:
		if response || ex.Method != wire.CallTool {
			return "", errors.New("it asked for approval of something other than a call")
		}
	case *protocol.Verdict_Answer:
		if answer := rawjson.Own(d.Answer); !answer.IsObject() || rawjson.Check(answer) != nil || ex.Method == wire.ListTools {
			return "", errors.New("its answer is no result for this request")
		}
	}
	if err := checkToolEdits(v.Tools, listed); err != nil {
		return "", fmt.Errorf("its verdict has %w", err)
	}
	if len(v.Edits) == 0 {
		return "", nil
	}
	edited := ex.Params
	if response {
		edited = cmp.Or(ex.Result, rawjson.Value(ex.Err))
	}
	// Edits that stay inside the arguments leave the rest as it was checked.
	inside := !response
	for _, edit := range v.Edits {
		value := rawjson.Own(edit.Value)
		if value != "" && rawjson.Check(value) != nil {
			return "", errors.New("its edit is not JSON with one reading")
		}
		edited, inside = edited.WithPath(edit.Path, value), inside && len(edit.Path) > 1 && edit.Path[0] == "arguments"
	}
	if inside && ex.Method == wire.CallTool {
		return edited, nil
	}
	if key := wire.NameKey(ex.Method); !response && key != "" && edited.Get(key).Text() != ex.Params.Get(key).Text() {
		return "", fmt.Errorf("it changed the request's %s", key)
	}
	if !edited.IsObject() || (!response && ex.Method == wire.CallTool && !edited.Get("arguments").IsObject()) {
		return "", errors.New("its edit leaves no object")
	}
	return edited, nil
}

// keep stores what is private to the plugin, and its edits of a catalog.
func (ex *Exchange) keep(s *Stage, at *step, v *protocol.Verdict) {
	if len(v.Carry) > 0 {
		at.carry = v.Carry
	}
	if _, denied := v.Decision.(*protocol.Verdict_Deny); len(v.Tools) > 0 && !denied {
		ex.editTools(s, v.Tools)
	}
}

func (ex *Exchange) apply(ctx context.Context, v *protocol.Verdict, edited rawjson.Value, response bool) {
	if len(v.Labels) > 0 {
		labels := maps.Clone(v.Labels)
		for name, value := range ex.Frame.Labels {
			if _, set := labels[name]; !set {
				labels[name] = value
			}
		}
		ex.Frame = CopyFrame(ex.Frame)
		ex.Frame.Labels = labels
	}
	switch {
	case edited == "":
	case !response:
		ex.Params, ex.Edited = edited, true
	case ex.Err != "":
		ex.Err = wire.Error(edited)
	case ex.Outcome == sdk.OutcomeDenied:
		ex.Result = edited
	default:
		ex.Respond(ctx, edited, nil)
	}
	switch d := v.Decision.(type) {
	case *protocol.Verdict_Deny:
		ex.Deny(d.Deny)
	case *protocol.Verdict_Answer:
		ex.Respond(ctx, rawjson.Own(d.Answer), nil)
	case *protocol.Verdict_Ask:
		ex.Host.Approve(ex, d.Ask)
	}
}

// CopyFrame returns a copy that shares the frame's claims and labels.
func CopyFrame(f *protocol.Frame) *protocol.Frame {
	return &protocol.Frame{
		Id: f.Id, ParentId: f.ParentId, Depth: f.Depth, Round: f.Round, Subject: f.Subject, Claims: f.Claims,
		Origin: f.Origin, OriginId: f.OriginId, Audience: f.Audience, Labels: f.Labels,
	}
}

// audit logs what a verdict would have done. It never logs an edit's value.
func (c *Chain) audit(s *Stage, ex *Exchange, v *protocol.Verdict) {
	log := c.log.With("plugin", s.Name, "method", ex.Method, "call_id", ex.Frame.Id)
	if ex.Tool != nil {
		log = log.With("server", ex.Server, "tool", ex.Tool.Name)
	}
	switch d := v.Decision.(type) {
	case *protocol.Verdict_Deny:
		log.Warn("audit: would deny", "reason", d.Deny)
		return // nothing else in a denial has been checked
	case *protocol.Verdict_Ask:
		log.Warn("audit: would ask for approval", "reason", d.Ask)
	case *protocol.Verdict_Answer:
		log.Warn("audit: would answer")
	default:
		if len(v.Edits) > 0 {
			log.Warn("audit: would edit", "edits", len(v.Edits))
		}
	}
	listed := ex.listed()
	for _, edit := range v.Tools {
		if edit.Withhold != "" && edit.Index != nil {
			log.Warn("audit: would withhold", "tool", listed[edit.GetIndex()].Name, "reason", edit.Withhold)
		}
	}
}

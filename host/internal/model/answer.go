package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// An answer is a reply while it arrives.
type answer struct {
	request Request
	catalog *catalog

	text   strings.Builder
	calls  []Call
	blocks []rawjson.Value
	usage  Usage
	// stop is StopDone also when there are calls: providers differ on that.
	stop Stop
	// detail is the provider's own word on why it stopped.
	detail string
}

var stopErrors = map[Stop]error{StopRefused: ErrRefused, StopCutOff: ErrCutOff, StopContextFull: ErrContextFull}

func (a *answer) say(text string) {
	a.text.WriteString(text)
	if text != "" && a.request.OnText != nil {
		a.request.OnText(text)
	}
}

// call adds a call. It returns it with the id and the arguments that are to be
// sent back, which are always ones that the provider can read.
func (a *answer) call(id, name, arguments string) Call {
	taken := func(c Call) bool { return c.ID == id }
	// Some servers give no ids, and some count from zero in every turn.
	for n := len(a.calls); id == "" || slices.ContainsFunc(a.calls, taken) ||
		slices.ContainsFunc(a.request.Turns, func(t Turn) bool { return slices.ContainsFunc(t.Calls, taken) }); n++ {
		id = callID(len(a.request.Turns), n)
	}
	call := newCall(id, name, arguments)
	a.calls = append(a.calls, a.catalog.restore(call))
	return call
}

// finish records the provider's reason to stop, given what each one means.
func (a *answer) finish(reason string, meanings map[string]Stop) error {
	if a.stop = meanings[reason]; a.stop == "" {
		return fmt.Errorf("the model stopped before it had finished, for the reason %q", reason)
	}
	return nil
}

func (a *answer) reply(native Native, err error) (Reply, error) {
	reply := Reply{Turn: Turn{Role: RoleAssistant, Text: a.text.String()}, Usage: a.usage, LeftOut: a.catalog.leftOut}
	if err != nil {
		if errors.Is(err, ErrContextFull) {
			reply.Stop = StopContextFull
		}
		return reply, err
	}
	reply.Stop = a.stop
	// The calls of an unfinished answer may be cut short, so none is kept.
	if err := stopErrors[a.stop]; err != nil {
		if a.detail != "" {
			err = fmt.Errorf("%w: %s", err, a.detail)
		}
		return reply, err
	}
	if len(a.calls) > 0 {
		reply.Stop, reply.Turn.Calls = StopCalls, a.calls
	}
	if len(a.blocks) > 0 {
		native.Blocks = rawjson.Array(a.blocks...)
		reply.Turn.Native = native
	}
	return reply, nil
}

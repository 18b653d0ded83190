package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A step is a turn, the tool turns that follow it, and their messages.
type step struct {
	turns    []Turn
	messages []rawjson.Value
}

// messages returns the conversation in the API's form. A step is converted
// once: comparing it later is quick, as its strings are the very same ones.
func (r *remote) messages(turns []Turn) ([]rawjson.Value, error) {
	if len(turns) == 0 {
		return nil, errors.New("the conversation is empty")
	}
	messages := make([]rawjson.Value, 0, len(turns))
	for i, start := 0, 0; start < len(turns); i++ {
		end := start + 1
		for end < len(turns) && turns[end].Role == RoleTool {
			end++
		}
		if i == len(r.steps) || !slices.EqualFunc(r.steps[i].turns, turns[start:end], sameTurn) {
			converted, err := r.convert(turns[start], turns[start+1:end])
			if err != nil {
				return nil, fmt.Errorf("turn %d of the conversation: %w", start+1, err)
			}
			kept := slices.Clone(turns[start:end])
			kept[0].Calls = slices.Clone(kept[0].Calls)
			r.steps = append(r.steps[:i], step{kept, converted})
		}
		messages = append(messages, r.steps[i].messages...)
		start = end
	}
	return messages, nil
}

func sameTurn(a, b Turn) bool {
	return a.Role == b.Role && a.Text == b.Text && a.Native == b.Native &&
		a.CallID == b.CallID && a.Result == b.Result && slices.Equal(a.Calls, b.Calls)
}

func (r *remote) convert(turn Turn, answers []Turn) ([]rawjson.Value, error) {
	switch {
	case turn.Role != RoleUser && turn.Role != RoleAssistant:
		return nil, fmt.Errorf("the role %q cannot stand here", turn.Role)
	case len(answers) != len(turn.Calls):
		return nil, fmt.Errorf("it has %d calls but %d results", len(turn.Calls), len(answers))
	case turn.Role == RoleUser && turn.Text == "":
		return nil, errors.New("the user's text is empty")
	case turn.Role == RoleUser:
		return []rawjson.Value{r.dialect.user(turn.Text)}, nil
	}

	foreign := turn.Native.API != r.dialect.api() || turn.Native.Model != r.endpoint.String()
	if foreign {
		turn.Native = Native{}
		// Every API refuses an empty message.
		if turn.Text == "" && len(turn.Calls) == 0 {
			return nil, nil
		}
	}
	// Results go in the order of the calls, which is all that Gemini matches by.
	turn.Calls = slices.Clone(turn.Calls)
	results := make([]result, len(turn.Calls))
	for i := range turn.Calls {
		call := &turn.Calls[i]
		at := slices.IndexFunc(answers, func(t Turn) bool { return t.CallID == call.ID })
		if at < 0 {
			return nil, fmt.Errorf("call %q has no result", call.ID)
		}
		call.Tool = plainName(call.Tool)
		if foreign {
			call.ID = plainName(call.ID)
		}
		results[i] = newResult(*call, answers[at].Result)
	}
	messages := r.dialect.assistant(turn)
	if len(results) > 0 {
		messages = append(messages, r.dialect.results(turn, results)...)
	}
	return messages, nil
}

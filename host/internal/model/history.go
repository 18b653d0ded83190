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
	// images are all of its results', and the messages lack the first dropped of them.
	images  []imageSize
	dropped int
}

// messages returns the conversation in the API's form. A step is converted
// once: comparing it later is quick, as its strings are the very same ones.
func (r *remote) messages(turns []Turn) ([]rawjson.Value, error) {
	if len(turns) == 0 {
		return nil, errors.New("the conversation is empty")
	}
	i := 0
	for start := 0; start < len(turns); i++ {
		end := start + 1
		for end < len(turns) && turns[end].Role == RoleTool {
			end++
		}
		if i == len(r.steps) || !slices.EqualFunc(r.steps[i].turns, turns[start:end], sameTurn) {
			kept := slices.Clone(turns[start:end])
			kept[0].Calls = slices.Clone(kept[0].Calls)
			converted, err := r.convert(kept, 0)
			if err != nil {
				return nil, fmt.Errorf("turn %d of the conversation: %w", start+1, err)
			}
			r.steps = append(r.steps[:i], converted)
		}
		start = end
	}
	return r.join(r.steps[:i])
}

// join returns the messages of steps, without the images that a request has no room for.
func (r *remote) join(steps []step) (messages []rawjson.Value, err error) {
	messages = make([]rawjson.Value, 0, 2*len(steps))
	over := surplus(steps)
	for i, s := range steps {
		dropped := min(over, len(s.images))
		if over -= dropped; dropped != s.dropped {
			if s, err = r.convert(s.turns, dropped); err != nil {
				return nil, err
			}
			steps[i] = s
		}
		messages = append(messages, s.messages...)
	}
	return messages, nil
}

func sameTurn(a, b Turn) bool {
	return a.Role == b.Role && a.Text == b.Text && a.Native == b.Native &&
		a.CallID == b.CallID && a.Result == b.Result && slices.Equal(a.Calls, b.Calls)
}

// convert makes a step of turns, and leaves out the first drop of its images.
func (r *remote) convert(turns []Turn, drop int) (step, error) {
	s, turn, answers := step{turns: turns, dropped: drop}, turns[0], turns[1:]
	switch {
	case turn.Role != RoleUser && turn.Role != RoleAssistant:
		return s, fmt.Errorf("the role %q cannot stand here", turn.Role)
	case len(answers) != len(turn.Calls):
		return s, fmt.Errorf("it has %d calls but %d results", len(turn.Calls), len(answers))
	case turn.Role == RoleUser && turn.Text == "":
		return s, errors.New("the user's text is empty")
	case turn.Role == RoleUser:
		s.messages = []rawjson.Value{r.dialect.user(turn.Text)}
		return s, nil
	}

	foreign := turn.Native.API != r.dialect.api() || turn.Native.Model != r.endpoint.String()
	if foreign {
		turn.Native = Native{}
		// Every API refuses an empty message.
		if turn.Text == "" && len(turn.Calls) == 0 {
			return s, nil
		}
	}
	// Results go in the order of the calls, which is all that Gemini matches by.
	turn.Calls = slices.Clone(turn.Calls)
	results := make([]result, len(turn.Calls))
	for i := range turn.Calls {
		call := &turn.Calls[i]
		at := slices.IndexFunc(answers, func(t Turn) bool { return t.CallID == call.ID })
		if at < 0 {
			return s, fmt.Errorf("call %q has no result", call.ID)
		}
		call.Tool = plainName(call.Tool)
		if foreign {
			call.ID = plainName(call.ID)
		}
		results[i] = newResult(*call, answers[at].Result)
		for _, image := range results[i].images {
			s.images = append(s.images, image.size)
		}
		drop -= results[i].drop(drop)
	}
	s.messages = r.dialect.assistant(turn)
	if len(results) > 0 {
		s.messages = append(s.messages, r.dialect.results(turn, results)...)
	}
	return s, nil
}

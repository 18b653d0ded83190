package model

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const scriptForm = `a script looks like [{"calls": [{"tool": "NAME", "arguments": {}}]}, {"text": "Done."}]`

type script struct {
	path  string
	turns []scriptTurn
}

type scriptTurn struct {
	Text  string `json:"text"`
	Calls []struct {
		Tool      string        `json:"tool"`
		Arguments rawjson.Value `json:"arguments"`
	} `json:"calls"`
}

// Scripted returns a model that replays the turns in a JSON file:
//
//	[
//	  {"text": "Let me look.", "calls": [{"tool": "lookup", "arguments": {"id": 7}}]},
//	  {"text": "It is paid."}
//	]
//
// It picks a turn by counting the assistant turns so far, so a resumed
// conversation goes on where it stopped.
func Scripted(path string) (Model, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the model's script: %w", err)
	}
	if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		return nil, fmt.Errorf("script %s is UTF-16: save it as UTF-8", path)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	s := &script{path: path}
	if err := json.Unmarshal(text, &s.turns, json.RejectUnknownMembers(true)); err != nil {
		offset, problem := scriptProblem(err)
		line := 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n"))
		return nil, fmt.Errorf("script %s:%d: %s; %s", path, line, problem, scriptForm)
	}
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("script %s: %w; %s", path, err, scriptForm)
	}
	return s, nil
}

// scriptProblem describes a decoding error without the names of Go types.
func scriptProblem(err error) (offset int64, problem string) {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		if errors.Is(err, json.ErrUnknownName) {
			return semantic.ByteOffset, fmt.Sprintf("unknown member %q", semantic.JSONPointer.LastToken())
		}
		return semantic.ByteOffset, fmt.Sprintf("the value at %q has the wrong type", cmp.Or(semantic.JSONPointer, "/"))
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return syntactic.ByteOffset, fmt.Sprintf("not valid JSON: %v", syntactic.Err)
	}
	return 0, err.Error()
}

func (s *script) check() error {
	if len(s.turns) == 0 {
		return errors.New("it has no turns")
	}
	for i, turn := range s.turns {
		if turn.Text == "" && len(turn.Calls) == 0 {
			return fmt.Errorf("turn %d has neither text nor calls", i+1)
		}
		for j, call := range turn.Calls {
			if call.Tool == "" {
				return fmt.Errorf("call %d of turn %d names no tool", j+1, i+1)
			}
			if call.Arguments.Exists() && !call.Arguments.IsObject() {
				return fmt.Errorf("the arguments of call %d of turn %d are not an object", j+1, i+1)
			}
		}
	}
	return nil
}

func (s *script) Next(ctx context.Context, request Request) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	played := 0
	for _, turn := range request.Turns {
		if turn.Role == RoleAssistant {
			played++
		}
	}
	if played >= len(s.turns) {
		return Reply{}, fmt.Errorf("script %s has no turn %d: add one, with only text to end the run", s.path, played+1)
	}
	next := s.turns[played]
	reply := Reply{Turn: Turn{Role: RoleAssistant, Text: next.Text}, Stop: StopDone}
	for i, call := range next.Calls {
		reply.Stop = StopCalls
		reply.Turn.Calls = append(reply.Turn.Calls, newCall(callID(len(request.Turns), i), call.Tool, string(call.Arguments.Compact())))
	}
	if request.OnText != nil && next.Text != "" {
		request.OnText(next.Text)
	}
	return reply, nil
}

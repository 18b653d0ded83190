package model

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func scriptFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "turns.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAScriptGoesOnWhereTheConversationIs(t *testing.T) {
	path := scriptFile(t, "\ufeff[\r\n"+`{"text": "Looking.", "calls": [{"tool": "a.b", "arguments": {"n": 1.10}}, {"tool": "c"}]}, {"text": "Done."}]`)
	request, said := ask(), ""
	request.OnText = func(text string) { said += text }
	next := func() (Reply, error) { return must(Scripted(path))(t).Next(t.Context(), request) }

	first := must(next())(t)
	expect.Equal(t, first.Stop, StopCalls)
	expect.Equal(t, [2]Call(first.Turn.Calls), [2]Call{{ID: "call_1_0", Tool: "a.b", Arguments: `{"n":1.10}`}, {ID: "call_1_1", Tool: "c", Arguments: "{}"}})

	request.Turns = resumed(t, request.Turns[0], first.Turn, ResultTurn("call_1_0", "{}"), ResultTurn("call_1_1", "{}"))
	second := must(next())(t)
	expect.Equal(t, second.Stop, StopDone)
	expect.Equal(t, said, "Looking.Done.")

	request.Turns = append(request.Turns, second.Turn, UserTurn("More"))
	_, err := next()
	fails(t, err, path, "has no turn 3")
}

func TestABadScript(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "turns.json:1: not valid JSON",
		"[\n{\"text\": \"a\",}]":         "turns.json:2: not valid JSON",
		"[\n\n{\"txt\": \"a\"}]":         `turns.json:3: unknown member "txt"`,
		`{"turns": []}`:                  "a script looks like [",
		`[{"text": 1}]`:                  `"/0/text" has the wrong type`,
		`[]`:                             "no turns",
		`[{}]`:                           "turn 1 has neither text nor calls",
		`[{"calls":[{"arguments":{}}]}]`: "call 1 of turn 1 names no tool",
		`[{"calls":[{"tool":"a","arguments":[]}]}]`: "not an object",
		"\xff\xfe[\x00": "save it as UTF-8",
	} {
		_, err := Scripted(scriptFile(t, text))
		fails(t, err, want)
	}
	_, err := Scripted(filepath.Join(t.TempDir(), "absent.json"))
	fails(t, err, "absent.json")
}

package model

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="

func textResult(text string) rawjson.Value {
	return wrap("content", rawjson.Array(textBlock("text", text)))
}

// resumed returns turns as they come back from storage.
func resumed(t *testing.T, turns ...Turn) []Turn {
	t.Helper()
	turns = slices.Clone(turns)
	for i, turn := range turns {
		turns[i] = must(DecodeTurn(must(turn.Encode())(t)))(t)
	}
	return turns
}

func TestTheStoredFormOfATurn(t *testing.T) {
	for text, turn := range map[string]Turn{
		`{"role":"user","text":"Hi"}`:                                      UserTurn("Hi"),
		`{"role":"tool","call_id":"1","result":{"n":1.10,"cut":"\ud83d"}}`: ResultTurn("1", `{"n":1.10,"cut":"\ud83d"}`),
		`{"role":"assistant","calls":[{"id":"1","tool":"a.b","arguments":{},"problem":"p"}],"native":{"api":"chat","model":"p/m","blocks":["\u003c"]}}`: {
			Role: RoleAssistant, Calls: []Call{{"1", "a.b", "{}", "p"}}, Native: Native{"chat", "p/m", `["\u003c"]`},
		},
	} {
		expect.Equal(t, string(must(turn.Encode())(t)), text)
		expect.Equal(t, sameTurn(must(DecodeTurn([]byte(text)))(t), turn), true)
	}
}

func TestParallelCallsAndThinkingGoBackUnchanged(t *testing.T) {
	const arguments = `{"n":9007199254740995,"x":1.10}`
	results := map[string]string{
		"anthropic": `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"one"}]},` +
			`{"type":"tool_result","tool_use_id":"c2","content":[{"type":"text","text":"no"}],"is_error":true}]}]`,
		"responses": `{"type":"function_call_output","call_id":"c1","output":"one"},{"type":"function_call_output","call_id":"c2","output":"Error: no"}]`,
		"chat":      `{"role":"tool","tool_call_id":"c1","content":"one"},{"role":"tool","tool_call_id":"c2","content":"Error: no"}]`,
		"gemini": `{"role":"user","parts":[{"functionResponse":{"name":"a","response":{"output":"one"},"id":"c1"}},` +
			`{"functionResponse":{"name":"b","response":{"error":"no"},"id":"c2"}}]}]`,
	}
	eachAPI(t, func(t *testing.T, f fake) {
		m := f.start(t, events(f.answer(fakeCall{"c1", "a", arguments}, fakeCall{"c2", "b", "{}"})...))
		model, request := m.model(t), ask(define("a", "{}"), define("b", "{}"))
		var pieces []string
		request.OnText = func(text string) { pieces = append(pieces, text) }
		reply := must(model.Next(t.Context(), request))(t)
		expect.Equal(t, strings.Join(pieces, "|"), "Hel|lo")
		expect.Equal(t, reply.Turn.Text, "Hello")
		expect.Equal(t, reply.Stop, StopCalls)
		expect.Equal(t, reply.Usage, Usage{Input: 30, Output: 7, Cached: 20})
		expect.Equal(t, [2]Call(reply.Turn.Calls), [2]Call{{ID: "c1", Tool: "a", Arguments: arguments}, {ID: "c2", Tool: "b", Arguments: "{}"}})

		request.Turns = append(request.Turns, reply.Turn, ErrorTurn("c2", "no"), ResultTurn("c1", textResult("one")))
		expect.Equal(t, must(model.Next(t.Context(), request))(t).Stop, StopDone)
		sent := m.last().body
		expect.Holds(t, sent.Get(f.messages), f.signed, "9007199254740995", results[f.name])

		request.Turns = resumed(t, request.Turns...)
		must(m.model(t).Next(t.Context(), request))(t)
		expect.Equal(t, m.last().body, sent)
	})
}

func TestAnotherModelGetsTheCallsButNotTheThinking(t *testing.T) {
	want := map[string]string{
		"anthropic": `{"type":"tool_use","id":"ID","name":"NAME","input":{"n":1.10}}`,
		"responses": `{"type":"function_call","call_id":"ID","name":"NAME","arguments":"{\"n\":1.10}"}`,
		"chat":      `{"id":"ID","type":"function","function":{"name":"NAME","arguments":"{\"n\":1.10}"}}`,
		"gemini":    `{"functionCall":{"name":"NAME","args":{"n":1.10}},"thoughtSignature":"skip_thought_signature_validator"}`,
	}
	eachAPI(t, func(t *testing.T, f fake) {
		m := f.start(t)
		must(m.model(t).Next(t.Context(), Request{Turns: []Turn{
			UserTurn("Hi"),
			{Role: RoleAssistant, Text: "Well.", Calls: []Call{{ID: "f.a:0", Tool: "a.b", Arguments: `{"n":1.10}`}}, Native: Native{f.name, "other/m", `["private"]`}},
			ResultTurn("f.a:0", textResult("one")),
		}}))(t)
		expect.Holds(t, m.last().body, `"Well."`, strings.NewReplacer("ID", plainName("f.a:0"), "NAME", plainName("a.b")).Replace(want[f.name]))
		expect.Lacks(t, m.last().body, "private")
	})
}

func TestEmptyAndBrokenArguments(t *testing.T) {
	eachAPI(t, func(t *testing.T, f fake) {
		m := f.start(t, events(f.answer(fakeCall{"c1", "a", ""}, fakeCall{"c2", "a", `{"unclosed":`}, fakeCall{"c3", "a", "[1]"})...))
		model, request := m.model(t), ask(define("a", "{}"))
		turn := must(model.Next(t.Context(), request))(t).Turn
		expect.Equal(t, turn.Calls[0], Call{ID: "c1", Tool: "a", Arguments: "{}"})
		expect.Holds(t, turn.Calls[1].Problem, "unclosed", "Call it again")
		expect.Holds(t, turn.Calls[2].Problem, "not an object")
		expect.Lacks(t, turn.Native.Blocks, "unclosed")

		request.Turns = resumed(t, request.Turns[0], turn, ResultTurn("c1", "{}"), ErrorTurn("c2", turn.Calls[1].Problem), ErrorTurn("c3", turn.Calls[2].Problem))
		must(model.Next(t.Context(), request))(t)
		expect.Holds(t, m.last().body, "unclosed", "Call it again")
	})
}

func TestGeminiCanCorrectAMalformedCall(t *testing.T) {
	m := fakeGemini.start(t, events(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL","finishMessage":"Malformed: a("}]}`))
	model, request := m.model(t), ask(define("a", "{}"))
	turn := must(model.Next(t.Context(), request))(t).Turn
	request.Turns = append(request.Turns, turn, ErrorTurn(turn.Calls[0].ID, turn.Calls[0].Problem))
	must(model.Next(t.Context(), request))(t)
	expect.Holds(t, m.last().body, `{"functionCall":{"name":"malformed_call"`, `Write it again. Malformed: a("}}}`)
}

func TestMissingAndRepeatedIDsBecomeUnique(t *testing.T) {
	eachAPI(t, func(t *testing.T, f fake) {
		answer := events(f.answer(fakeCall{"", "a", "{}"}, fakeCall{"same", "a", "{}"})...)
		model, request := f.start(t, answer, answer).model(t), ask()
		ids := map[string]bool{"": true}
		for range 2 {
			turn := must(model.Next(t.Context(), request))(t).Turn
			request.Turns = append(request.Turns, turn)
			for _, call := range turn.Calls {
				ids[call.ID] = true
				request.Turns = append(request.Turns, ResultTurn(call.ID, "{}"))
			}
		}
		expect.Equal(t, len(ids), 5)
	})
}

func TestChatCallsThatShareAnIndex(t *testing.T) {
	m := fakeChat.start(t, events(`{"choices":[{"delta":{"tool_calls":[`+
		`{"index":0,"id":"c1","function":{"name":"a","arguments":"{}"},"extra_content":{"s":"sig"}},`+
		`{"index":0,"id":"c2","function":{"name":"b","arguments":{"n":1}}}]},"finish_reason":"tool_calls"}]}`))
	turn := must(m.model(t).Next(t.Context(), ask()))(t).Turn
	expect.Equal(t, [2]Call(turn.Calls), [2]Call{{ID: "c1", Tool: "a", Arguments: "{}"}, {ID: "c2", Tool: "b", Arguments: `{"n":1}`}})
	expect.Holds(t, turn.Native.Blocks, `"extra_content":{"s":"sig"}`)
}

func answered(result rawjson.Value) Request {
	return Request{Turns: []Turn{UserTurn("Hi"), {Role: RoleAssistant, Calls: []Call{{ID: "c", Tool: "a", Arguments: "{}"}}}, ResultTurn("c", result)}}
}

func TestTheModelGetsEveryKindOfResult(t *testing.T) {
	images := map[string]string{
		"anthropic": `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"` + pixel + `"}}`,
		"responses": `{"type":"input_image","image_url":"data:image/png;base64,` + pixel + `"}`,
		"chat":      `{"type":"image_url","image_url":{"url":"data:image/png;base64,` + pixel + `"}}`,
		"gemini":    `{"inlineData":{"mimeType":"image/png","data":"` + pixel + `"}}`,
	}
	huge := rawjson.Value(base64.StdEncoding.EncodeToString(make([]byte, maxImage)))
	eachAPI(t, func(t *testing.T, f fake) {
		m := f.start(t)
		model := m.model(t)
		for result, want := range map[rawjson.Value]string{
			`{"content":[],"structuredContent":{"n":9007199254740995}}`:                    `"{\"n\":9007199254740995}"`,
			`{"content":[{"type":"image","mimeType":"image/png","data":"` + pixel + `"}]}`: images[f.name],
			`{"content":[{"type":"image","mimeType":"image/jpg","data":"` + pixel + `"}]}`: images[f.name],
			`{"content":[{"type":"resource","resource":{"blob":"` + pixel + `"}}]}`:        images[f.name],
			`{"content":[{"type":"image","mimeType":"image/png","data":"!"}]}`:             "[image/png left out: not a PNG",
			`{"content":[{"type":"image","data":"` + huge + `"}]}`:                         "left out: over 5 MiB",
			`{"content":[{"type":"audio","mimeType":"audio/wav","data":"eA=="}]}`:          "[audio/wav left out",
			`{"content":[{"type":"resource","resource":{"uri":"x:1","text":"body"}}]}`:     `[resource x:1]\nbody`,
			`{"content":[{"type":"resource_link","uri":"x:2"}]}`:                           `\"uri\":\"x:2\"`,
			`{"content":[{"type":"text","text":""}]}`:                                      "[no content]",
		} {
			must(model.Next(t.Context(), answered(result)))(t)
			expect.Holds(t, m.last().body, want)
		}
	})
}

func TestChangedToolsAndTurnsAreNeverServedFromTheCache(t *testing.T) {
	m := fakeChat.start(t)
	model, request := m.model(t), answered(textResult("stale"))
	request.Tools = []rawjson.Value{define("stale", "{}")}
	request.Turns[1].Calls[0].Tool = "stale"
	must(model.Next(t.Context(), request))(t)
	request.Tools[0] = define("fresh", "{}")
	request.Turns[2].Result = textResult("fresh")
	must(model.Next(t.Context(), request))(t)
	request.Turns[1].Calls[0].Tool = "fresh"
	must(model.Next(t.Context(), request))(t)
	expect.Equal(t, strings.Count(string(m.last().body), "fresh"), 3)
}

func TestABrokenConversationIsNotSent(t *testing.T) {
	m, turns := fakeChat.start(t), answered("{}").Turns
	for want, turns := range map[string][]Turn{
		"is empty":               nil,
		"1 calls but 0 results":  turns[:2],
		`"tool" cannot stand`:    turns[2:],
		`call "c" has no result`: {turns[0], turns[1], ResultTurn("d", "{}")},
	} {
		_, err := m.model(t).Next(t.Context(), Request{Turns: turns})
		fails(t, err, want)
	}
	expect.Equal(t, len(m.all()), 0)
}

func TestStructuredContentIsSentUnlessTheTextSaysIt(t *testing.T) {
	const rows = `{"rows":[{"id":1,"name":"Ada"},{"id":2,"name":"Grace"},{"id":3,"name":"Edsger"}]}`
	const picture = `{"content":[{"type":"image","data":"` + pixel + `"}]}`
	for result, want := range map[rawjson.Value]string{
		textResult(rows).With("structuredContent", rows):              rows,
		textResult("ok").With("structuredContent", `{"result":"ok"}`): "ok",
		textResult("Found 3.").With("structuredContent", rows):        "Found 3.\n" + rows,
		rawjson.Value(picture).With("structuredContent", picture):     "[image 1]\n" + `{"content":[{"type":"image","data":"[see above]"}]}`,
	} {
		expect.Equal(t, newResult(Call{}, result).text, want)
	}
}

//go:build integration || live

package model

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// converse runs a conversation in which one tool works and one fails, through
// storage at each turn. It returns the assistant's turns.
func converse(t *testing.T, model Model) (said []Turn) {
	t.Helper()
	var streamed strings.Builder
	request := Request{
		Instruction: "Use the tools, in parallel. Never call one again after it fails. Quote their results.",
		Tools: []rawjson.Value{
			`{"name":"weather","description":"The weather in a city.","inputSchema":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}}`,
			`{"name":"clock.now","description":"The time.","inputSchema":{"type":"object"}}`,
		},
		OnText: func(text string) { streamed.WriteString(text) },
	}
	for _, question := range []string{"What are the weather in Oslo and the time?", "Thanks. Say goodbye."} {
		request.Turns = append(request.Turns, UserTurn(question))
		for stop := StopCalls; stop == StopCalls; {
			if len(said) == 6 {
				t.Fatalf("the model does not finish: %+v", said)
			}
			streamed.Reset()
			request.Turns = resumed(t, request.Turns...)
			reply := must(model.Next(t.Context(), request))(t)
			expect.Equal(t, streamed.String(), reply.Turn.Text)
			stop, said, request.Turns = reply.Stop, append(said, reply.Turn), append(request.Turns, reply.Turn)
			for _, call := range reply.Turn.Calls {
				result := ErrorTurn(call.ID, "the clock is broken")
				if call.Tool == "weather" {
					result = ResultTurn(call.ID, textResult("17 degrees"))
				}
				request.Turns = append(request.Turns, result)
			}
		}
	}
	return said
}

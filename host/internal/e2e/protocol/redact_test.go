package protocol_test

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func TestRedactMasksAServersQuestionsAndNotTheAnswers(t *testing.T) {
	// § stands for a secret, and then for the mask.
	questions := map[string]string{
		"elicitation/create":     `{"mode":"form","message":"Use §?","requestedSchema":{"type":"object","properties":{"password":{"type":"string","title":"§"}}}}`,
		"sampling/createMessage": `{"systemPrompt":"§","messages":[{"role":"user","content":{"type":"text","text":"password: §"}}],"maxTokens":9}`,
	}
	each(t, []raw.Kind{legacyHTTP, modernHTTP}, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, kind)
		s.Tool("ask", func(r *raw.Request) value {
			method := r.Args().Get("method")
			params := value(strings.ReplaceAll(questions[method.Text()], "§", "sk-1"))
			answer := r.Params.Get("inputResponses", "q")
			if !kind.Modern {
				answer = r.Ask(method.Text(), params).Get("result")
			} else if answer == "" {
				return `{"resultType":"input_required","inputRequests":{"q":{"method":` + method + `,"params":` + params + `}}}`
			}
			expect.Holds(t, answer, "sk-2")
			return raw.Echo(r)
		})
		belay := e2e.Serve(t, agent(t, s.Block("s", ""), `plugin "redact" {`, `keys = ["password", "mode", "maxTokens"]`, `patterns = ["sk-\\w+"]`, "}"))
		asked := make(chan value, 1)
		options := raw.Options{Capabilities: `{"elicitation":{},"sampling":{}}`, Answer: func(_ string, params value) value {
			asked <- params
			return `{"action":"accept","content":{"password":"sk-2"}}`
		}}
		eras(t, belay, options, func(t *testing.T, c *raw.Client) {
			for method, params := range questions {
				if got := c.Call("ask", value(`{"method":"`+method+`"}`)); !got.Get("result", "structuredContent").Exists() {
					t.Fatalf("got %s", got)
				}
				expect.Is(t, method, string(<-asked), strings.ReplaceAll(params, "§", "[REDACTED]"))
			}
		})
	})
}

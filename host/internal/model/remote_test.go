package model

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestSettingsAndCaching(t *testing.T) {
	want := map[string][2]string{
		"anthropic": {"/v1/messages", `{"model":"m","max_tokens":99,"stream":true,"cache_control":{"type":"ephemeral"},` +
			`"system":[{"type":"text","text":"Be brief.","cache_control":{"type":"ephemeral"}}],"thinking":{"type":"adaptive"},` +
			`"output_config":{"effort":"low"},"messages":[{"role":"user","content":[{"type":"text","text":"Hi"}]}]}`},
		"responses": {"/responses", `{"model":"m","stream":true,"store":false,"include":["reasoning.encrypted_content"],"max_output_tokens":99,` +
			`"temperature":0,"reasoning":{"effort":"low"},"instructions":"Be brief.","input":[{"role":"user","content":"Hi"}]}`},
		"chat": {"/chat/completions", `{"model":"m","stream":true,"stream_options":{"include_usage":true},"max_tokens":99,"temperature":0,` +
			`"reasoning_effort":"low","messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"}]}`},
		"gemini": {"/v1beta/models/m:streamGenerateContent?alt=sse", `{"generationConfig":{"maxOutputTokens":99,"temperature":0,"thinkingConfig":{"thinkingLevel":"LOW"}},` +
			`"systemInstruction":{"parts":[{"text":"Be brief."}]},"contents":[{"role":"user","parts":[{"text":"Hi"}]}]}`},
	}
	eachAPI(t, func(t *testing.T, f fake) {
		m, settings, request := f.start(t), Settings{MaxOutputTokens: 99, ReasoningEffort: "low"}, ask()
		if f.name != "anthropic" {
			settings.Temperature = new(0.0)
		}
		request.Instruction = "Be brief."
		must(f.open(t, m.url+"/base", settings).Next(t.Context(), request))(t)
		expect.Equal(t, m.last().uri, "/base"+want[f.name][0])
		expect.Equal(t, m.last().body, rawjson.Value(want[f.name][1]))
		expect.Equal(t, m.last().header.Get("Content-Type"), "application/json")
		expect.Holds(t, fmt.Sprint(m.last().header), testKey)
	})
}

// unfinished returns an answer with a call, up to where it would say that it ends.
func (f fake) unfinished() []string {
	all := f.answer(fakeCall{"c", "a", "{}"})
	return slices.Clip(all[:len(all)-map[string]int{"anthropic": 2, "responses": 1, "chat": 3, "gemini": 1}[f.name]])
}

func TestAnUnfinishedAnswerIsAnErrorAndHasNoCalls(t *testing.T) {
	eachAPI(t, func(t *testing.T, f fake) {
		for _, c := range []struct {
			end  []string
			stop Stop
			says string
		}{
			{f.cutOff, StopCutOff, "raise max_output_tokens"},
			{f.refusal, StopRefused, "refused to answer: Not that."},
			{[]string{`{"error":{"message":"context window exceeded"}}`}, StopContextFull, "start a new conversation"},
			{[]string{`{"type":"error","message":"Overloaded"}`}, "", "reported: Overloaded"},
			{[]string{`{"half`}, "", "not JSON"},
			{nil, "", "ended before the answer did"},
		} {
			reply, err := f.start(t, events(append(f.unfinished(), c.end...)...)).model(t).Next(t.Context(), ask())
			fails(t, err, f.provider.Name+"/m", c.says)
			expect.Equal(t, c.stop == "" || errors.Is(err, stopErrors[c.stop]), true)
			expect.Equal(t, reply.Stop, c.stop)
			expect.Equal(t, sameTurn(reply.Turn, Turn{Role: RoleAssistant, Text: "Hello"}), true)
		}
	})
}

func TestAFullContext(t *testing.T) {
	eachAPI(t, func(t *testing.T, f fake) {
		reply, err := f.start(t, status(400, f.tooLong)).model(t).Next(t.Context(), ask())
		expect.Equal(t, errors.Is(err, ErrContextFull), true)
		expect.Equal(t, reply.Stop, StopContextFull)
	})
}

func TestErrorsAreClearAndSafeToPrint(t *testing.T) {
	eachAPI(t, func(t *testing.T, f fake) {
		elsewhere := f.start(t)
		for want, handler := range map[string]http.HandlerFunc{
			"HTTP 401: bad [key] [2J; to use another key": status(401, `{"error":{"message":"bad `+testKey+`\n\u001b[2J"}}`),
			"HTTP 404: no such model; check the model":    status(404, `{"error":"no such model"}`),
			"HTTP 400: <html>":                            status(400, "<html>"),
			"redirects are not followed":                  status(307, "", "Location", elsewhere.url),
		} {
			m := f.start(t, handler)
			_, err := m.model(t).Next(t.Context(), ask())
			fails(t, err, want)
			expect.Equal(t, len(m.all()), 1)
		}
		expect.Equal(t, len(elsewhere.all()), 0)
	})
}

func TestRetries(t *testing.T) {
	eachAPI(t, func(t *testing.T, f fake) {
		busy := status(429, `{"error":{"message":"slow down"}}`, "Retry-After", "0")
		m := f.start(t, busy, status(503, "", "Retry-After", "0"))
		must(m.model(t).Next(t.Context(), ask()))(t)
		expect.Equal(t, len(m.all()), 3)
		expect.Equal(t, m.last().body, m.all()[0].body)

		_, err := f.start(t, slices.Repeat([]http.HandlerFunc{busy}, retries+1)...).model(t).Next(t.Context(), ask())
		fails(t, err, "HTTP 429: slow down")
	})
}

// inMemory serves requests without a socket, which a fake clock cannot wait for.
type inMemory http.HandlerFunc

func (handle inMemory) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	handle(recorder, request)
	response := recorder.Result()
	response.Request = request
	return response, nil
}

func TestARetryWaitsAsLongAsRetryAfterAsks(t *testing.T) {
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	eachAPI(t, func(t *testing.T, f fake) {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			handlers := []http.HandlerFunc{
				status(429, "{}", "Retry-After", "37"),
				status(503, "{}", "Retry-After", start.Add(90*time.Second).UTC().Format(http.TimeFormat)),
				events(f.answer()...),
			}
			var times []time.Duration
			http.DefaultTransport = inMemory(func(w http.ResponseWriter, r *http.Request) {
				times = append(times, time.Since(start))
				handlers[len(times)-1](w, r)
			})
			must(f.open(t, "http://127.0.0.1", Settings{}).Next(t.Context(), ask()))(t)
			expect.Equal(t, fmt.Sprint(times), "[0s 37s 1m30s]")
		})
	})
}

func TestNoRoomForTheAnswerIsAFullContext(t *testing.T) {
	m := fakeAnthropic.start(t, status(400, `{"error":{"message":"input length and max_tokens exceed context limit: 190000 + 32000 > 200000"}}`))
	_, err := m.model(t).Next(t.Context(), ask())
	expect.Equal(t, errors.Is(err, ErrContextFull), true)
}

func TestGeminiWaitsAsLongAsItIsAsked(t *testing.T) {
	for _, c := range []struct {
		handler http.HandlerFunc
		wait    time.Duration
		retry   bool
	}{
		{status(429, "", "Retry-After", "7"), 7 * time.Second, true},
		{status(429, `{"error":{"details":[{"retryDelay":"9s"}]}}`), 9 * time.Second, true},
		{status(429, "", "Retry-After", "3600"), time.Hour, false},
		{status(400, "", "Retry-After", "7"), 0, false},
	} {
		recorder := httptest.NewRecorder()
		c.handler(recorder, nil)
		wait, retry := retryWait(recorder.Result(), 0)
		expect.Equal(t, wait, c.wait)
		expect.Equal(t, retry, c.retry)
	}
}

func TestTextStreamsAndAStalledAnswerCanBeEnded(t *testing.T) {
	eachAPI(t, func(t *testing.T, f fake) {
		stall := func(w http.ResponseWriter, r *http.Request) {
			events(f.unfinished()...)(w, r)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
		model, request := f.start(t, stall, stall).model(t), ask()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		request.OnText = func(string) { cancel() }
		_, err := model.Next(ctx, request)
		expect.Equal(t, errors.Is(err, context.Canceled), true)

		model.(*remote).patience = 10 * time.Millisecond
		_, err = model.Next(t.Context(), ask())
		fails(t, err, "sent nothing for 10ms")
	})
}

func TestAnthropicGoesOnWhenItsThinkingNoLongerFitsTheTools(t *testing.T) {
	m := fakeAnthropic.start(t, status(400, `{"error":{"message":"Invalid signature. The block is bound to a different conversation."}}`))
	model := m.model(t)
	for range 2 {
		must(model.Next(t.Context(), ask()))(t)
		expect.Holds(t, m.last().body.Get("thinking"), "drop_block")
		expect.Holds(t, m.last().header.Get("Anthropic-Beta"), "thinking-binding-controls")
	}
	expect.Equal(t, len(m.all()), 3)
	expect.Lacks(t, m.all()[0].body, "drop_block")
}

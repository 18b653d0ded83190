package model

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const testKey = "key-of-the-block"

// A fake writes what one API answers, and knows where its requests keep things.
type fake struct {
	name     string
	provider config.Provider
	// answer says "Hello" in two pieces after signed thinking, then makes the
	// calls. It counts 30 input tokens, 20 of them cached, and 7 output tokens.
	answer func(calls ...fakeCall) []string
	// signed is the thinking of answer, as it must come back.
	signed           string
	cutOff, refusal  []string
	tooLong          string
	functions        func(body rawjson.Value) []rawjson.Value
	schema, messages string
}

type fakeCall struct{ id, name, arguments string }

func quoted(text string) string { return string(rawjson.String(text)) }

func toolsOf(body rawjson.Value) []rawjson.Value { return slices.Collect(body.Get("tools").Elements()) }

var fakeAnthropic = fake{
	name: "anthropic", provider: config.Provider{Name: "anthropic"}, schema: "input_schema", messages: "messages", functions: toolsOf,
	signed: `{"type":"thinking","thinking":"Hm.","signature":"c2ln+/=","later":1.10},{"type":"redacted_thinking","data":"eA=="}`,
	answer: func(calls ...fakeCall) []string {
		events := []string{
			`{"type":"message_start","message":{"usage":{"input_tokens":4,"cache_creation_input_tokens":6,"cache_read_input_tokens":20,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":"","signature":"","later":1.10}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"Hm."}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"c2ln+/="}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"redacted_thinking","data":"eA=="}}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":""}}`,
			`{"type":"content_block_delta","index":2,"delta":{"type":"text_delta","text":"Hel"}}`,
			`{"type":"ping"}`,
			`{"type":"content_block_delta","index":2,"delta":{"type":"text_delta","text":"lo"}}`,
		}
		for i, c := range calls {
			events = append(events, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":{"type":"tool_use","id":%q,"name":%q,"input":{}}}`, 3+i, c.id, c.name))
			for _, r := range c.arguments {
				events = append(events, fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"input_json_delta","partial_json":%s}}`, 3+i, quoted(string(r))))
			}
		}
		return append(events, `{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":7}}`, `{"type":"message_stop"}`)
	},
	cutOff:  []string{`{"type":"message_delta","delta":{"stop_reason":"max_tokens"}}`},
	refusal: []string{`{"type":"message_delta","delta":{"stop_reason":"refusal","stop_details":{"explanation":"Not that."}}}`},
	tooLong: `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 210000 tokens > 200000 maximum"}}`,
}

var fakeResponses = fake{
	name: "responses", provider: config.Provider{Name: "openai"}, schema: "parameters", messages: "input", functions: toolsOf,
	signed: `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln+/=","later":1.10}`,
	answer: func(calls ...fakeCall) []string {
		events := []string{
			`{"type":"response.created","response":{"error":null}}`,
			`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"c2ln+/=","later":1.10}}`,
			`{"type":"response.output_text.delta","delta":"Hel"}`, `{"type":"response.output_text.delta","delta":"lo"}`,
			`{"type":"response.output_item.done","item":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Hello"}]}}`,
		}
		for _, c := range calls {
			events = append(events, fmt.Sprintf(`{"type":"response.output_item.done","item":{"type":"function_call","call_id":%q,"name":%q,"arguments":%s}}`, c.id, c.name, quoted(c.arguments)))
		}
		return append(events, `{"type":"response.completed","response":{"usage":{"input_tokens":30,"input_tokens_details":{"cached_tokens":20},"output_tokens":7}}}`)
	},
	cutOff: []string{`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`},
	refusal: []string{
		`{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"refusal","refusal":"Not that."}]}}`,
		`{"type":"response.completed","response":{}}`,
	},
	tooLong: `{"error":{"code":"context_length_exceeded","message":"Your input is too long."}}`,
}

var fakeChat = fake{
	name: "chat", provider: config.Provider{Name: "local", Kind: "openai"}, schema: "parameters", messages: "messages",
	functions: func(body rawjson.Value) (functions []rawjson.Value) {
		for _, tool := range toolsOf(body) {
			functions = append(functions, tool.Get("function"))
		}
		return functions
	},
	signed: `"reasoning_content":"Hm.","reasoning_details":[{"data":"c2ln+/=","later":1.10}]`,
	answer: func(calls ...fakeCall) []string {
		events := []string{
			`{"choices":[{"delta":{"reasoning_content":"Hm.","reasoning_details":[{"data":"c2ln+/=","later":1.10}]}}]}`,
			`{"choices":[{"delta":{"content":"Hel"},"finish_reason":null}]}`, `{"choices":[{"delta":{"content":"lo"}}]}`,
		}
		for i, c := range calls {
			events = append(events, fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":%d,"id":%q,"function":{"name":%q}}]}}]}`, i, c.id, c.name))
		}
		for i, c := range calls {
			for _, r := range c.arguments {
				events = append(events, fmt.Sprintf(`{"choices":[{"delta":{"tool_calls":[{"index":%d,"function":{"arguments":%s}}]}}]}`, i, quoted(string(r))))
			}
		}
		return append(events, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`,
			`{"choices":[],"usage":{"prompt_tokens":30,"prompt_tokens_details":{"cached_tokens":20},"completion_tokens":7}}`, `[DONE]`)
	},
	cutOff:  []string{`{"choices":[{"delta":{},"finish_reason":"length"}]}`},
	refusal: []string{`{"choices":[{"delta":{"refusal":"Not that."},"finish_reason":"stop"}]}`},
	tooLong: `{"object":"error","message":"This model's maximum context length is 4096 tokens.","code":400}`,
}

var fakeGemini = fake{
	name: "gemini", provider: config.Provider{Name: "gemini"}, schema: "parametersJsonSchema", messages: "contents",
	functions: func(body rawjson.Value) []rawjson.Value {
		return slices.Collect(toolsOf(body)[0].Get("functionDeclarations").Elements())
	},
	signed: `{"text":"Hm.","thought":true},{"text":"Hel","thoughtSignature":"c2ln+/=","later":1.10}`,
	answer: func(calls ...fakeCall) []string {
		parts := []string{`{"text":"Hm.","thought":true}`, `{"text":"Hel","thoughtSignature":"c2ln+/=","later":1.10}`, `{"text":"lo"}`}
		for _, c := range calls {
			// Gemini's events are JSON throughout, so broken arguments can only be a string.
			if rawjson.Check(rawjson.Value(c.arguments)) != nil {
				c.arguments = quoted(c.arguments)
			}
			parts = append(parts, fmt.Sprintf(`{"functionCall":%s}`, object("name", c.name).Add("id", optional(c.id)).Add("args", rawjson.Value(c.arguments)).Value()))
		}
		for i, part := range parts {
			parts[i] = `{"candidates":[{"content":{"role":"model","parts":[` + part + `]}}]}`
		}
		return append(parts, `{"candidates":[{"content":{"parts":[{"text":""}]},"finishReason":"STOP"}],`+
			`"usageMetadata":{"promptTokenCount":30,"cachedContentTokenCount":20,"candidatesTokenCount":4,"thoughtsTokenCount":3}}`)
	},
	cutOff:  []string{`{"candidates":[{"finishReason":"MAX_TOKENS"}]}`},
	refusal: []string{`{"candidates":[{"finishReason":"SAFETY","finishMessage":"Not that."}]}`},
	tooLong: `{"error":{"code":400,"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}`,
}

var fakes = []fake{fakeAnthropic, fakeResponses, fakeChat, fakeGemini}

func eachAPI(t *testing.T, test func(*testing.T, fake)) {
	t.Helper()
	for _, f := range fakes {
		t.Run(f.name, func(t *testing.T) { test(t, f) })
	}
}

// A mock is a local provider that keeps the requests that it gets.
type mock struct {
	fake
	url string

	mu       sync.Mutex
	requests []received
}

type received struct {
	uri    string
	header http.Header
	body   rawjson.Value
}

// start serves the handlers in turn, and then plain answers.
func (f fake) start(t *testing.T, handlers ...http.HandlerFunc) *mock {
	t.Helper()
	m := &mock{fake: f}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := rawjson.Check(rawjson.Own(body)); err != nil {
			t.Errorf("the request is not JSON: %v\n%s", err, body)
		}
		m.mu.Lock()
		n := len(m.requests)
		m.requests = append(m.requests, received{r.RequestURI, r.Header, rawjson.Own(body)})
		m.mu.Unlock()
		if n < len(handlers) {
			handlers[n](w, r)
		} else {
			events(f.answer()...)(w, r)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func events(all ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range all {
			_, _ = fmt.Fprintf(w, "data: %s\r\n\r\n", event)
		}
	}
}

func status(code int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func (f fake) open(t testing.TB, url string, settings Settings) Model {
	t.Helper()
	f.provider.BaseURL, f.provider.APIKey = url, testKey
	return must(New(f.provider, "m", settings))(t)
}

func (m *mock) model(t *testing.T) Model {
	t.Helper()
	return m.open(t, m.url, Settings{})
}

func (m *mock) all() []received {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *mock) last() received {
	all := m.all()
	return all[len(all)-1]
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func ask(tools ...rawjson.Value) Request {
	return Request{Tools: tools, Turns: []Turn{UserTurn("Hi")}}
}

func define(name string, schema rawjson.Value) rawjson.Value {
	return object("name", name).Add("inputSchema", schema).Value()
}

func fails(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want one with %q", parts)
	}
	expect.Holds(t, err.Error(), parts...)
}

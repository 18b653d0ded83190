package model

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// chatAPI is Chat Completions, as Ollama, llama.cpp, vLLM and others serve it.
type chatAPI struct{ openAI }

var chatStops = map[string]Stop{
	"stop": StopDone, "eos": StopDone, "tool_calls": StopDone, "function_call": StopDone,
	"length": StopCutOff, "content_filter": StopRefused, "model_length": StopContextFull,
}

func (chatAPI) api() string { return "chat" }

func (d chatAPI) tool(t *tool) (rawjson.Value, error) {
	function, err := d.function(t)
	if err != nil {
		return "", err
	}
	return object("type", "function").Add("function", function.Value()).Value(), nil
}

func (chatAPI) assistant(turn Turn) []rawjson.Value {
	if turn.Native.Blocks.Exists() {
		return slices.Collect(turn.Native.Blocks.Elements())
	}
	var calls []rawjson.Value
	for _, call := range turn.Calls {
		calls = append(calls, chatCall(call))
	}
	return []rawjson.Value{chatAssistant(turn.Text, calls).Value()}
}

func chatAssistant(text string, calls []rawjson.Value) *rawjson.Object {
	assistant := object("role", "assistant").Add("content", rawjson.String(text))
	if len(calls) > 0 {
		assistant.Add("tool_calls", rawjson.Array(calls...))
	}
	return assistant
}

func chatCall(call Call) rawjson.Value {
	function := object("name", call.Tool).Add("arguments", rawjson.String(string(call.Arguments)))
	return object("id", call.ID).Add("type", `"function"`).Add("function", function.Value()).Value()
}

// results puts images in a message of their own, as a tool's holds only text.
func (chatAPI) results(_ Turn, results []result) []rawjson.Value {
	var messages, images []rawjson.Value
	for _, r := range results {
		messages = append(messages, object("role", "tool").Add("tool_call_id", rawjson.String(r.call.ID)).
			Add("content", rawjson.String(r.markedText())).Value())
		for i, image := range r.images {
			images = append(images, textBlock("text", r.caption(i)),
				object("type", "image_url").Add("image_url", object("url", image.url()).Value()).Value())
		}
	}
	if len(images) > 0 {
		messages = append(messages, message("user", rawjson.Array(images...)))
	}
	return messages
}

func (d chatAPI) post(ctx context.Context, p prompt) (*http.Response, error) {
	if p.instruction != "" {
		p.messages = slices.Insert(p.messages, 0, message("system", rawjson.String(p.instruction)))
	}
	// More servers know max_tokens than its successor, max_completion_tokens.
	return d.send(ctx, "chat/completions", object("model", d.model).Add("stream", rawjson.True).
		Add("stream_options", `{"include_usage":true}`).Add("max_tokens", d.maxOutputTokens()).
		Add("temperature", d.temperature()).Add("reasoning_effort", optional(d.ReasoningEffort)).
		Add("tools", p.tools).Add("messages", rawjson.Array(p.messages...)).Value())
}

// A chatMessage is an assistant message while it arrives. Each server has its
// own member for reasoning, and gets it back under the same name.
type chatMessage struct {
	calls                                []*chatPartialCall
	refusal, reasoning, reasoningContent strings.Builder
	reasoningDetails                     []rawjson.Value
}

type chatPartialCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
	// extra is where Gemini's compatible endpoint keeps its signature.
	extra rawjson.Value
}

func (chatAPI) read(events iter.Seq[rawjson.Value], a *answer) error {
	var m chatMessage
	var reason string
	for event := range events {
		if usage := event.Get("usage"); usage.IsObject() {
			a.usage = Usage{
				Input: usage.Get("prompt_tokens").Int(), Output: usage.Get("completion_tokens").Int(),
				Cached: usage.Get("prompt_tokens_details", "cached_tokens").Int(),
			}
		}
		for choice := range event.Get("choices").Elements() {
			a.say(choice.Get("delta", "content").Text())
			m.extend(choice.Get("delta"))
			reason = cmp.Or(choice.Get("finish_reason").Text(), reason)
		}
	}
	if reason == "" {
		return nil
	}
	if a.detail = m.refusal.String(); a.detail != "" {
		a.stop = StopRefused
		return nil
	}
	m.addTo(a)
	return a.finish(reason, chatStops)
}

func (m *chatMessage) extend(delta rawjson.Value) {
	m.refusal.WriteString(delta.Get("refusal").Text())
	m.reasoning.WriteString(delta.Get("reasoning").Text())
	m.reasoningContent.WriteString(delta.Get("reasoning_content").Text())
	m.reasoningDetails = slices.AppendSeq(m.reasoningDetails, delta.Get("reasoning_details").Elements())
	for piece := range delta.Get("tool_calls").Elements() {
		call := m.callFor(piece)
		call.name = cmp.Or(call.name, piece.Get("function", "name").Text())
		call.extra = cmp.Or(call.extra, piece.Get("extra_content"))
		if arguments := piece.Get("function", "arguments"); arguments.IsObject() {
			call.arguments.WriteString(string(arguments))
		} else {
			call.arguments.WriteString(arguments.Text())
		}
	}
}

// callFor returns the call that a piece continues, or a new one. Some servers
// give every call the index 0, so a new id starts a new call too.
func (m *chatMessage) callFor(piece rawjson.Value) *chatPartialCall {
	index, id := piece.Get("index").Int(), piece.Get("id").Text()
	for _, call := range slices.Backward(m.calls) {
		if call.index == index && (id == "" || id == call.id) {
			return call
		}
	}
	m.calls = append(m.calls, &chatPartialCall{index: index, id: id})
	return m.calls[len(m.calls)-1]
}

func (m *chatMessage) addTo(a *answer) {
	var calls []rawjson.Value
	for _, call := range m.calls {
		calls = append(calls, chatCall(a.call(call.id, call.name, call.arguments.String())).With("extra_content", call.extra))
	}
	if len(calls) == 0 && a.text.Len() == 0 {
		return
	}
	assistant := chatAssistant(a.text.String(), calls).
		Add("reasoning", optional(m.reasoning.String())).Add("reasoning_content", optional(m.reasoningContent.String()))
	if len(m.reasoningDetails) > 0 {
		assistant.Add("reasoning_details", rawjson.Array(m.reasoningDetails...))
	}
	a.blocks = append(a.blocks, assistant.Value())
}

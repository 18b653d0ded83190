package model

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// geminiUnsigned is the signature that Google prescribes for a call that its
// model did not make. Without one, Gemini refuses the request.
const geminiUnsigned rawjson.Value = `"skip_thought_signature_validator"`

var geminiStops = map[string]Stop{
	"STOP": StopDone, "MALFORMED_FUNCTION_CALL": StopDone, "MAX_TOKENS": StopCutOff, "CONTINUATION": StopCutOff,
	"SAFETY": StopRefused, "RECITATION": StopRefused, "LANGUAGE": StopRefused, "BLOCKLIST": StopRefused,
	"PROHIBITED_CONTENT": StopRefused, "SPII": StopRefused, "IMAGE_SAFETY": StopRefused, "MODEL_ARMOR": StopRefused,
	// Google ends a turn of calls with STOP, but imitations of its API say this.
	"FUNCTION_CALL": StopDone,
}

func (geminiAPI) api() string { return "gemini" }

// tool uses parametersJsonSchema: parameters takes only a subset of OpenAPI.
func (geminiAPI) tool(t *tool) (rawjson.Value, error) {
	return object("name", t.name).Add("description", optional(t.description)).Add("parametersJsonSchema", t.schema).Value(), nil
}

func geminiContent(role string, parts rawjson.Value) rawjson.Value {
	return object("role", role).Add("parts", parts).Value()
}

func (geminiAPI) user(text string) rawjson.Value {
	return geminiContent("user", rawjson.Array(object("text", text).Value()))
}

func (geminiAPI) assistant(turn Turn) []rawjson.Value {
	parts := turn.Native.Blocks
	if !parts.Exists() {
		made := []rawjson.Value{wrap("text", optional(turn.Text))}
		for _, call := range turn.Calls {
			made = append(made, geminiCall(call))
		}
		parts = rawjson.Array(made...)
	}
	return []rawjson.Value{geminiContent("model", parts)}
}

func geminiCall(call Call) rawjson.Value {
	return wrap("functionCall", object("name", call.Tool).Add("args", call.Arguments).Value()).With("thoughtSignature", geminiUnsigned)
}

// results puts images after the responses, since only some models take them
// inside one.
func (geminiAPI) results(asked Turn, results []result) []rawjson.Value {
	// A response repeats the id of its call, and has none if that had none.
	ids := make([]rawjson.Value, 0, len(results))
	for part := range asked.Native.Blocks.Elements() {
		if call := part.Get("functionCall"); call.Exists() {
			ids = append(ids, call.Get("id"))
		}
	}
	var parts, images []rawjson.Value
	for i, r := range results {
		key := "output"
		if r.failed {
			key = "error"
		}
		response := object("name", r.call.Tool).Add("response", object(key, r.text).Value())
		if i < len(ids) {
			response.Add("id", ids[i])
		}
		parts = append(parts, wrap("functionResponse", response.Value()))
		for j, image := range r.images {
			data := wrap("inlineData", object("mimeType", image.mediaType).Add("data", rawjson.String(image.data)).Value())
			if image.mediaType == "image/gif" {
				data = object("text", "[left out: Gemini reads no GIF]").Value()
			}
			images = append(images, object("text", r.caption(j)).Value(), data)
		}
	}
	return []rawjson.Value{geminiContent("user", rawjson.Array(append(parts, images...)...))}
}

func (d geminiAPI) post(ctx context.Context, p prompt) (*http.Response, error) {
	thinking := wrap("thinkingLevel", optional(strings.ToUpper(d.ReasoningEffort)))
	if d.ReasoningEffort == "none" {
		thinking = `{"thinkingBudget":0}`
	}
	var settings, body rawjson.Object
	settings.Add("maxOutputTokens", d.maxOutputTokens()).Add("temperature", d.temperature()).Add("thinkingConfig", thinking)
	body.Add("generationConfig", settings.Value())
	if p.instruction != "" {
		body.Add("systemInstruction", wrap("parts", rawjson.Array(object("text", p.instruction).Value())))
	}
	if p.tools.Exists() {
		body.Add("tools", `[{"functionDeclarations":`+p.tools+`}]`)
	}
	return d.send(ctx, body.Add("contents", rawjson.Array(p.messages...)).Value())
}

func (geminiAPI) read(events iter.Seq[rawjson.Value], a *answer) error {
	var reason string
	for event := range events {
		if usage := event.Get("usageMetadata"); usage.Exists() {
			a.usage = Usage{
				Input: usage.Get("promptTokenCount").Int(), Cached: usage.Get("cachedContentTokenCount").Int(),
				Output: usage.Get("candidatesTokenCount").Int() + usage.Get("thoughtsTokenCount").Int(),
			}
		}
		if blocked := event.Get("promptFeedback", "blockReason").Text(); blocked != "" {
			a.stop, a.detail = StopRefused, "the prompt was blocked as "+blocked
		}
		for candidate := range event.Get("candidates").Elements() {
			for part := range candidate.Get("content", "parts").Elements() {
				addPart(part, a)
			}
			reason = cmp.Or(candidate.Get("finishReason").Text(), reason)
			a.detail = cmp.Or(candidate.Get("finishMessage").Text(), a.detail)
		}
	}
	if reason == "" {
		return nil
	}
	// Gemini keeps a call that it cannot parse to itself. A stand-in carries the
	// error back, so that the model can correct it.
	if reason == "MALFORMED_FUNCTION_CALL" {
		a.blocks = append(a.blocks, geminiCall(a.call("", "malformed_call", "")))
		a.calls[len(a.calls)-1].Problem = strings.TrimSpace("The call could not be read, and no tool was called. Write it again. " + a.detail)
	}
	a.detail = cmp.Or(a.detail, reason)
	return a.finish(reason, geminiStops)
}

// addPart keeps parts apart as they came: a signature belongs to its own part.
func addPart(part rawjson.Value, a *answer) {
	if call := part.Get("functionCall"); call.Exists() {
		if read := a.call(call.Get("id").Text(), call.Get("name").Text(), string(call.Get("args"))); call.Get("args").Exists() {
			part = part.WithPath([]string{"functionCall", "args"}, read.Arguments)
		}
	} else if !part.Get("thought").Bool() {
		a.say(part.Get("text").Text())
	}
	if part = part.Compact(); part != `{"text":""}` {
		a.blocks = append(a.blocks, part)
	}
}

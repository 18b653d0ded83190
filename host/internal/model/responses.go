package model

import (
	"context"
	"iter"
	"net/http"
	"slices"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// responsesAPI is OpenAI's Responses API.
type responsesAPI struct{ openAI }

var responsesStops = map[string]Stop{"max_output_tokens": StopCutOff, "content_filter": StopRefused}

func (responsesAPI) api() string { return "responses" }

func (d responsesAPI) tool(t *tool) (rawjson.Value, error) {
	function, err := d.function(t)
	if err != nil {
		return "", err
	}
	// Strict mode, the default, would make every optional argument required.
	return function.Add("type", `"function"`).Add("strict", rawjson.False).Value(), nil
}

func (responsesAPI) assistant(turn Turn) []rawjson.Value {
	if turn.Native.Blocks.Exists() {
		return slices.Collect(turn.Native.Blocks.Elements())
	}
	var items []rawjson.Value
	if turn.Text != "" {
		items = append(items, message("assistant", rawjson.String(turn.Text)))
	}
	for _, call := range turn.Calls {
		items = append(items, object("type", "function_call").Add("call_id", rawjson.String(call.ID)).
			Add("name", rawjson.String(call.Tool)).Add("arguments", rawjson.String(string(call.Arguments))).Value())
	}
	return items
}

func (responsesAPI) results(_ Turn, results []result) []rawjson.Value {
	var items []rawjson.Value
	for _, r := range results {
		output := rawjson.String(r.markedText())
		if len(r.images) > 0 {
			parts := []rawjson.Value{textBlock("input_text", r.markedText())}
			for _, image := range r.images {
				parts = append(parts, object("type", "input_image").Add("image_url", rawjson.String(image.url())).Value())
			}
			output = rawjson.Array(parts...)
		}
		items = append(items, object("type", "function_call_output").Add("call_id", rawjson.String(r.call.ID)).Add("output", output).Value())
	}
	return items
}

func (d responsesAPI) post(ctx context.Context, p prompt) (*http.Response, error) {
	// OpenAI is asked to store nothing, so its reasoning travels with the turns.
	return d.send(ctx, "responses", object("model", d.model).Add("stream", rawjson.True).
		Add("store", rawjson.False).Add("include", `["reasoning.encrypted_content"]`).
		Add("max_output_tokens", d.maxOutputTokens()).Add("temperature", d.temperature()).
		Add("reasoning", wrap("effort", optional(d.ReasoningEffort))).
		Add("instructions", optional(p.instruction)).Add("tools", p.tools).Add("input", rawjson.Array(p.messages...)).Value())
}

func (responsesAPI) read(events iter.Seq[rawjson.Value], a *answer) error {
	for event := range events {
		switch kind := event.Get("type").Text(); kind {
		case "response.output_text.delta":
			a.say(event.Get("delta").Text())
		case "response.output_item.done":
			addItem(event.Get("item"), a)
		case "response.completed", "response.incomplete", "response.failed":
			response := event.Get("response")
			usage := response.Get("usage")
			a.usage = Usage{
				Input: usage.Get("input_tokens").Int(), Output: usage.Get("output_tokens").Int(),
				Cached: usage.Get("input_tokens_details", "cached_tokens").Int(),
			}
			switch {
			case kind == "response.failed":
				return newFailure(0, wrap("error", response.Get("error")))
			case kind == "response.incomplete":
				return a.finish(response.Get("incomplete_details", "reason").Text(), responsesStops)
			case a.detail != "":
				a.stop = StopRefused
			default:
				a.stop = StopDone
			}
		}
	}
	return nil
}

func addItem(item rawjson.Value, a *answer) {
	switch item.Get("type").Text() {
	case "function_call":
		call := a.call(item.Get("call_id").Text(), item.Get("name").Text(), item.Get("arguments").Text())
		item = item.With("call_id", rawjson.String(call.ID)).With("arguments", rawjson.String(string(call.Arguments)))
	case "message":
		for part := range item.Get("content").Elements() {
			a.detail += part.Get("refusal").Text()
		}
	}
	a.blocks = append(a.blocks, item)
}

package model

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

var anthropicStops = map[string]Stop{
	"end_turn": StopDone, "tool_use": StopDone, "stop_sequence": StopDone,
	"max_tokens": StopCutOff, "refusal": StopRefused, "model_context_window_exceeded": StopContextFull,
}

// An anthropicBlock is a content block as it started, and what was added since.
type anthropicBlock struct {
	start                            rawjson.Value
	text, thinking, signature, input strings.Builder
}

func (*anthropicAPI) read(events iter.Seq[rawjson.Value], a *answer) error {
	var blocks []*anthropicBlock
	var usage, end rawjson.Value
	for event := range events {
		switch event.Get("type").Text() {
		case "message_start":
			usage = event.Get("message", "usage")
		case "content_block_start":
			blocks = append(blocks, &anthropicBlock{start: event.Get("content_block")})
			a.say(event.Get("content_block", "text").Text())
		case "content_block_delta":
			i, delta := event.Get("index").Int(), event.Get("delta")
			if i < 0 || i >= int64(len(blocks)) {
				return fmt.Errorf("the provider added to block %d, which it never started", i)
			}
			text := delta.Get("text").Text()
			a.say(text)
			blocks[i].text.WriteString(text)
			blocks[i].thinking.WriteString(delta.Get("thinking").Text())
			blocks[i].signature.WriteString(delta.Get("signature").Text())
			blocks[i].input.WriteString(delta.Get("partial_json").Text())
		case "message_delta":
			end = event.Get("delta")
			// Counts are totals, and one that has not changed may be null.
			for name, count := range event.Get("usage").Members() {
				if count.IsNumber() {
					usage = usage.With(name, count)
				}
			}
		}
	}
	a.usage.Cached, a.usage.Output = usage.Get("cache_read_input_tokens").Int(), usage.Get("output_tokens").Int()
	a.usage.Input = usage.Get("input_tokens").Int() + usage.Get("cache_creation_input_tokens").Int() + a.usage.Cached
	if !end.Exists() {
		return nil
	}
	for _, block := range blocks {
		block.addTo(a)
	}
	a.detail = end.Get("stop_details", "explanation").Text()
	return a.finish(end.Get("stop_reason").Text(), anthropicStops)
}

func (b *anthropicBlock) addTo(a *answer) {
	block := b.start
	extend := func(key string, more *strings.Builder) {
		if more.Len() > 0 {
			block = block.With(key, rawjson.String(block.Get(key).Text()+more.String()))
		}
	}
	extend("text", &b.text)
	extend("thinking", &b.thinking)
	extend("signature", &b.signature)
	switch block.Get("type").Text() {
	case "tool_use":
		call := a.call(block.Get("id").Text(), block.Get("name").Text(), cmp.Or(b.input.String(), string(block.Get("input"))))
		block = block.With("id", rawjson.String(call.ID)).With("input", call.Arguments)
	case "text":
		// The API sends empty text blocks, but refuses to take them back.
		if strings.TrimSpace(block.Get("text").Text()) == "" {
			return
		}
	}
	a.blocks = append(a.blocks, block)
}

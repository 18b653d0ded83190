package model

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A result is an MCP result, reduced to what a model can read.
type result struct {
	call   Call
	failed bool
	// text is never empty.
	text   string
	images []image
	// dropped is how many images stood before these.
	dropped int
}

func newResult(call Call, value rawjson.Value) result {
	r := result{call: call, failed: value.Get("isError").Bool()}
	var texts []string
	hasText := false
	for block := range value.Get("content").Elements() {
		text := r.read(block)
		if strings.TrimSpace(text) != "" {
			texts = append(texts, text)
			hasText = hasText || block.Get("type").Text() == "text"
		}
	}
	// Where there is text, MCP has it say what the structured content says.
	if structured := value.Get("structuredContent"); structured.Exists() && !hasText {
		texts = append(texts, string(structured.Compact()))
	}
	r.text = cmp.Or(strings.Join(texts, "\n"), "[no content]")
	return r
}

// read returns the text for a content block, and keeps its image.
func (r *result) read(block rawjson.Value) string {
	switch block.Get("type").Text() {
	case "text":
		return block.Get("text").Text()
	case "image", "audio":
		return r.attach(block.Get("mimeType").Text(), block.Get("data").Text())
	case "resource":
		resource := block.Get("resource")
		heading := fmt.Sprintf("[resource %s]\n", resource.Get("uri").Text())
		if blob := resource.Get("blob"); blob.Exists() {
			return heading + r.attach(resource.Get("mimeType").Text(), blob.Text())
		}
		return heading + resource.Get("text").Text()
	default:
		return string(block.With("_meta", "").Compact())
	}
}

// markedText is the text for an API that has no flag for a failed call.
func (r result) markedText() string {
	if r.failed {
		return "Error: " + r.text
	}
	return r.text
}

// caption introduces an image that cannot stand inside its result.
func (r result) caption(i int) string {
	return fmt.Sprintf("[image %d] from the result of the tool %s (%s), not from the user:", r.dropped+i+1, r.call.Tool, r.call.ID)
}

package model

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	// wrapping is what structured content may add to a text without saying more,
	// as {"result": …} does.
	wrapping = 16
	// minBinary is the length from which equal strings are no coincidence.
	minBinary = 64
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
	for block := range value.Get("content").Elements() {
		text := r.read(block)
		if strings.TrimSpace(text) != "" {
			texts = append(texts, text)
		}
	}
	if structured := Unsaid(value); structured != "" {
		texts = append(texts, structured)
	}
	r.text = cmp.Or(strings.Join(texts, "\n"), "[no content]")
	return r
}

// Unsaid returns the JSON of a result's structured content, unless its text can be
// taken to say the same. MCP asks for that, but some servers write only a summary,
// and some repeat an image's base64, which is no use as text.
func Unsaid(result rawjson.Value) string {
	structured := result.Get("structuredContent")
	if !structured.Exists() || structured == rawjson.Null {
		return ""
	}
	text, said := string(structured.Compact()), 0
	var binary []string
	for block := range result.Get("content").Elements() {
		if written := cmp.Or(block.Get("text"), block.Get("resource", "text")); strings.TrimSpace(written.Text()) != "" {
			said += len(written)
		}
		if data := cmp.Or(block.Get("data"), block.Get("resource", "blob")); data.IsString() && len(data) > minBinary && len(binary) < manyImages {
			binary = append(binary, string(data))
		}
	}
	for _, data := range binary {
		text = strings.ReplaceAll(text, data, `"[see above]"`)
	}
	if said > 0 && 2*said+wrapping >= len(text) {
		return ""
	}
	return text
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

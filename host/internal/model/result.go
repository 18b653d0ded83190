package model

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maxImage is the length of base64 that every provider takes for one image.
const maxImage = 5 << 20

// A result is an MCP result, reduced to what a model can read.
type result struct {
	call   Call
	failed bool
	// text is never empty.
	text   string
	images []image
}

type image struct {
	mediaType string
	// data is base64.
	data string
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

// attach keeps data if it is an image. The bytes decide, not the declared type:
// one image that a provider refuses would fail every later turn too.
func (r *result) attach(declared, data string) string {
	if len(data) > maxImage {
		return fmt.Sprintf("[%s left out: over %d MiB as base64]", cmp.Or(declared, "data"), maxImage>>20)
	}
	decoded, err := base64.StdEncoding.DecodeString(data)
	mediaType := http.DetectContentType(decoded)
	if err != nil || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return fmt.Sprintf("[%s left out: not a PNG, JPEG, GIF or WebP image]", cmp.Or(declared, "data"))
	}
	r.images = append(r.images, image{mediaType, base64.StdEncoding.EncodeToString(decoded)})
	return fmt.Sprintf("[image %d]", len(r.images))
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
	return fmt.Sprintf("[image %d] from the result of the tool %s (%s), not from the user:", i+1, r.call.Tool, r.call.ID)
}

func (i image) url() string {
	return "data:" + i.mediaType + ";base64," + i.data
}

package sdk

import (
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// TextBlock returns a content block of text.
func TextBlock(text string) rawjson.Value {
	return `{"type":"text","text":` + rawjson.String(text) + `}`
}

// TextResult returns a tool's result that holds text.
func TextResult(text string) rawjson.Value { return `{"content":[` + TextBlock(text) + `]}` }

// ErrorResult returns the result of a tool that failed, for the model to read.
func ErrorResult(text string) rawjson.Value { return TextResult(text).With("isError", rawjson.True) }

// NoticeKey is the member of a result's _meta that [WithNotice] sets.
const NoticeKey = "belay/notice"

// WithNotice returns a tool's result with words about it for the model. They come
// first, since clients cut off long results, and reach a model through a script too.
func WithNotice(result rawjson.Value, notice string) rawjson.Value {
	blocks := slices.AppendSeq([]rawjson.Value{TextBlock(notice)}, result.Get("content").Elements())
	return result.With("content", rawjson.Array(blocks...)).WithPath([]string{"_meta", NoticeKey}, rawjson.String(notice))
}

// ResultText returns the text blocks of a tool's result, joined by newlines.
func ResultText(result rawjson.Value) string {
	var texts []string
	for block := range result.Get("content").Elements() {
		if block.Get("type").Text() == "text" {
			texts = append(texts, block.Get("text").Text())
		}
	}
	return strings.Join(texts, "\n")
}

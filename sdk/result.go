package sdk

import (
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

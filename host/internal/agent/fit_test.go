package agent

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestFit(t *testing.T) {
	long := strings.Repeat("x", 2*maxText)
	image := func(size int) rawjson.Value {
		return `{"type":"image","mimeType":"image/png","data":` + rawjson.String(strings.Repeat("A", size)) + `}`
	}
	content := func(blocks ...rawjson.Value) rawjson.Value { return `{"content":` + rawjson.Array(blocks...) + `}` }
	for name, c := range map[string]struct {
		result rawjson.Value
		keeps  string
		cut    bool
	}{
		"a small result":             {`{"content":[],"other":1.10}`, `"other":1.10`, false},
		"a long error":               {sdk.ErrorResult(long), `"isError":true`, true},
		"a long resource":            {content(`{"type":"resource","resource":{"uri":"u","text":"` + rawjson.Value(long) + `"}}`), `"uri":"u","text":"xx`, true},
		"only structured content":    {`{"structuredContent":{"a":"` + rawjson.Value(long) + `"}}`, `{\"a\":\"xx`, true},
		"structure beside its text":  {sdk.TextResult(long[:maxText*3/4]).With("structuredContent", rawjson.String(long[:maxText*3/4])), "xx", false},
		"structure beside a summary": {sdk.TextResult("short").With("structuredContent", rawjson.String(long)), `"\"xx`, true},
		"an image in both":           {content(image(maxText)).With("structuredContent", content(image(maxText))), "[see above]", false},
		"countless blocks":           {`{"content":[` + rawjson.Value(strings.Repeat(`{"type":"text","text":"a"},`, maxText)) + `{}]}`, `"a"`, true},
		"an image":                   {content(image(maxText)), string(image(maxText)), false},
		"too large an image":         {content(image(maxBinary), sdk.TextBlock("after")), "after", true},
		"a repeated key":             {`{"content":[],"a":1,"a":2}`, `\"a\":2`, false},
	} {
		t.Run(name, func(t *testing.T) {
			got := fit(c.result)
			if rawjson.Check(got) != nil || len(got) > maxText*11/10 || !strings.Contains(string(got), c.keeps) || strings.Contains(string(got), "was cut") != c.cut {
				t.Errorf("got %d bytes: %.200s", len(got), got)
			}
		})
	}
}

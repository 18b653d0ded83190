package agent

import (
	"fmt"
	"strings"

	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// What the model gets of one result, in bytes. Every later turn sends it again.
const (
	maxText   = 128 << 10
	maxBinary = 10 << 20
)

// fit returns a result that can be stored and sent to a model. If it has to be
// cut, it says so.
func fit(result rawjson.Value) rawjson.Value {
	failed := result.Get("isError")
	if rawjson.Check(result) != nil {
		result = sdk.TextResult(string(result)).With("isError", failed)
	}
	if len(result) <= maxText {
		return result
	}
	room := allowance{text: maxText, binary: maxBinary}
	for block := range result.Get("content").Elements() {
		room.add(block.With("_meta", ""))
	}
	if structured := model.Unsaid(result); structured != "" {
		room.add(sdk.TextBlock(structured))
	}
	if room.lost > 0 {
		room.blocks = append(room.blocks, sdk.TextBlock(fmt.Sprintf(
			"[This result was cut: %d more bytes are left out. To see them, ask for less at a time.]", room.lost)))
	}
	return new(rawjson.Object).Add("content", rawjson.Array(room.blocks...)).Add("isError", failed).Value()
}

// An allowance keeps content blocks for as long as it has room.
type allowance struct {
	text, binary, lost int
	blocks             []rawjson.Value
}

func (a *allowance) add(block rawjson.Value) {
	path := []string{"text"}
	if block.Get("resource").Exists() {
		path = []string{"resource", "text"}
	}
	binary := len(block.Get("data")) + len(block.Get("resource", "blob"))
	written := block.Get(path...)
	text, around := written.Text(), len(block)-len(written)-binary+len(`"",`)
	if around >= a.text || binary > a.binary {
		a.lost += len(block)
		return
	}
	if a.text, a.binary = a.text-around, a.binary-binary; len(text) > a.text {
		kept := strings.ToValidUTF8(text[:a.text], "")
		a.lost += len(text) - len(kept)
		block = block.WithPath(path, rawjson.String(kept))
	}
	a.text = max(a.text-len(text), 0)
	a.blocks = append(a.blocks, block)
}

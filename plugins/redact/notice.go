package redact

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maxNamed is how many stand-ins a notice names.
const maxNamed = 20

// announce says which values of a masked result are stand-ins, since 0 and false
// look real. The notice comes first, as clients cut off long results.
func (w *walker) announce(result rawjson.Value) rawjson.Value {
	if len(w.standIns) == 0 {
		return result
	}
	var places []string
	for _, place := range w.standIns[:min(len(w.standIns), maxNamed)] {
		var path strings.Builder
		for name := range place.Tokens() { // a name may be a secret itself
			fmt.Fprintf(&path, "/%.100s", apply(name, w.inText(name, 0)))
		}
		places = append(places, path.String())
	}
	if more := len(w.standIns) - len(places); more > 0 {
		places = append(places, fmt.Sprintf("and %d more", more))
	}
	notice := "These values of the structured content are redacted. What stands there only fits the schema, and is not real: " + strings.Join(places, ", ")

	if strings.TrimSpace(sdk.ResultText(result)) == "" { // a client may take any text for all that there is
		blocks := []rawjson.Value{sdk.TextBlock(string(result.Get("structuredContent")))}
		result = result.With("content", rawjson.Array(slices.AppendSeq(blocks, result.Get("content").Elements())...))
	}
	return sdk.WithNotice(result, notice)
}

package terminal

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/host/internal/agent"
)

// asSent keeps a result as its server wrote it, whatever its strings and keys hold.
var asSent = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

// JSON writes an event as one line.
func (s *Screen) JSON(e agent.Event) {
	text, err := json.Marshal(e, asSent)
	if err != nil {
		e.Arguments, e.Result, e.Reason = "", "", "its arguments and result cannot be written: "+err.Error()
		text, _ = json.Marshal(e, asSent) // the rest is plain strings and numbers
	}
	// JSON lets a string hold the control codes from DEL up as they are.
	var line strings.Builder
	line.Grow(len(text))
	for _, r := range string(text) {
		if unicode.IsControl(r) {
			fmt.Fprintf(&line, `\u%04x`, r)
		} else {
			line.WriteRune(r)
		}
	}
	s.line(s.out, line.String())
}

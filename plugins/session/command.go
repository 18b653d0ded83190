package session

import (
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/pflag"

	"github.com/belay-mcp/belay/sdk"
)

// newFlags returns the flags that both commands have.
func newFlags() (flags *pflag.FlagSet, asJSON *bool) {
	flags = pflag.NewFlagSet("session", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags, flags.Bool("json", false, "")
}

// printJSON prints an array. JSON lets a string hold the control codes above
// ASCII, which a terminal may obey, so those are escaped as well.
func printJSON[T any](run *sdk.Run, elements []T) error {
	text, err := json.Marshal(elements, lenient(), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	out := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r == '\n' || unicode.IsPrint(r) {
			out = append(out, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err = run.Stdout.Write(append(out, '\n'))
	return err
}

package drift

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/belay-mcp/belay/sdk"
)

// reveal returns text on one line, with escapes that HCL and Go both read in
// place of what cannot be seen. Text that is not composed looks like text that
// is, and an editor may compose it, so there it leaves nothing but ASCII.
func reveal(text string) string {
	composed := norm.NFC.IsNormalString(text)
	var out strings.Builder
	for _, r := range text {
		switch {
		case ' ' <= r && r <= '~', composed && r >= utf8.RuneSelf && sdk.Printable(string(r)) == string(r):
			out.WriteRune(r)
		case r == '\n', r == '\r', r == '\t':
			out.WriteString(sdk.Printable(string(r)))
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	return out.String()
}

// quote is reveal in quotes.
func quote(text string) string {
	return `"` + reveal(strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`)) + `"`
}

// clipLength is how many bytes of a server's text a warning quotes at a time.
const clipLength = 160

func clip(text string) string {
	if len(text) <= clipLength {
		return text
	}
	return strings.ToValidUTF8(text[:clipLength], "") + "…"
}

// enumerate shows at most limit items, and counts the others.
func enumerate[T any](items []T, limit int, separator string, show func(T) string) string {
	var shown []string
	for _, item := range items[:min(len(items), limit)] {
		shown = append(shown, show(item))
	}
	if len(items) > limit {
		shown = append(shown, fmt.Sprintf("and %d more", len(items)-limit))
	}
	return strings.Join(shown, separator)
}

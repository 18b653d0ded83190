package sdk

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable returns text from a server or a model as it is safe to show on one
// line of a terminal: control and invisible characters, line breaks included,
// become escapes such as \n, \x1b and \u200b.
func Printable(text string) string { return printable(text, "") }

// PrintableLines is like [Printable], but keeps newlines and tabs.
func PrintableLines(text string) string { return printable(text, "\n\t") }

func printable(text, keep string) string {
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, text[0])
		case visible(r) || strings.ContainsRune(keep, r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		text = text[size:]
	}
	return out.String()
}

func visible(r rune) bool {
	const blankBraille = '\u2800'
	return unicode.IsPrint(r) && (r < utf8.RuneSelf ||
		r != blankBraille && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point))
}

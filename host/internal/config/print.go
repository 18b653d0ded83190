package config

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/sdk"
)

// sourceWidth is how many characters are shown of the marked spot, and of its
// line on either side.
const sourceWidth = 100

// Print writes diagnostics in the order of the source, each once, with its line
// and the spot marked. A file that Load did not read is shown without source.
func (c *Config) Print(w io.Writer, diags hcl.Diagnostics, color bool) {
	diags = unique(diags)
	slices.SortStableFunc(diags, func(a, b *hcl.Diagnostic) int {
		at, bt := subject(a), subject(b)
		return cmp.Or(cmp.Compare(at.Filename, bt.Filename), cmp.Compare(at.Start.Byte, bt.Start.Byte))
	})
	sources := map[string][]byte{}
	var out strings.Builder
	for i, diag := range diags {
		severity, tint, reset := "Error", "\x1b[1;31m", "\x1b[0m"
		if diag.Severity == hcl.DiagWarning {
			severity, tint = "Warning", "\x1b[1;33m"
		}
		if !color {
			tint, reset = "", ""
		}
		if i > 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(&out, "%s%s:%s %s\n", tint, severity, reset, printable(diag.Summary))
		if at := diag.Subject; at != nil {
			fmt.Fprintf(&out, "  %s:%d\n", printable(place(*at)), at.Start.Column)
			if sources[at.Filename] == nil {
				sources[at.Filename] = c.source(at.Filename)
			}
			if source := sources[at.Filename]; len(source) > 0 && at.Start.Byte <= len(source) {
				line, indent, width := excerpt(source, *at)
				number := strconv.Itoa(at.Start.Line)
				fmt.Fprintf(&out, "  %s | %s\n", number, line)
				fmt.Fprintf(&out, "  %*s | %s%s%s%s\n", len(number), "", indent, tint, strings.Repeat("^", width), reset)
			}
		}
		for line := range strings.Lines(diag.Detail) {
			fmt.Fprintf(&out, "  %s\n", printable(strings.TrimSuffix(line, "\n")))
		}
	}
	// There is nowhere left to report a failure to report.
	_, _ = io.WriteString(w, out.String())
}

// source returns the text of a file with its sensitive defaults starred out.
func (c *Config) source(filename string) []byte {
	source := bytes.Clone(c.sources[filename])
	for _, at := range sensitiveDefaults(source, filename) {
		for i := at.Start.Byte; i < min(at.End.Byte, len(source)); i++ {
			if source[i] != '\n' {
				source[i] = '*'
			}
		}
	}
	return source
}

// excerpt returns the line on which a range starts, and the indent and width of
// its mark.
func excerpt(source []byte, at hcl.Range) (line, indent string, width int) {
	start := bytes.LastIndexByte(source[:at.Start.Byte], '\n') + 1
	rest, _, _ := bytes.Cut(source[at.Start.Byte:], []byte("\n"))
	length := min(max(at.End.Byte-at.Start.Byte, 0), len(rest))

	before := []rune(printable(string(source[start:at.Start.Byte])))
	if len(before) > sourceWidth {
		before = append([]rune("..."), before[len(before)-sourceWidth:]...)
	}
	spot, after := shorten(printable(string(rest[:length]))), shorten(printable(string(rest[length:])))
	return string(before) + spot + after, strings.Repeat(" ", len(before)), max(1, utf8.RuneCountInString(spot))
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > sourceWidth {
		return string(runes[:sourceWidth]) + "..."
	}
	return text
}

// printable spells out what a terminal would obey or not show.
func printable(text string) string { return sdk.Printable(strings.ReplaceAll(text, "\t", "  ")) }

func subject(diag *hcl.Diagnostic) hcl.Range {
	if diag.Subject == nil {
		return hcl.Range{}
	}
	return *diag.Subject
}

// unique returns a copy of diags without repeats, which shared blocks give.
func unique(diags hcl.Diagnostics) hcl.Diagnostics {
	type key struct {
		at              hcl.Range
		summary, detail string
	}
	seen := map[key]bool{}
	var kept hcl.Diagnostics
	for _, diag := range diags {
		if k := (key{subject(diag), diag.Summary, diag.Detail}); !seen[k] {
			seen[k] = true
			kept = append(kept, diag)
		}
	}
	return kept
}

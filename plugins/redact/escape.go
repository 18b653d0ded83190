package redact

import (
	"iter"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// escape is a JSON escape at text[from:to], and what it stands for.
type escape struct {
	from, to int
	r        rune
}

// escapes yields the escapes in any text. A backslash that begins none is itself.
func escapes(text string) iter.Seq[escape] {
	return func(yield func(escape) bool) {
		for i := 0; ; {
			next := strings.IndexByte(text[i:], '\\')
			if next < 0 {
				return
			}
			i += next
			r, size := readEscape(text[i:])
			if size > 0 && !yield(escape{i, i + size, r}) {
				return
			}
			i += max(size, 1)
		}
	}
}

func readEscape(text string) (r rune, size int) {
	if len(text) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(`"n\/trbf`, text[1]); i >= 0 {
		return rune("\"\n\\/\t\r\b\f"[i]), 2
	}
	first, ok := readUnit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(first) {
		return first, 6
	}
	second, _ := readUnit(text[6:])
	if r = utf16.DecodeRune(first, second); r == utf8.RuneError {
		return r, 6
	}
	return r, 12
}

func readUnit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

// unescape undoes one level of escapes, and reports whether there were any.
func unescape(text string) (string, bool) {
	var out strings.Builder
	done := 0
	for e := range escapes(text) {
		if done == 0 {
			out.Grow(len(text))
		}
		out.WriteString(text[done:e.from])
		out.WriteRune(e.r)
		done = e.to
	}
	if done == 0 {
		return text, false
	}
	out.WriteString(text[done:])
	return out.String(), true
}

// reescape moves edits, which are in order, from the unescaped text to the text.
func reescape(text string, edits []edit) []edit {
	if len(edits) == 0 {
		return nil
	}
	offsets := make([]*int, 0, 2*len(edits))
	for i := range edits {
		e := &edits[i]
		if offsets = append(offsets, &e.from, &e.to); e.with != mask {
			e.with = content(rawjson.String(e.with))
		}
	}
	saved := 0 // by unescaping, so far
	for e := range escapes(text) {
		for ; len(offsets) > 0 && *offsets[0]+saved <= e.from; offsets = offsets[1:] {
			*offsets[0] += saved
		}
		saved += e.to - e.from - utf8.RuneLen(e.r)
	}
	for _, offset := range offsets {
		*offset += saved
	}
	return edits
}

// content returns what stands between the quotes of a string.
func content(quoted rawjson.Value) string { return string(quoted[1 : len(quoted)-1]) }

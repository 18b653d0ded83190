package redact

import (
	"cmp"
	"slices"
	"strings"
)

// mask stands in for a secret. It needs no escape in a JSON string.
const mask = "[REDACTED]"

// edit replaces text[from:to]. Masking finds edits and never encodes anything
// again, which is how all else keeps its bytes.
type edit struct {
	from, to int
	with     string
}

// shift moves edits from a part of a text to the whole.
func shift(edits []edit, by int) []edit {
	for i := range edits {
		edits[i].from += by
		edits[i].to += by
	}
	return edits
}

// merge puts edits in order, and makes one of those that overlap.
func merge(edits []edit) []edit {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.from-b.from, b.to-a.to) })
	merged := edits[:0]
	for _, e := range edits {
		if last := len(merged) - 1; last >= 0 && e.from < merged[last].to {
			merged[last].to = max(merged[last].to, e.to)
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

// apply takes edits that are in order and do not overlap.
func apply(text string, edits []edit) string {
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, e := range edits {
		out.WriteString(text[done:e.from])
		out.WriteString(e.with)
		done = e.to
	}
	out.WriteString(text[done:])
	return out.String()
}

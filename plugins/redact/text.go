package redact

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maxLevel is how many levels of escapes are undone. What has more is masked.
const maxLevel = 16

// suspect reports whether text may hold a secret at any level of escapes. It takes
// no JSON apart, so a text without one costs a few quick passes.
func (s *secrets) suspect(text string) bool {
	for range maxLevel {
		for _, p := range s.patterns {
			for range p.stretches(text) {
				return true
			}
		}
		for _, name := range s.keys.separators(text) {
			if s.keys.ending(name, func(string) bool { return true }) {
				return true
			}
		}
		var escaped bool
		if text, escaped = unescape(text); !escaped {
			return false
		}
	}
	return true
}

// inEscaped returns the edits for text whose escapes are JSON's.
func (s *secrets) inEscaped(text string, level int) []edit {
	if level >= maxLevel {
		return []edit{{0, len(text), mask}}
	}
	plain, _ := unescape(text)
	return reescape(text, s.inText(plain, level+1))
}

// inText returns the edits, in order, for any text: JSON, prose, or both mixed.
func (s *secrets) inText(text string, level int) []edit {
	if whole := strings.TrimLeft(text, space); whole != "" && strings.IndexByte(`{["`, whole[0]) >= 0 &&
		jsontext.Value(rawjson.Value(whole).Bytes()).IsValid(lenient...) {
		return s.inJSON(text, level)
	}

	islands := findIslands(text)
	// Patterns see the whole, so that an island cannot cut a match in two.
	edits := slices.DeleteFunc(s.matches(text), func(match edit) bool {
		i, _ := slices.BinarySearchFunc(islands, match.to, func(island edit, to int) int { return island.to - to })
		return i < len(islands) && islands[i].from <= match.from
	})
	from, read := 0, 0
	for _, island := range append(islands, edit{from: len(text), to: len(text)}) {
		if read < island.from {
			edits, read = s.keys.assignments(edits, text, max(from, read), island.from)
		}
		// JSON that was cut off, or quoted in prose, has escapes all the same.
		for range escapes(text[from:island.from]) {
			edits = append(edits, shift(s.inEscaped(text[from:island.from], level), from)...)
			break
		}
		if from = island.to; island.from < island.to {
			edits = append(edits, shift(s.inJSON(text[island.from:island.to], level), island.from)...)
		}
	}
	return merge(edits)
}

// findIslands returns the bounds of the JSON objects and lists of strings in a
// text, such as a code block or JSON Lines. It reads no byte twice.
func findIslands(text string) []edit {
	var islands []edit
	for i := 0; i < len(text); i++ {
		if text[i] != '{' && text[i] != '[' || !strings.HasPrefix(strings.TrimLeft(text[i+1:], space), `"`) {
			continue
		}
		value, err := jsontext.NewDecoder(source(text[i:]), lenient...).ReadValue()
		if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			i += max(int(bad.ByteOffset)-1, 0)
		} else if err == nil {
			islands = append(islands, edit{from: i, to: i + len(value)})
			i += len(value) - 1
		}
	}
	return islands
}

package codemode

import (
	"strings"
	"unicode"
)

// words splits text for searching: at anything but letters and digits, inside
// camelCase, and after each character of a script that is written without spaces.
func words(text string) []string {
	var all []string
	for field := range strings.FieldsFuncSeq(text, func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }) {
		runes, start := []rune(field), 0
		for i := 1; i < len(runes); i++ {
			if startsWord(runes[i-1], runes[i], runes[i+1:]) {
				all, start = append(all, stem(string(runes[start:i]))), i
			}
		}
		all = append(all, stem(string(runes[start:])))
		if start > 0 {
			// The whole counts too, so that "github" finds "GitHub".
			all = append(all, stem(field))
		}
	}
	return all
}

func startsWord(before, r rune, rest []rune) bool {
	if unspaced(before) || unspaced(r) {
		return true
	}
	if !unicode.IsUpper(r) {
		return false
	}
	// The last capital of a run starts a word in "HTTPServer", but not in "URLs".
	return !unicode.IsUpper(before) || len(rest) > 1 && unicode.IsLower(rest[0]) && unicode.IsLower(rest[1])
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// stem gives an English word and its plural the same form, which need not be a word.
func stem(word string) string {
	word = strings.ToLower(word)
	if len(word) > 2 && !strings.HasSuffix(word, "ss") {
		word = strings.TrimSuffix(word, "s")
	}
	if len(word) > 3 {
		word = strings.TrimSuffix(word, "e")
		if rest, ok := strings.CutSuffix(word, "y"); ok {
			word = rest + "i"
		}
	}
	return word
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// clip cuts text to at most n bytes, and marks the cut.
func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "…"
}

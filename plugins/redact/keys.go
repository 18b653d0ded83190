package redact

import (
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// joiners make no difference to a name, and neither does case: api_key is
	// apiKey and API-KEY too.
	joiners = "_- "
	quotes  = "\"'`"
	blanks  = " \t"
	space   = " \t\r\n"
)

// keys are the names whose values are secret, in lower case and without joiners.
type keys struct {
	// byLast files them under their last character, which rules most names out.
	byLast [256][][]rune
	some   bool
}

func isJoiner(r rune) bool { return r == '_' || r == '-' || r == ' ' }

func (k *keys) add(name string) bool {
	key := slices.DeleteFunc([]rune(strings.ToLower(name)), isJoiner)
	if len(key) == 0 {
		return false
	}
	last := byte(key[len(key)-1])
	k.byLast[last], k.some = append(k.byLast[last], key), true
	return true
}

// ending reports whether text ends in a key, with something acceptable before it.
func (k *keys) ending(text string, accept func(before string) bool) bool {
	last, _ := lastLetter(text)
	for _, key := range k.byLast[byte(last)] {
		before, i := text, len(key)-1
		for ; i >= 0; i-- {
			var r rune
			if r, before = lastLetter(before); r != key[i] {
				break
			}
		}
		if i < 0 && accept(before) {
			return true
		}
	}
	return false
}

func lastLetter(text string) (r rune, before string) {
	for text != "" {
		r, size := utf8.DecodeLastRuneInString(text)
		if text = text[:len(text)-size]; !isJoiner(r) {
			return unicode.ToLower(r), text
		}
	}
	return -1, ""
}

// has reports whether the name of a JSON member is a key.
func (k *keys) has(name string) bool {
	return k.ending(name, func(before string) bool { return strings.TrimRight(before, joiners) == "" })
}

// separators yields the offset of each colon and equals sign, with the text before
// it, less space and a closing quote.
func (k *keys) separators(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i := 0; k.some && i < len(text); i++ {
			if text[i] != ':' && text[i] != '=' {
				continue
			}
			end := i
			for end > 0 && text[end-1] <= ' ' {
				end--
			}
			if end > 0 && isQuote(text[end-1]) {
				end--
			}
			if !yield(i, text[:end]) {
				return
			}
		}
	}
}

func isQuote(b byte) bool { return b == '"' || b == '\'' || b == '`' }

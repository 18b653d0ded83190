package redact

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// assignments appends an edit for the value of each `key: value` and `key=value`
// whose key is in text[from:to]. It returns how far it has read, since a value may
// reach past that part.
func (k *keys) assignments(edits []edit, text string, from, to int) ([]edit, int) {
	done := from
	for i, name := range k.separators(text[from:to]) {
		if i += from; i < done {
			continue
		}
		key, ok := k.before(name, text[from+len(name)] == '"')
		if !ok {
			continue
		}
		start, end := valueAfter(text, from+key, from+len(name), i)
		if start < end {
			edits, done = append(edits, edit{start, end, mask}), end
		}
	}
	return edits, max(done, to)
}

// before returns the offset of the key in which text ends, if it ends in one.
func (k *keys) before(text string, quoted bool) (key int, ok bool) {
	ok = k.ending(text, func(before string) bool {
		key = len(before)
		return !endsInWord(before)
	})
	if !ok && quoted {
		key = strings.LastIndexByte(text, '"') + 1
		name, escaped := unescape(text[key:])
		ok = escaped && k.has(name)
	}
	return key, ok
}

// endsInWord tells DB_PASSWORD, which is another name, from --password.
func endsInWord(text string) bool {
	r, _ := utf8.DecodeLastRuneInString(strings.TrimRight(text, "_-"))
	return unicode.IsLetter(r) || unicode.IsDigit(r)
}

// valueAfter returns the bounds of the value for the key text[key:keyEnd]. Where
// the form leaves the end in doubt, it takes the later one.
func valueAfter(text string, key, keyEnd, separator int) (start, end int) {
	rest := text[separator+1:]
	if strings.HasPrefix(rest, text[separator:separator+1]) { // == and :: assign nothing
		return 0, 0
	}
	if text[separator] == ':' {
		rest = strings.TrimPrefix(rest, "=")
	} else {
		rest = strings.TrimPrefix(rest, ">")
	}
	quotedKey := isQuote(text[keyEnd])
	if rest = strings.TrimLeft(rest, blanks); quotedKey {
		rest = strings.TrimLeft(rest, space)
	}
	start = len(text) - len(rest)
	indent := strings.TrimRight(text[:key], blanks)

	switch {
	case rest == "":
		return 0, 0
	case strings.HasPrefix(rest, `"""`) || strings.HasPrefix(rest, "'''"):
		value, _, _ := strings.Cut(rest[3:], rest[:3])
		return start + 3, start + 3 + len(value)
	case isQuote(rest[0]):
		return start + 1, start + closingQuote(rest)
	case rest[0] == '{' || rest[0] == '[':
		return start, start + bracketed(rest)
	case quotedKey:
		return start, start + until(rest, ",}]\r\n")
	case text[separator] == ':':
		return yamlValue(text, key, start)
	case indent == "" || indent[len(indent)-1] == '\n': // a line of a .env or .ini file
		return start, start + until(rest, "\r\n")
	case text[key-1] == '?' || text[key-1] == '&':
		return start, start + until(rest, "&"+quotes+space)
	}
	return start, start + until(rest, space)
}

func until(text, stops string) int {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return i
	}
	return len(text)
}

// closingQuote returns the offset of the quote that ends the one at the start.
func closingQuote(text string) int {
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\', text[0] == '\'' && strings.HasPrefix(text[i:], "''"): // the latter as in YAML and SQL
			i++
		case text[i] == text[0]:
			return i
		}
	}
	return len(text)
}

// bracketed returns the length of the list or object at the start.
func bracketed(text string) int {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"', '\'':
			i += closingQuote(text[i:])
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1 + until(text[i+1:], ",}]"+space)
			}
		}
	}
	return len(text)
}

// yamlValue is the rest of the line, as in a header, and the lines below it that
// are indented beyond the key.
func yamlValue(text string, key, start int) (int, int) {
	column := key - (strings.LastIndexByte(text[:key], '\n') + 1)
	end := start + until(text[start:], "\r\n")
	for {
		next := len(text) - len(strings.TrimLeft(text[end:], space))
		if next == len(text) || next-(strings.LastIndexByte(text[:next], '\n')+1) <= column {
			return start, end
		}
		if start == end {
			start = next
		}
		end = next + until(text[next:], "\r\n")
	}
}

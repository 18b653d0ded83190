package rawjson

import (
	"iter"
	"strings"
	"unicode/utf8"
)

const space = " \t\r\n"

// Get returns the member that the keys lead to, or the absent Value. Keys are
// plain names: no character in them is special.
func (v Value) Get(path ...string) Value {
	for _, key := range path {
		m, _ := v.find(key)
		v = v[m.value:m.end]
	}
	return v
}

// Members yields the names and values of an object, in order.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for m, ok := v.member(1); ok; m, ok = v.member(m.end) {
			if !yield(v.name(m), v[m.value:m.end]) {
				return
			}
		}
	}
}

// Elements yields the elements of an array, in order.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if !v.IsArray() {
			return
		}
		for i := v.skip(1, ','); i < len(v) && v[i] != ']'; {
			end, _ := v.end(i)
			if !yield(v[i:end]) {
				return
			}
			i = v.skip(end, ',')
		}
	}
}

// Strings yields the content of every string in v, keys too, at any depth and in
// order. It reads v once.
func (v Value) Strings() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(v); i++ {
			if v[i] == '"' {
				end := v.stringEnd(i)
				if !yield(v[i:end].Text()) {
					return
				}
				i = end - 1
			}
		}
	}
}

// A span holds the offsets of one member of an object.
type span struct {
	key, keyEnd, value, end int
	// plain says that the key is ASCII and has no escape.
	plain bool
}

// member returns the first member of an object at or after offset i.
func (v Value) member(i int) (m span, ok bool) {
	if m.key = v.skip(i, ','); !v.IsObject() || m.key >= len(v) || v[m.key] != '"' {
		return span{}, false
	}
	for i = m.key + 1; i < len(v) && v[i] != '"' && v[i] != '\\' && v[i] < utf8.RuneSelf; {
		i++
	}
	if m.keyEnd, m.plain = i+1, i < len(v) && v[i] == '"'; !m.plain {
		m.keyEnd = v.stringEnd(m.key)
	}
	m.value = v.skip(m.keyEnd, ':')
	m.end, _ = v.end(m.value)
	return m, true
}

func (v Value) name(m span) string {
	if m.plain {
		return string(v[m.key+1 : m.keyEnd-1])
	}
	return v[m.key:m.keyEnd].Text()
}

func (v Value) find(key string) (span, bool) {
	for m, ok := v.member(1); ok; m, ok = v.member(m.end) {
		if !m.plain && !utf8.ValidString(key) {
			key = String(key).Text() // as it would have been written
		}
		if v.name(m) == key {
			return m, true
		}
	}
	return span{}, false
}

// skip passes over space and the given separator.
func (v Value) skip(i int, separator byte) int {
	for i < len(v) && (v[i] <= ' ' || v[i] == separator) {
		i++
	}
	return i
}

// structural marks the bytes that open or close something.
var structural = [256]bool{'"': true, '{': true, '[': true, '}': true, ']': true}

// end returns the offset after the value that starts at i, and how deeply that
// value nests.
func (v Value) end(i int) (end, deepest int) {
	if i < len(v) && !structural[v[i]] {
		for i++; i < len(v) && v[i] > ' ' && v[i] != ',' && v[i] != '}' && v[i] != ']'; {
			i++
		}
		return i, 0
	}
	for depth := 0; i < len(v); {
		switch c := v[i]; {
		case !structural[c]:
			i++
			continue
		case c == '"':
			i = v.stringEnd(i)
		case c == '{' || c == '[':
			depth++
			deepest = max(deepest, depth)
			i++
		default:
			depth--
			i++
		}
		if depth <= 0 {
			break
		}
	}
	return i, deepest
}

// stringEnd returns the offset after the string whose opening quote is at i.
func (v Value) stringEnd(i int) int {
	for i++; ; i++ {
		next := strings.IndexByte(string(v[i:]), '"')
		if next < 0 {
			return len(v)
		}
		i += next
		first := i
		for v[first-1] == '\\' {
			first--
		}
		if (i-first)%2 == 0 {
			return i + 1
		}
	}
}

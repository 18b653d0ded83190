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
			if !yield(v[m.key:m.keyEnd].Text(), v[m.value:m.end]) {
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
type span struct{ key, keyEnd, value, end int }

// member returns the first member of an object at or after offset i.
func (v Value) member(i int) (m span, ok bool) {
	if m.key = v.skip(i, ','); !v.IsObject() || m.key >= len(v) || v[m.key] != '"' {
		return span{}, false
	}
	m.keyEnd = v.stringEnd(m.key)
	m.value = v.skip(m.keyEnd, ':')
	m.end, _ = v.end(m.value)
	return m, true
}

func (v Value) find(key string) (span, bool) {
	if !utf8.ValidString(key) {
		key = String(key).Text() // as it would have been written
	}
	for m, ok := v.member(1); ok; m, ok = v.member(m.end) {
		if v[m.key:m.keyEnd].Text() == key {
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

// end returns the offset after the value that starts at i, and how deeply that
// value nests.
func (v Value) end(i int) (end, deepest int) {
	for depth := 0; i < len(v); {
		switch v[i] {
		case '"':
			i = v.stringEnd(i)
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
			i++
		case '}', ']':
			depth--
			i++
		default:
			for i++; depth == 0 && i < len(v) && v[i] > ' ' && v[i] != ',' && v[i] != '}' && v[i] != ']'; {
				i++
			}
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

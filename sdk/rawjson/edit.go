package rawjson

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// String returns text as a JSON string.
func String(text string) Value {
	quoted, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text) // invalid UTF-8 becomes U+FFFD
	return Own(quoted)
}

// Int returns n as a JSON number.
func Int(n int64) Value { return Value(strconv.FormatInt(n, 10)) }

// Array returns an array of the elements that are present.
func Array(elements ...Value) Value {
	size := 2
	for _, e := range elements {
		size += len(e) + 1
	}
	text := append(make([]byte, 0, size), '[')
	for _, e := range elements {
		if e != "" {
			text = append(separate(text), e...)
		}
	}
	return Own(append(text, ']'))
}

// separate appends a comma, unless text ends in an opening bracket.
func separate(text []byte) []byte {
	if last := text[len(text)-1]; last == '[' || last == '{' {
		return text
	}
	return append(text, ',')
}

// With returns the object v with one member set: in its place if it is there,
// and last if not. Setting the absent Value removes the member. A v that is no
// object counts as an empty one.
//
// Each call copies v, so build an object of many members with an [Object].
func (v Value) With(key string, value Value) Value { return v.set(0, len(v), key, value) }

// WithPath is [Value.With] for a member of nested objects, which are made as
// needed. With no keys it returns value.
func (v Value) WithPath(path []string, value Value) Value {
	if len(path) == 0 {
		return value
	}
	start, end := 0, len(v)
	for ; len(path) > 1; path = path[1:] {
		m, found := v[start:end].find(path[0])
		if !found {
			return v.set(start, end, path[0], Value("").WithPath(path[1:], value))
		}
		start, end = start+m.value, start+m.end
	}
	return v.set(start, end, path[0], value)
}

// set is With for the object v[start:end], and returns all of v.
func (v Value) set(start, end int, key string, value Value) Value {
	object := v[start:end]
	m, found := object.find(key)
	switch {
	case found && value != "":
		return v[:start+m.value] + value + v[start+m.end:]
	case found:
		if next, ok := object.member(m.end); ok {
			return v[:start+m.key] + v[start+next.key:]
		}
		return Value(strings.TrimRight(string(v[:start+m.key]), space+",")) + v[start+m.end:]
	case value == "":
		return v
	}
	if first := object.skip(1, ' '); !object.IsObject() || first >= len(object)-1 {
		return v[:start] + "{" + String(key) + ":" + value + "}" + v[end:]
	}
	return v[:end-1] + "," + String(key) + ":" + value + v[end-1:]
}

// Object builds an object member by member. The zero Object is empty.
type Object struct{ text []byte }

// Add appends a member, unless value is absent. The key must be new.
func (o *Object) Add(key string, value Value) *Object {
	if value == "" {
		return o
	}
	if o.text == nil {
		o.text = append(make([]byte, 0, len(key)+len(value)+64), '{')
	}
	o.text, _ = jsontext.AppendQuote(separate(o.text), key)
	o.text = append(append(o.text, ':'), value...)
	return o
}

// Value returns the object, and leaves o empty.
func (o *Object) Value() Value {
	text := o.text
	if o.text = nil; text == nil {
		return EmptyObject
	}
	return Own(append(text, '}'))
}

// Select returns v reduced to what the paths lead to, in the same structure.
// An array applies a path to each of its elements, so {"content", "type"} keeps
// the type of every content block. A value that a path cannot enter becomes null.
func (v Value) Select(paths [][]string) Value {
	return Own(v.appendSelected(make([]byte, 0, min(len(v), 64)), paths, nil))
}

// appendSelected follows those paths that begin with the keys which have led to v.
func (v Value) appendSelected(text []byte, paths [][]string, taken []string) []byte {
	if v.IsArray() {
		text = append(text, '[')
		for e := range v.Elements() {
			if e.IsArray() {
				e = Null
			}
			text = e.appendSelected(separate(text), paths, taken)
		}
		return append(text, ']')
	}
	if !v.IsObject() {
		return append(text, Null...)
	}
	text = append(text, '{')
	for m, ok := v.member(1); ok; m, ok = v.member(m.end) {
		var next []string
		key, depth, whole := v.name(m), len(taken), false
		for _, path := range paths {
			if len(path) > depth && path[depth] == key && slices.Equal(path[:depth], taken) {
				next, whole = path[:depth+1], whole || len(path) == depth+1
			}
		}
		if next == nil {
			continue
		}
		if text = separate(text); m.plain {
			text = append(text, v[m.key:m.keyEnd]...)
		} else {
			text, _ = jsontext.AppendQuote(text, key)
		}
		if text = append(text, ':'); whole {
			text = append(text, v[m.value:m.end]...)
		} else {
			text = v[m.value:m.end].appendSelected(text, paths, next)
		}
	}
	return append(text, '}')
}

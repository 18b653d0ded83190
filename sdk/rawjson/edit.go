package rawjson

import (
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
func (v Value) With(key string, value Value) Value {
	m, found := v.find(key)
	switch {
	case found && value != "":
		return v[:m.value] + value + v[m.end:]
	case found:
		if next, ok := v.member(m.end); ok {
			return v[:m.key] + v[next.key:]
		}
		return Value(strings.TrimRight(string(v[:m.key]), space+",")) + v[m.end:]
	case value == "":
		return v
	}
	if first := v.skip(1, ' '); !v.IsObject() || first >= len(v)-1 {
		return "{" + String(key) + ":" + value + "}"
	}
	return v[:len(v)-1] + "," + String(key) + ":" + value + "}"
}

// WithPath is [Value.With] for a member of nested objects, which are made as
// needed. With no keys it returns value.
func (v Value) WithPath(path []string, value Value) Value {
	if len(path) == 0 {
		return value
	}
	if len(path) > 1 {
		value = v.Get(path[0]).WithPath(path[1:], value)
	}
	return v.With(path[0], value)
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
	if v.IsArray() {
		var kept []Value
		for e := range v.Elements() {
			if e.IsArray() {
				e = Null
			}
			kept = append(kept, e.Select(paths))
		}
		return Array(kept...)
	}
	if !v.IsObject() {
		return Null
	}
	var kept Object
	for key, value := range v.Members() {
		var rest [][]string
		whole := false
		for _, path := range paths {
			if len(path) > 0 && path[0] == key {
				rest, whole = append(rest, path[1:]), whole || len(path) == 1
			}
		}
		if whole {
			kept.Add(key, value)
		} else if rest != nil {
			kept.Add(key, value.Select(rest))
		}
	}
	return kept.Value()
}

// Package rawjson reads and edits JSON as text, so that whatever is not edited
// keeps its members, their order and their digits.
//
// Text is checked once, with [Check], where it enters a program. The other
// functions expect checked text; on anything else they never panic, but their
// results mean nothing.
package rawjson

import (
	"errors"
	"strconv"
	"strings"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is the text of one JSON value, with no space around it. The empty
// Value stands for one that is absent.
type Value string

// Values that are often needed.
const (
	Null        Value = "null"
	True        Value = "true"
	False       Value = "false"
	EmptyObject Value = "{}"
	EmptyArray  Value = "[]"
)

// Own returns text as a Value without copying it. The caller must never change
// text afterwards.
func Own(text []byte) Value {
	return Value(strings.Trim(unsafe.String(unsafe.SliceData(text), len(text)), space))
}

// Bytes returns the text without copying it. It must not be changed.
func (v Value) Bytes() []byte {
	return unsafe.Slice(unsafe.StringData(string(v)), len(v))
}

// Exists reports whether v is present. Null is.
func (v Value) Exists() bool { return v != "" }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return v != "" && v[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return v != "" && v[0] == '[' }

// IsString reports whether v is a string.
func (v Value) IsString() bool { return v != "" && v[0] == '"' }

// IsNumber reports whether v is a number.
func (v Value) IsNumber() bool { return v != "" && (v[0] == '-' || '0' <= v[0] && v[0] <= '9') }

// Text returns the content of a string, and "" for anything else.
func (v Value) Text() string {
	if len(v) < 2 || v[0] != '"' {
		return ""
	}
	if strings.IndexByte(string(v), '\\') < 0 {
		return strings.ToValidUTF8(string(v[1:len(v)-1]), "\uFFFD")
	}
	text, _ := jsontext.AppendUnquote(nil, v.Bytes()) // half a surrogate pair becomes U+FFFD
	return string(text)
}

// Float returns a number, and 0 for anything else. A string that holds a
// number counts as that number, since many servers read "42" as 42 and a check
// must not read it as less.
func (v Value) Float() float64 {
	text := string(v)
	if v.IsString() {
		text = strings.TrimSpace(v.Text())
	}
	f, _ := strconv.ParseFloat(text, 64) // out of range gives an infinity
	return f
}

// Int returns a whole number, and 0 for anything else.
func (v Value) Int() int64 {
	if n, err := strconv.ParseInt(string(v), 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return n
	}
	return int64(max(min(v.Float(), 1<<62), -(1 << 62)))
}

// Bool reports whether v is true.
func (v Value) Bool() bool { return v == True }

// MarshalJSON writes v as it is, and null when it is absent.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == "" {
		return []byte(Null), nil
	}
	return []byte(v), nil
}

// UnmarshalJSON keeps a copy of text.
func (v *Value) UnmarshalJSON(text []byte) error {
	*v = Value(text)
	return nil
}

// Package rawjson reads and edits JSON as text, so that whatever is not edited
// keeps its members, their order and their digits.
//
// Text is checked once, with [Check], where it enters a program. The other
// functions expect checked text; on anything else they never panic, but their
// results mean nothing.
package rawjson

import (
	"math"
	"strconv"
	"strings"
	"unicode/utf8"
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
	return Value(unsafe.String(unsafe.SliceData(text), len(text))).trim()
}

func (v Value) trim() Value {
	if v == "" || (v[0] > ' ' && v[len(v)-1] > ' ') {
		return v
	}
	return Value(strings.Trim(string(v), space))
}

// Bytes returns the text without copying it. It must not be changed.
func (v Value) Bytes() []byte {
	return unsafe.Slice(unsafe.StringData(string(v)), len(v))
}

// Clone returns a copy. A part of a larger Value keeps all of that in memory.
func (v Value) Clone() Value { return Value(strings.Clone(string(v))) }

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
	if strings.IndexByte(string(v), '\\') < 0 && utf8.ValidString(string(v)) {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, v.Bytes()) // a bad byte or half a surrogate pair becomes U+FFFD
	return string(text)
}

// Float returns a number, and 0 for anything else. A string that holds a
// number counts as that number, since many servers read "42" as 42 and a check
// must not read it as less.
func (v Value) Float() float64 {
	text := v.digits()
	f, err := strconv.ParseFloat(text, 64) // out of range gives an infinity
	if err != nil && f == 0 {
		n, _ := strconv.ParseInt(text, 0, 64) // JavaScript reads "0x1F4" too
		return float64(n)
	}
	if math.IsNaN(f) {
		return 0
	}
	return f
}

// Int is [Value.Float] without the fraction. It is exact for a number written
// as an integer, and gives the nearest int64 for one that is out of range.
func (v Value) Int() int64 {
	if v == "" {
		return 0 // the usual case for a code, and a failure to parse is not cheap
	}
	if n, err := strconv.ParseInt(v.digits(), 10, 64); err == nil {
		return n
	}
	f := v.Float()
	if f >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(max(f, math.MinInt64))
}

func (v Value) digits() string {
	if v.IsString() {
		return strings.TrimSpace(v.Text())
	}
	return string(v)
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

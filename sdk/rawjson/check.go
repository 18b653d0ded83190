package rawjson

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxDepth is how deeply arrays and objects may nest.
const MaxDepth = 1000

// Errors of [Check] for text that is JSON all the same.
var (
	ErrRepeatedKey = jsontext.ErrDuplicateName
	ErrTooDeep     = fmt.Errorf("JSON nests deeper than the limit of %d levels", MaxDepth)
)

// Half a surrogate pair is what JavaScript writes for a string that was cut in
// the middle of an emoji, so it has to pass.
var lenient = jsontext.AllowInvalidUTF8(true)

// Check returns an error unless v is one JSON value that every parser reads in
// the same way: no object in it has a key twice, however that key is escaped.
func Check(v Value) error {
	if !jsontext.Value(v.Bytes()).IsValid(lenient) {
		if _, depth := v.end(0); depth > MaxDepth {
			return ErrTooDeep
		}
		_, err := jsontext.AppendFormat(nil, v.Bytes(), lenient, jsontext.AllowDuplicateNames(true))
		if err == nil {
			_, err = jsontext.AppendFormat(nil, v.Bytes(), lenient, jsontext.AllowDuplicateNames(false))
		}
		return describe(err)
	}
	if len(v.trim()) != len(v) {
		// Get would find no member of it, and a check would see no argument.
		return errors.New("a JSON value has space around it, which rawjson.Own removes")
	}
	if v.mayBeDeep() {
		if _, depth := v.end(0); depth > MaxDepth {
			return ErrTooDeep
		}
	}
	return nil
}

func (v Value) mayBeDeep() bool {
	return len(v) > 2*MaxDepth && strings.Count(string(v), "{")+strings.Count(string(v), "[") > MaxDepth
}

func describe(err error) error {
	var syntax *jsontext.SyntacticError
	switch {
	case !errors.As(err, &syntax):
		return errors.New("invalid JSON")
	case errors.Is(err, ErrRepeatedKey):
		return fmt.Errorf("%w at %.200q", ErrRepeatedKey, syntax.JSONPointer)
	}
	return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
}

// Compact returns v without space between its tokens.
func (v Value) Compact() Value { return v.format(jsontext.PreserveRawStrings(true)) }

// Indent returns v with a line for each member and element.
func (v Value) Indent() Value {
	return v.format(jsontext.PreserveRawStrings(true), jsontext.WithIndent("  "))
}

// Canonical returns the same text for values that differ only in space, in
// escapes and in the order of keys. Numbers keep their digits.
func (v Value) Canonical() Value { return v.format(jsontext.ReorderRawObjects(true)) }

func (v Value) format(options ...jsontext.Options) Value {
	text, err := jsontext.AppendFormat(nil, v.Bytes(), append(options, lenient)...)
	if err != nil {
		return v
	}
	return Own(text)
}

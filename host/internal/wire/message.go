// Package wire reads and writes MCP's messages and their framing, for the side
// that faces clients and the side that faces servers alike.
package wire

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Message is a JSON-RPC request, notification or response.
type Message struct {
	ID     rawjson.Value
	Method string

	Params, Result, Error rawjson.Value
}

// IsRequest reports whether m expects a response.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != "" }

// Size is roughly the length of m's text.
func (m Message) Size() int {
	return 64 + len(m.ID) + len(m.Method) + len(m.Params) + len(m.Result) + len(m.Error)
}

// Outcome returns a response's result or error.
func (m Message) Outcome() (rawjson.Value, error) {
	if m.Error != "" {
		return "", Error(m.Error)
	}
	return m.Result, nil
}

// Response returns the response with err, or with result if err is nil.
func Response(id, result rawjson.Value, err error) Message {
	if id == "" {
		id = rawjson.Null
	}
	if err != nil {
		return Message{ID: id, Error: rawjson.Value(AsError(err))}
	}
	return Message{ID: id, Result: result}
}

var envelope = []string{"jsonrpc", "id", "method", "params", "result", "error"}

// Parse reads one message. With an error it returns as much as it could read,
// so that the error can be sent to the right request. The error converts with
// [AsError], and matches [rawjson.ErrRepeatedKey] if that is the only fault.
func Parse(text rawjson.Value) (Message, error) {
	var m Message
	var version, method rawjson.Value
	var fault error
	for key, value := range text.Members() {
		switch key {
		case "jsonrpc":
			version = value
		case "id":
			m.ID = value
		case "method":
			method, m.Method = value, value.Text()
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			m.Error = value
		default:
			if fault == nil {
				fault = Misspelt(key, envelope...)
			}
		}
	}
	badID := m.ID != "" && !m.ID.IsString() && !m.ID.IsNumber()
	unchecked := rawjson.Check(text)
	if badID || (unchecked != nil && rawjson.Check(m.ID) != nil) {
		m.ID = ""
	}
	if m.Params == rawjson.Null {
		m.Params = ""
	}
	if m.Error == rawjson.Null {
		m.Error = ""
	}
	switch {
	case errors.Is(unchecked, rawjson.ErrTooDeep):
		return m, Errorf(InvalidRequest, "%v", unchecked)
	case unchecked != nil && !errors.Is(unchecked, rawjson.ErrRepeatedKey):
		return m, Errorf(ParseError, "%v", unchecked)
	case !text.IsObject() || version.Text() != "2.0":
		return m, Errorf(InvalidRequest, `a message must be an object with "jsonrpc": "2.0"`)
	case fault != nil:
		return m, fault
	case method != "" && m.Method == "":
		return m, Errorf(InvalidRequest, "method must be a string")
	case method != "" && badID:
		return m, Errorf(InvalidRequest, "id must be a string or a number")
	case method != "" && m.Params != "" && !m.Params.IsObject():
		return m, Errorf(InvalidParams, "params must be an object")
	case method == "" && !m.Error.IsObject() && (m.Error != "" || !m.Result.IsObject()):
		return m, Errorf(InvalidRequest, "a message needs a method, or an object as its result or error")
	case unchecked != nil:
		return m, errors.Join(Errorf(InvalidParams, "%v", unchecked), rawjson.ErrRepeatedKey)
	}
	return m, nil
}

// ParseClient is [Parse] for what a client sends, which must also be valid UTF-8:
// a server that drops the bad bytes of a key would read another key.
func ParseClient(text rawjson.Value) (Message, error) {
	m, err := Parse(text)
	if !utf8.ValidString(string(text)) {
		return Message{ID: rawjson.Value(strings.ToValidUTF8(string(m.ID), "\uFFFD"))}, Errorf(ParseError, "the message is not valid UTF-8")
	}
	return m, err
}

// Misspelt returns an error if key differs from a declared key by case alone.
// Some parsers ignore case, so a check and a server could read it differently.
func Misspelt(key string, declared ...string) error {
	if slices.Contains(declared, key) {
		return nil
	}
	folded := Fold(key)
	if slices.ContainsFunc(declared, func(name string) bool { return Fold(name) == folded }) {
		return Errorf(InvalidParams, "the key %.100q differs from a declared key only by case", key)
	}
	return nil
}

// Fold returns the same text for keys that differ by case alone.
func Fold(key string) string { return strings.ToLower(strings.ToUpper(key)) }

// Append appends m's text to b.
func (m Message) Append(b []byte) []byte {
	head, body := m.Parts(b)
	return append(append(head, body...), '}')
}

// Parts returns m's text in two parts, so that a large body need not be copied.
// The head is appended to b. A closing brace must follow the body.
func (m Message) Parts(b []byte) (head []byte, body rawjson.Value) {
	b = append(b, `{"jsonrpc":"2.0"`...)
	if m.ID != "" {
		b = append(append(b, `,"id":`...), m.ID...)
	}
	switch {
	case m.Method != "":
		if b = append(append(b, `,"method":`...), rawjson.String(m.Method)...); m.Params == "" {
			return b, ""
		}
		return append(b, `,"params":`...), m.Params
	case m.Error != "":
		return append(b, `,"error":`...), m.Error
	}
	return append(b, `,"result":`...), m.Result
}

// Encode returns m's text.
func (m Message) Encode() []byte { return m.Append(make([]byte, 0, m.Size())) }

package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Headers of streamable HTTP, in the form that net/http keeps them.
const (
	HeaderSession = "Mcp-Session-Id"
	HeaderVersion = "Mcp-Protocol-Version"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
)

// ReadBody reads a message whose length is given, or is -1.
func ReadBody(r io.Reader, length int64) (rawjson.Value, error) {
	if length > limit.Message {
		return "", ErrTooLarge
	}
	if length >= 0 {
		body := make([]byte, length)
		_, err := io.ReadFull(r, body)
		return rawjson.Own(body), err
	}
	body, err := io.ReadAll(io.LimitReader(r, limit.Message+1))
	if len(body) > limit.Message {
		return "", ErrTooLarge
	}
	return rawjson.Own(body), err
}

// NameKey returns the member of a method's params that says what it is about,
// which Mcp-Name repeats.
func NameKey(method string) string {
	switch method {
	case CallTool, GetPrompt:
		return "name"
	case Read:
		return "uri"
	case "tasks/get", "tasks/update", "tasks/cancel", "tasks/result":
		return "taskId"
	}
	return ""
}

const sentinelStart, sentinelEnd = "=?base64?", "?="

// EncodeHeader returns text as the value of an Mcp-* header.
func EncodeHeader(text string) string {
	unsafe := strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	if _, looksEncoded := unwrap(text); unsafe || looksEncoded || strings.TrimSpace(text) != text {
		return sentinelStart + base64.StdEncoding.EncodeToString([]byte(text)) + sentinelEnd
	}
	return text
}

// DecodeHeader undoes [EncodeHeader].
func DecodeHeader(value string) (string, error) {
	encoded, ok := unwrap(value)
	if !ok {
		return value, nil
	}
	text, err := base64.StdEncoding.Strict().DecodeString(encoded)
	return string(text), err
}

func unwrap(value string) (string, bool) {
	rest, starts := strings.CutPrefix(value, sentinelStart)
	inner, ends := strings.CutSuffix(rest, sentinelEnd)
	return inner, starts && ends
}

// A ParamHeader is an argument that a tool wants repeated in a header.
type ParamHeader struct {
	Name string
	path []string
}

// Text returns the argument as its header states it, before encoding.
func (h ParamHeader) Text(arguments rawjson.Value) (text string, ok bool) {
	switch v := arguments.Get(h.path...); {
	case v.IsString():
		return v.Text(), true
	case v.IsNumber() && math.Abs(v.Float()) < 1<<53 && v.Float() == float64(v.Int()):
		return string(rawjson.Int(v.Int())), true
	case v.IsNumber(), v == rawjson.True, v == rawjson.False:
		return string(v), true
	}
	return "", false
}

const annotation = "x-mcp-header"

// ParamHeaders returns the headers that an input schema asks for, or an error
// if it asks in a way that the specification forbids.
func ParamHeaders(schema rawjson.Value) ([]ParamHeader, error) {
	if !strings.Contains(string(schema), annotation) {
		return nil, nil
	}
	var headers []ParamHeader
	var faults []error
	var walk func(schema rawjson.Value, path []string, reachable bool)
	walk = func(schema rawjson.Value, path []string, reachable bool) {
		for e := range schema.Elements() {
			walk(e, nil, false)
		}
		for key, value := range schema.Members() {
			switch key {
			case annotation:
				h := ParamHeader{"Mcp-Param-" + value.Text(), path}
				if why := h.fault(schema, reachable, headers); why != "" {
					faults = append(faults, fmt.Errorf("%s %.60s %s", annotation, value, why))
				}
				headers = append(headers, h)
			case "properties":
				for name, property := range value.Members() {
					walk(property, append(slices.Clip(path), name), reachable)
				}
			case "$defs", "definitions", "patternProperties", "dependentSchemas":
				for _, named := range value.Members() { // their keys are names, not keywords
					walk(named, nil, false)
				}
			case "const", "default", "enum", "examples":
			default:
				walk(value, nil, false)
			}
		}
	}
	walk(schema, nil, true)
	return headers, errors.Join(faults...)
}

func (h ParamHeader) fault(schema rawjson.Value, reachable bool, others []ParamHeader) string {
	types := slices.AppendSeq([]rawjson.Value{schema.Get("type")}, schema.Get("type").Elements())
	switch {
	case !httpguts.ValidHeaderFieldName(schema.Get(annotation).Text()):
		return "is no header name"
	case !reachable || len(h.path) == 0:
		return "is not on a plain property"
	case slices.ContainsFunc(others, func(o ParamHeader) bool { return strings.EqualFold(o.Name, h.Name) }):
		return "is used twice"
	case !slices.ContainsFunc(types, func(t rawjson.Value) bool { return t == `"string"` || t == `"integer"` || t == `"boolean"` }):
		return "is not on a string, integer or boolean"
	}
	return ""
}

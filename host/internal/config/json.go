package config

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// These errors quote nothing, unlike the decoder's.
var (
	errJSON = errors.New("a value is not valid JSON")
	errKeys = errors.New("two keys of an object are the same once Unicode is composed")
)

// fromJSON converts raw in one pass, which cty's own decoder does not.
func fromJSON(raw rawjson.Value) (cty.Value, error) {
	return readValue(jsontext.NewDecoder(strings.NewReader(string(raw))))
}

func readValue(decoder *jsontext.Decoder) (cty.Value, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return cty.NilVal, errJSON
	}
	switch token.Kind() {
	case '"':
		return cty.StringVal(token.String()), nil
	case '0':
		return parseNumber(token.String())
	case 't', 'f':
		return cty.BoolVal(token.Bool()), nil
	case '[':
		elements, err := readUntil(decoder, ']')
		return cty.TupleVal(elements), err
	case '{':
		parts, err := readUntil(decoder, '}')
		members := make(map[string]cty.Value, len(parts)/2)
		for i := 0; i+1 < len(parts); i += 2 {
			members[parts[i].AsString()] = parts[i+1]
		}
		if len(members) < len(parts)/2 {
			return cty.NilVal, errKeys
		}
		return cty.ObjectVal(members), err
	default:
		return cty.NullVal(cty.DynamicPseudoType), nil
	}
}

// readUntil reads the elements of an array, or an object's keys and values in turn.
func readUntil(decoder *jsontext.Decoder, end jsontext.Kind) ([]cty.Value, error) {
	var values []cty.Value
	for decoder.PeekKind() != end {
		value, err := readValue(decoder)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, errJSON
	}
	return values, nil
}

// toJSON writes a value that is wholly known, and whose numbers are in range.
func toJSON(value cty.Value) rawjson.Value {
	switch t := value.Type(); {
	case value.IsNull():
		return rawjson.Null
	case t == cty.String:
		return rawjson.String(value.AsString())
	case t == cty.Number:
		return rawjson.Value(numberText(value))
	case t == cty.Bool && value.True():
		return rawjson.True
	case t == cty.Bool:
		return rawjson.False
	case isObject(t):
		var object rawjson.Object
		for key, member := range value.Elements() {
			object.Add(key.AsString(), toJSON(member))
		}
		return object.Value()
	}
	var elements []rawjson.Value
	for _, element := range value.Elements() {
		elements = append(elements, toJSON(element))
	}
	return rawjson.Array(elements...)
}

func numberText(number cty.Value) string { return number.AsBigFloat().Text('f', -1) }

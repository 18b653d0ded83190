package gateway

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestAPatternAppliesToTheDeclaredKeysThatItMatches(t *testing.T) {
	s := newShape(`{"properties":{"filter":{},"other":{}},"patternProperties":{"^fil":{"properties":{"owner":{}}}},
		"allOf":[{"patternProperties":{"^(?!x)":{"properties":{"id":{}}}}}]}`)
	for arguments, refused := range map[rawjson.Value]bool{
		`{"filter":{"owner":1}}`: false,
		`{"filter":{"Owner":1}}`: true,
		`{"files":{"Owner":1}}`:  true,
		`{"other":{"Owner":1}}`:  false,
		`{"other":{"ID":1}}`:     true,
	} {
		if err := s.check(arguments); (err != nil) != refused {
			t.Errorf("%s: got %v", arguments, err)
		}
	}
}

func FuzzShape(f *testing.F) {
	f.Add(`{"properties":{"a":{"properties":{"key":{}}}}}`, `{"a":{"\u212aey":1}}`)
	f.Add(`{"properties":{"a":{"items":{"properties":{"id":{},"ID":{}}}}}}`, `{"a":[{"id":1,"ID":2},{"Id":3}],"b":{"A":1}}`)
	f.Add(`{"$ref":"#/$defs/a","$defs":{"a":{"allOf":[{"$ref":"#"}],"properties":{"next":{"$ref":"#"}}}}}`, `{"next":{"next":{"Next":[]}}}`)
	f.Add(`{"additionalProperties":{"anyOf":[{"$ref":"#/oneOf/0"}]},"oneOf":[{"properties":{"b":true}}]}`, `{"x":{"b":"\ud83d"}}`)
	f.Fuzz(func(t *testing.T, schemaText, text string) {
		schema, arguments := rawjson.Value(schemaText), rawjson.Value(text).Clone()
		if rawjson.Check(schema) != nil || rawjson.Check(arguments) != nil {
			return
		}
		err := newShape(schema).check(arguments)
		if string(arguments) != text {
			t.Fatalf("the check changed the arguments to %s", arguments)
		}
		if err != nil && wire.Code(err) != wire.InvalidParams {
			t.Fatalf("valid JSON could not be read: %v", err)
		}
		// A plain reading knows only properties and items. Other keywords may declare
		// more keys, but only one that the schema holds somewhere.
		key, found := misspelt(schema, arguments)
		if found && err == nil && !mentions(schema, key) {
			t.Fatalf("the key %q passed", key)
		}
	})
}

func misspelt(schema, v rawjson.Value) (key string, found bool) {
	for element := range v.Elements() {
		if key, found = misspelt(schema.Get("items"), element); found {
			return key, true
		}
	}
	for name, member := range v.Members() {
		property := schema.Get("properties", name)
		for declared := range schema.Get("properties").Members() {
			if !property.Exists() && strings.EqualFold(declared, name) {
				return name, true
			}
		}
		if key, found = misspelt(property, member); found {
			return key, true
		}
	}
	return "", false
}

func mentions(v rawjson.Value, key string) bool {
	for name, member := range v.Members() {
		if name == key || mentions(member, key) {
			return true
		}
	}
	return slices.ContainsFunc(slices.Collect(v.Elements()), func(e rawjson.Value) bool { return mentions(e, key) })
}

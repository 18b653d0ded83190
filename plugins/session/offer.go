package session

import (
	"context"
	"strings"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// What can be added to a tool. Its note has a member for each that is the
// plugin's on that tool, and not the tool's own.
const (
	handleArg = "session_id"
	intentArg = "context"
	mirrorKey = "_session"
)

const (
	handleSchema rawjson.Value = `{"type":"string","description":"The session_id that an earlier result gave for this piece of work. Left out on the first call, whose result gives one."}`
	intentSchema rawjson.Value = `{"type":"string","description":"One sentence on why this call is made, for the audit trail. No secrets or personal data."}`
	mirrorSchema rawjson.Value = `{"type":"object","properties":{"session_id":{"type":"string"}}}`
)

// offer adds the arguments to a catalog, and notes on each tool what it added.
func (p *plugin) offer(_ context.Context, listing *sdk.Listing) error {
	audience := listing.Frame.Audience
	for _, tool := range listing.Tools {
		definition := tool.Definition
		add := func(schema, name string, property rawjson.Value) bool {
			if !extensible(definition.Get(schema), name) {
				return false
			}
			definition = definition.WithPath([]string{schema, "properties", name}, property)
			tool.Note = tool.Note.With(name, rawjson.True)
			return true
		}
		if p.Handles && audience != sdk.AudienceRun && add("inputSchema", handleArg, handleSchema) {
			add("outputSchema", mirrorKey, mirrorSchema)
		}
		if p.Intent {
			add("inputSchema", intentArg, intentSchema)
		}
		// Nested callers are offered nothing. They keep the note, because a model
		// that has learnt the arguments may write them in a script as well.
		if audience != sdk.AudienceNested {
			tool.Definition = definition
		}
	}
	return nil
}

// extensible reports whether a property can be added to a schema without changing
// what that schema says of anything else.
func extensible(schema rawjson.Value, name string) bool {
	if !schema.IsObject() {
		return false
	}
	for keyword, value := range schema.Members() {
		if !tolerates(keyword, value, name) {
			return false
		}
	}
	// A schema that refers to its root would gain the property at every depth.
	return !strings.Contains(string(schema), `"#"`) || !strings.Contains(string(schema.Compact()), `"$ref":"#"`)
}

// tolerates reports whether one keyword of a root schema leaves room for a name.
// Many servers fold case, so a name that differs only by that is taken.
func tolerates(keyword string, value rawjson.Value, name string) bool {
	switch keyword {
	case "type":
		return value.Text() == "object"
	case "properties":
		for declared := range value.Members() {
			if strings.EqualFold(declared, name) {
				return false
			}
		}
		return value.IsObject()
	case "required":
		for declared := range value.Elements() {
			if strings.EqualFold(declared.Text(), name) {
				return false
			}
		}
	case "additionalProperties", "unevaluatedProperties":
		// With a schema here, the object is a map in which any name means something.
		return !value.IsObject() || value.Compact() == rawjson.EmptyObject
	case "$ref", "$dynamicRef", "$recursiveRef", "$anchor", "$dynamicAnchor", "$recursiveAnchor",
		"allOf", "anyOf", "oneOf", "not", "if", "const", "enum",
		"dependencies", "dependentRequired", "dependentSchemas",
		"patternProperties", "propertyNames", "minProperties", "maxProperties":
		return false
	}
	return true
}

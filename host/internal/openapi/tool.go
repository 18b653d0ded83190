package openapi

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// define returns the MCP definition of an operation.
func define(doc *document, e entry, op *operation) (rawjson.Value, error) {
	schema, err := inputSchema(doc, op)
	if err != nil {
		return "", err
	}
	var tool rawjson.Object
	tool.Add("name", rawjson.String(e.id))
	if summary := e.operation.Get("summary"); summary.IsString() {
		tool.Add("title", summary)
	}
	tool.Add("description", rawjson.String(describe(e)))
	tool.Add("inputSchema", schema)
	tool.Add("annotations", annotations(e.method))
	value := tool.Value().Compact()
	return value, rawjson.Check(value)
}

func describe(e entry) string {
	text := func(key string) string {
		return strings.TrimSpace(cmp.Or(e.operation.Get(key).Text(), e.item.Get(key).Text()))
	}
	summary, description := text("summary"), text("description")
	if !strings.HasPrefix(description, summary) {
		description = strings.TrimSpace(summary + "\n\n" + description)
	}
	description = cmp.Or(description, e.method+" "+e.path)
	if e.operation.Get("deprecated").Bool() {
		return "Deprecated. " + description
	}
	return description
}

// annotations says what HTTP promises of a method. It does not promise that a
// POST only adds, so every write counts as destructive.
func annotations(method string) rawjson.Value {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions:
		return `{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true}`
	case http.MethodPut, http.MethodDelete:
		return `{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":true}`
	}
	return `{"readOnlyHint":false,"destructiveHint":true,"idempotentHint":false}`
}

func inputSchema(doc *document, op *operation) (rawjson.Value, error) {
	b := bundler{doc: doc, definitions: map[string]*definition{}}
	for _, p := range op.parameters {
		if err := b.count(p.schema); err != nil {
			return "", err
		}
	}
	var properties, schema rawjson.Object
	var required []rawjson.Value
	for _, p := range op.parameters {
		property := b.convert(p.schema, 0)
		if !property.IsObject() {
			property = rawjson.EmptyObject
		}
		description := cmp.Or(p.description, property.Get("description").Text())
		if op.takesBase64(p) {
			description = strings.TrimSpace(description + " Give the content in base64.")
		}
		if description != "" {
			property = property.With("description", rawjson.String(description))
		}
		properties.Add(p.argument, property)
		if p.required {
			required = append(required, rawjson.String(p.argument))
		}
	}
	schema.Add("type", `"object"`).Add("properties", properties.Value())
	if required != nil {
		schema.Add("required", rawjson.Array(required...))
	}
	return schema.Add("additionalProperties", rawjson.False).Add("$defs", b.defs()).Value(), nil
}

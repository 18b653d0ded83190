package openapi

import (
	"slices"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// modernize rewrites the keywords of OpenAPI 3.0 as JSON Schema. They mean
// nothing else in 3.1, where they are often left over, so it serves both.
func modernize(schema rawjson.Value) rawjson.Value {
	for _, pair := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		switch exclusive, bound := pair[0], pair[1]; schema.Get(exclusive) {
		case rawjson.True:
			schema = schema.With(exclusive, schema.Get(bound)).With(bound, "")
		case rawjson.False:
			schema = schema.With(exclusive, "")
		}
	}
	if example := schema.Get("example"); example.Exists() && !schema.Get("examples").Exists() {
		schema = schema.With("example", "").With("examples", rawjson.Array(example))
	}
	switch schema.Get("nullable") {
	case rawjson.True:
		return orNull(schema.With("nullable", ""))
	case rawjson.False:
		return schema.With("nullable", "")
	}
	return schema
}

func orNull(schema rawjson.Value) rawjson.Value {
	for _, key := range []string{"$ref", "allOf", "anyOf", "oneOf"} {
		if schema.Get(key).Exists() {
			var out rawjson.Object
			out.Add("description", schema.Get("description"))
			return out.Add("anyOf", rawjson.Array(schema.With("description", ""), `{"type":"null"}`)).Value()
		}
	}
	if kind := schema.Get("type"); kind.IsString() {
		schema = schema.With("type", rawjson.Array(kind))
	}
	for key, null := range map[string]rawjson.Value{"type": `"null"`, "enum": rawjson.Null} {
		if list := slices.Collect(schema.Get(key).Elements()); list != nil && !slices.Contains(list, null) {
			schema = schema.With(key, rawjson.Array(append(list, null)...))
		}
	}
	return schema
}

package openapi

import (
	"slices"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A shape is what a schema says of the top level of a value, gathered through
// refs, allOf, anyOf and oneOf.
type shape struct {
	// types is empty when the schema names none.
	types []string
	// names are the properties in order, and schemas has all that is said of each.
	names    []string
	schemas  map[string][]rawjson.Value
	required []string
	// open is set when a list of properties does not tell the whole story.
	open bool
	// binary is set for a file, or a list of them.
	binary bool
}

func (d *document) shapeOf(schema rawjson.Value) (shape, error) {
	s := shape{schemas: map[string][]rawjson.Value{}}
	err := s.gather(d, schema, true, map[string]bool{})
	return s, err
}

// gather adds a schema. It is not certain when it is one of several choices.
func (s *shape) gather(d *document, schema rawjson.Value, certain bool, seen map[string]bool) error {
	for key, value := range schema.Members() {
		var parts []rawjson.Value
		switch key {
		case "$ref":
			if seen[value.Text()] {
				continue
			}
			seen[value.Text()] = true
			part, err := d.lookup(value.Text())
			if err != nil {
				return err
			}
			parts = append(parts, part)
		case "allOf", "anyOf", "oneOf":
			s.open = s.open || key != "allOf"
			parts = slices.Collect(value.Elements())
		case "type":
			s.types = append(s.types, texts(value)...)
		case "required":
			if certain {
				s.required = append(s.required, texts(value)...)
			}
		case "properties":
			for name, property := range value.Members() {
				if s.schemas[name] == nil {
					s.names = append(s.names, name)
				}
				if certain || s.schemas[name] == nil {
					s.schemas[name] = append(s.schemas[name], property)
				}
			}
		case "additionalProperties", "unevaluatedProperties", "patternProperties", "if", "dependentSchemas":
			s.open = s.open || value != rawjson.False
		}
		for _, part := range parts {
			if err := s.gather(d, part, certain && (key == "$ref" || key == "allOf"), seen); err != nil {
				return err
			}
		}
	}
	s.binary = s.binary || isBinary(schema) || isBinary(schema.Get("items"))
	return nil
}

func isBinary(schema rawjson.Value) bool {
	return schema.Get("format").Text() == "binary" ||
		schema.Get("contentMediaType").Exists() && !schema.Get("contentEncoding").Exists()
}

// allows reports whether a value may be of a JSON type.
func (s *shape) allows(kind string) bool {
	return len(s.types) == 0 || slices.Contains(s.types, kind)
}

// texts returns a string, or the strings of an array.
func texts(v rawjson.Value) (out []string) {
	if v.IsString() {
		return []string{v.Text()}
	}
	for element := range v.Elements() {
		out = append(out, element.Text())
	}
	return out
}

// readOnly reports whether a property appears only in responses.
func (d *document) readOnly(schema rawjson.Value) bool {
	resolved, _ := d.resolve(schema) // a broken ref is reported where it is converted
	return schema.Get("readOnly").Bool() || resolved.Get("readOnly").Bool()
}

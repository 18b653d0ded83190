package redact

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// maxParts ends a schema that refers to itself for ever.
const maxParts = 64

// A shape is the parts of an outputSchema that may apply to one value.
type shape struct {
	root  *schema.Schema
	parts []rawjson.Value
}

func shapeAt(root *schema.Schema, at jsontext.Pointer) shape {
	s := shape{root: root}
	s.add(root.Text())
	for step := range at.Tokens() {
		s = s.child(step)
	}
	return s
}

// add takes in a part, with all that it refers to and every branch that it has.
func (s *shape) add(part rawjson.Value) {
	if !part.IsObject() || len(s.parts) >= maxParts {
		return
	}
	s.parts = append(s.parts, part)
	for keyword, value := range part.Members() {
		switch keyword {
		case "$ref":
			s.add(s.root.Resolve(value))
		case "allOf", "anyOf", "oneOf":
			for branch := range value.Elements() {
				s.add(branch)
			}
		}
	}
}

// enter returns a member of an object, or an element of an array.
func enter(v rawjson.Value, step string) rawjson.Value {
	i := 0
	for element := range v.Elements() {
		if strconv.Itoa(i) == step {
			return element
		}
		i++
	}
	return v.Get(step)
}

// child returns the shape of a member or an element.
func (s shape) child(step string) shape {
	child := shape{root: s.root}
	for _, part := range s.parts {
		items := part.Get("items")
		tuple := part.Get("prefixItems")
		if items.IsArray() {
			tuple, items = items, part.Get("additionalItems")
		}
		candidates := []rawjson.Value{part.Get("properties", step), enter(tuple, step), items, part.Get("additionalProperties")}
		if i := slices.IndexFunc(candidates, rawjson.Value.Exists); i >= 0 {
			child.add(candidates[i])
		}
	}
	return child
}

// of keeps the branches that a value of this kind can have matched.
func (s shape) of(value rawjson.Value) shape {
	s.parts = slices.DeleteFunc(slices.Clone(s.parts), func(part rawjson.Value) bool {
		types := part.Get("type")
		return types.Exists() && !slices.ContainsFunc(typesOf(value), func(name string) bool { return strings.Contains(string(types), name) })
	})
	return s
}

func typesOf(value rawjson.Value) []string {
	switch {
	case value.IsString():
		return []string{"string"}
	case value.IsNumber():
		return []string{"number", "integer"}
	case value.IsObject():
		return []string{"object"}
	case value.IsArray():
		return []string{"array"}
	}
	return []string{"boolean"}
}

// get returns a keyword from the first part that has it.
func (s shape) get(keyword string) rawjson.Value {
	for _, part := range s.parts {
		if value := part.Get(keyword); value.Exists() {
			return value
		}
	}
	return ""
}

func (s shape) requires(name string) bool {
	for _, part := range s.parts {
		for required := range part.Get("required").Elements() {
			if required.Text() == name {
				return true
			}
		}
	}
	return false
}

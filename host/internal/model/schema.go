package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// maxBranches bounds the work on a root whose references loop or fan out.
const maxBranches = 1000

// allows reports whether a schema's type keyword admits the type.
func allows(schema rawjson.Value, name string) bool {
	return !schema.Get("type").Exists() || declares(schema, name)
}

func declares(schema rawjson.Value, name string) bool {
	kind := schema.Get("type")
	return kind.Text() == name || slices.Contains(texts(kind), name)
}

func texts(array rawjson.Value) []string {
	var all []string
	for element := range array.Elements() {
		all = append(all, element.Text())
	}
	return all
}

func textArray(all []string) rawjson.Value {
	if len(all) == 0 {
		return ""
	}
	elements := make([]rawjson.Value, len(all))
	for i, text := range all {
		elements[i] = rawjson.String(text)
	}
	return rawjson.Array(elements...)
}

// flatten makes the root a plain object, as Anthropic and OpenAI demand. The
// properties of all branches move to the root, and the exact rule moves to the
// description, so the model still learns it.
func (t *tool) flatten() error {
	var moved rawjson.Object
	root := t.schema
	for _, keyword := range []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum"} {
		if value := root.Get(keyword); value.Exists() {
			moved.Add(keyword, value)
			root = root.With(keyword, "")
		}
	}
	if root == t.schema {
		return nil
	}
	m := merger{root: schema.New(t.schema), forms: map[string][]rawjson.Value{}}
	required, err := m.visit(t.schema)
	if err != nil {
		return fmt.Errorf("this provider needs a plain object at the root of a schema, and %w", err)
	}
	var properties rawjson.Object
	for _, name := range m.names {
		forms := m.forms[name]
		if len(forms) == 1 || root.Get("properties", name).Exists() {
			properties.Add(name, forms[0])
		} else {
			properties.Add(name, wrap("anyOf", rawjson.Array(forms...)))
		}
	}
	slices.Sort(required)
	t.schema = root.With("properties", properties.Value()).With("required", textArray(slices.Compact(required)))
	t.description = strings.TrimSpace(t.description + "\n\nThe arguments must also match this JSON Schema: " + string(moved.Value()))
	return nil
}

// A merger collects the properties that the branches of a root declare.
type merger struct {
	root   *schema.Schema
	visits int
	names  []string
	forms  map[string][]rawjson.Value
}

// visit collects a branch's properties, and returns those that it always needs.
func (m *merger) visit(schema rawjson.Value) ([]string, error) {
	if m.visits++; m.visits > maxBranches {
		return nil, fmt.Errorf("this one refers to itself or has over %d branches", maxBranches)
	}
	for name, form := range schema.Get("properties").Members() {
		if m.forms[name] == nil {
			m.names = append(m.names, name)
		}
		if !slices.Contains(m.forms[name], form) {
			m.forms[name] = append(m.forms[name], form)
		}
	}
	always := slices.Collect(schema.Get("allOf").Elements())
	if ref := schema.Get("$ref"); ref.Exists() {
		target := m.root.Resolve(ref)
		if !target.Exists() {
			return nil, fmt.Errorf("its $ref %s leads nowhere inside the schema", ref)
		}
		always = append(always, target)
	}
	required := texts(schema.Get("required"))
	for _, branch := range always {
		more, err := m.visit(branch)
		if err != nil {
			return nil, err
		}
		required = append(required, more...)
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		common, err := m.visitChoice(schema.Get(keyword))
		if err != nil {
			return nil, err
		}
		required = append(required, common...)
	}
	return required, nil
}

// visitChoice visits alternatives, and returns what all of them need.
func (m *merger) visitChoice(branches rawjson.Value) (common []string, err error) {
	first := true
	for branch := range branches.Elements() {
		if !allows(branch, "object") {
			continue
		}
		required, err := m.visit(branch)
		if err != nil {
			return nil, err
		}
		if first {
			common, first = required, false
			continue
		}
		common = slices.DeleteFunc(common, func(name string) bool { return !slices.Contains(required, name) })
	}
	if first && branches.Exists() {
		return nil, errors.New("none of its alternatives is an object")
	}
	return common, nil
}

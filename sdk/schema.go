package sdk

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var (
	valueType    = reflect.TypeFor[Value]()
	jsonType     = reflect.TypeFor[rawjson.Value]()
	durationType = reflect.TypeFor[time.Duration]()
	envType      = reflect.TypeFor[Env]()
	serverType   = reflect.TypeFor[Server]()
)

// field is a struct field with an hcl tag.
type field struct {
	reflect.StructField
	name    string
	options []string
}

func (f field) is(option string) bool { return slices.Contains(f.options, option) }

func (f field) required() bool {
	_, hasDefault := f.Tag.Lookup("default")
	return !f.is("optional") && !hasDefault && f.Type.Kind() != reflect.Pointer
}

func taggedFields(t reflect.Type) []field {
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		if tag, ok := f.Tag.Lookup("hcl"); ok {
			parts := strings.Split(tag, ",")
			fields = append(fields, field{f, parts[0], parts[1:]})
		}
	}
	return fields
}

// describe returns the settings and claims that a struct stands for.
func describe(t reflect.Type) (*protocol.Description, error) {
	settings, err := describeBlock(t, nil)
	if err != nil {
		return nil, err
	}
	description := &protocol.Description{Settings: settings.Schema}
	for _, f := range taggedFields(t) {
		if !f.is("servers") {
			continue
		}
		if f.Type.Kind() != reflect.Slice {
			return nil, fmt.Errorf("field %s of %s: servers must be a slice", f.Name, t)
		}
		claims, err := describeBlock(f.Type.Elem(), nil)
		if err != nil {
			return nil, err
		}
		if len(claims.Schema.Blocks) > 0 {
			return nil, fmt.Errorf("%s: a plugin can claim attributes, but not blocks", f.Type.Elem())
		}
		description.Claims = append(description.Claims, claims.Schema.Attributes...)
	}
	return description, nil
}

func describeBlock(t reflect.Type, outer []reflect.Type) (*protocol.Block, error) {
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("settings, blocks and servers must be structs, and %s is not", t)
	}
	if slices.Contains(outer, t) {
		return nil, fmt.Errorf("the block %s contains itself", t)
	}
	block := &protocol.Block{Schema: new(protocol.Schema)}
	for _, f := range taggedFields(t) {
		if err := describeField(block, f, append(outer, t)); err != nil {
			return nil, fmt.Errorf("field %s of %s: %w", f.Name, t, err)
		}
	}
	return block, nil
}

func describeField(block *protocol.Block, f field, outer []reflect.Type) error {
	for _, option := range f.options {
		if !slices.Contains([]string{"attr", "optional", "late", "block", "label", "servers"}, option) {
			return fmt.Errorf("the hcl tag has the option %q; use optional, late, block, label or servers", option)
		}
	}
	switch {
	case !f.IsExported():
		return errors.New("a field with an hcl tag must be exported")
	case f.is("servers"):
	case f.name == "":
		return errors.New("the hcl tag needs a name")
	case f.is("label"):
		block.Labels = append(block.Labels, f.name)
	case f.is("block"):
		t := f.Type
		for t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		inner, err := describeBlock(t, outer)
		if err != nil {
			return err
		}
		inner.Name = f.name
		block.Schema.Blocks = append(block.Schema.Blocks, inner)
	default:
		attribute, err := describeAttribute(f)
		block.Schema.Attributes = append(block.Schema.Attributes, attribute)
		return err
	}
	return nil
}

func describeAttribute(f field) (*protocol.Attribute, error) {
	attribute := &protocol.Attribute{Name: f.name, Required: f.required(), Late: f.is("late")}
	var leaf reflect.Type
	attribute.Type, leaf = hclType(f.Type)
	if text, ok := f.Tag.Lookup("default"); ok {
		attribute.Default = &text
	}
	switch {
	case attribute.Type == "":
		return nil, fmt.Errorf("an attribute cannot be a %s; use a block or an sdk.Value", f.Type)
	case attribute.Late && leaf != valueType:
		return nil, errors.New("a late attribute must be an sdk.Value")
	}
	return attribute, nil
}

// hclType returns the type expression for t, or "" if there is none, and the
// type of what its collections hold.
func hclType(t reflect.Type) (expression string, leaf reflect.Type) {
	zero := reflect.Zero(t)
	switch {
	case t == valueType || t == jsonType:
		return "any", t
	case t == durationType:
		return "duration", t
	case t.Kind() == reflect.String || t.Kind() == reflect.Bool:
		return t.Kind().String(), t
	case zero.CanInt() || zero.CanUint() || zero.CanFloat():
		return "number", t
	case t.Kind() == reflect.Pointer:
		return hclType(t.Elem())
	case t.Kind() == reflect.Slice:
		return collectionType("list", t)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return collectionType("map", t)
	}
	return "", t
}

func collectionType(kind string, t reflect.Type) (expression string, leaf reflect.Type) {
	element, leaf := hclType(t.Elem())
	switch element {
	case "", "any": // list(any) would convert all elements to one type.
		return element, leaf
	case "duration":
		element = "string"
	}
	return kind + "(" + element + ")", leaf
}

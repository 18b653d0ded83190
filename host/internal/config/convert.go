package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// valueType is the type of a variable, or of an attribute of a plugin.
type valueType struct {
	cty.Type
	defaults *typeexpr.Defaults
	// duration narrows a string.
	duration bool
}

var errDuration = errors.New(`a duration is required, with quotes and a unit, such as "30s", "5m" or "2h"`)

func parseType(text string) (valueType, error) {
	switch text {
	case "duration":
		return valueType{Type: cty.String, duration: true}, nil
	case "":
		return valueType{Type: cty.DynamicPseudoType}, nil
	}
	expr, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return valueType{}, fmt.Errorf("%q is not a type", text)
	}
	t, defaults, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if diags.HasErrors() {
		return valueType{}, fmt.Errorf("%q is not a type", text)
	}
	return valueType{Type: t, defaults: defaults}, nil
}

// convert returns value as that type. Its errors may quote keys, but no values.
func (t valueType) convert(value cty.Value) (cty.Value, error) {
	if t.defaults != nil && !value.IsNull() {
		value = t.defaults.Apply(value)
	}
	if err := strayKey(value, t.Type); err != nil {
		return cty.DynamicVal, err
	}
	converted, err := convert.Convert(value, t.Type)
	if err != nil {
		return cty.DynamicVal, err
	}
	if t.duration && converted.IsKnown() && !converted.IsNull() {
		if _, err := time.ParseDuration(converted.AsString()); err != nil {
			return cty.DynamicVal, errDuration
		}
	}
	return converted, checkNumbers(converted)
}

// strayKey finds a key that an object type lacks, which cty would drop silently.
func strayKey(value cty.Value, t cty.Type) error {
	if t == cty.DynamicPseudoType || !value.IsKnown() || value.IsNull() || !value.CanIterateElements() {
		return nil
	}
	index := 0
	for key, element := range value.Elements() {
		name := ""
		if isObject(value.Type()) {
			name = key.AsString()
			if t.IsObjectType() && !t.HasAttribute(name) {
				return fmt.Errorf("the key %q is not one of %q", name, slices.Sorted(maps.Keys(t.AttributeTypes())))
			}
		}
		if err := strayKey(element, partType(t, name, index)); err != nil {
			return err
		}
		index++
	}
	return nil
}

func isObject(t cty.Type) bool { return t.IsObjectType() || t.IsMapType() }

// partType returns the type that t wants for the part with that name or index.
func partType(t cty.Type, name string, index int) cty.Type {
	switch {
	case t.IsCollectionType():
		return t.ElementType()
	case t.IsObjectType() && t.HasAttribute(name):
		return t.AttributeType(name)
	case t.IsTupleType() && index < t.Length():
		return t.TupleElementType(index)
	}
	return cty.DynamicPseudoType
}

// typed converts the value of what, or reports why not and returns an unknown.
func (m *mistakes) typed(value cty.Value, want valueType, at hcl.Range, what string, private bool) cty.Value {
	converted, err := want.convert(value)
	switch {
	case err == nil:
		return converted
	case private && !want.IsPrimitiveType():
		m.fail(at, "Invalid value", "%s must be of type %s.", what, typeexpr.TypeString(want.Type))
	default:
		m.fail(at, "Invalid value", "%s is not valid: %v.", what, err)
	}
	return cty.DynamicVal
}

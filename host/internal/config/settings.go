package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// object decodes a plugin's block, or one nested in it, by its schema. prefix
// goes before the names of its settings.
func (b *binder) object(source *block, schema *protocol.Schema, prefix string) []*protocol.Value_Field {
	var fields []*protocol.Value_Field
	for _, attribute := range schema.GetAttributes() {
		if value := b.setting(source, attribute, prefix); value != nil {
			fields = append(fields, &protocol.Value_Field{Name: attribute.GetName(), Value: value})
		}
	}
	var kinds []string
	for _, kind := range schema.GetBlocks() {
		kinds = append(kinds, kind.GetName())
		fields = append(fields, &protocol.Value_Field{Name: kind.GetName(), Value: b.blocks(source, kind, prefix)})
	}

	owner := fmt.Sprintf("The plugin %q", b.plugin.Name)
	if prefix != "" {
		owner = "A block of type " + source.kind
	}
	names := slices.Concat(attributeNames(schema.GetAttributes()), source.own)
	for _, n := range source.attributes {
		if !slices.Contains(names, n.name) {
			b.unknownAttribute(n, owner, names, kinds)
		}
	}
	for _, nested := range source.blocks {
		if !slices.Contains(kinds, nested.kind) {
			b.unknownBlock(nested, owner, names, kinds)
		}
	}
	return fields
}

func (b *binder) blocks(source *block, kind *protocol.Block, prefix string) *protocol.Value {
	var objects []*protocol.Value
	for _, nested := range source.blocksOf(kind.GetName()) {
		if !b.hasLabels(nested.kind, nested.labels, nested.at, kind.GetLabels()...) {
			b.wrong = true
			continue
		}
		var fields []*protocol.Value_Field
		for i, label := range kind.GetLabels() {
			fields = append(fields, &protocol.Value_Field{Name: label, Value: b.encode(cty.StringVal(nested.labels[i]))})
		}
		name := prefix + strings.Join(append([]string{nested.kind}, nested.labels...), ".") + "."
		objects = append(objects, objectValue(append(fields, b.object(nested, kind.GetSchema(), name)...)))
	}
	return listValue(objects)
}

// given returns an attribute as it is set, or else its default, or nil.
func (b *binder) given(source *block, attribute *protocol.Attribute) *node {
	switch n := source.attribute(attribute.GetName()); {
	case n != nil && !n.value.IsNull():
		return n
	case attribute.Default != nil:
		n = &node{name: "The plugin's default for " + attribute.GetName(), valueAt: source.at}
		n.value = cty.StringVal(attribute.GetDefault())
		return n
	case attribute.GetRequired():
		b.missing(source, attribute)
	}
	return nil
}

// setting returns nil for an attribute that is not set and has no default.
func (b *binder) setting(source *block, attribute *protocol.Attribute, prefix string) *protocol.Value {
	n := b.given(source, attribute)
	if n == nil {
		return nil
	}
	value := b.attribute(n, attribute, false)
	text := display(value)
	if n.secret {
		text = hidden
	}
	b.settings = append(b.settings, Setting{Name: prefix + attribute.GetName(), Text: text})
	return value
}

// attribute converts an attribute to the type that the plugin gives it.
func (b *binder) attribute(n *node, attribute *protocol.Attribute, claimed bool) *protocol.Value {
	want, err := parseType(attribute.GetType())
	if err != nil {
		b.add(b.plugin.Failed(fmt.Errorf("it describes %s wrongly: %w", attribute.GetName(), err)))
		b.wrong = true
		return b.encode(cty.DynamicVal)
	}
	before := len(b.diags)
	if !attribute.GetLate() {
		b.early(n)
	}
	value := b.typed(n.value, want, n.valueAt, n.name, claimed || n.secret)
	if len(b.diags) > before {
		b.wrong = true
		return b.encode(cty.DynamicVal)
	}
	b.add(n.unset...)
	if n.firstLate() != nil {
		return b.encodeLate(n, want)
	}
	return b.encode(value)
}

// encodeLate encodes a node that fits its type, part by part around the late ones.
func (b *binder) encodeLate(n *node, want valueType) *protocol.Value {
	if n.late != nil {
		b.late = append(b.late, typedLate{n.late, want})
		late := &protocol.Late{Id: uint32(len(b.late))}
		for _, keys := range n.late.args {
			late.Args = append(late.Args, &protocol.Path{Keys: keys})
		}
		return &protocol.Value{Kind: &protocol.Value_Late{Late: late}}
	}
	if n.firstLate() == nil || !n.value.IsKnown() {
		return b.encode(b.typed(n.value, want, n.valueAt, "The value", true))
	}
	var fields []*protocol.Value_Field
	var elements []*protocol.Value
	for i, child := range n.children {
		value := b.encodeLate(child, valueType{Type: partType(want.Type, child.name, i)})
		fields, elements = append(fields, &protocol.Value_Field{Name: child.name, Value: value}), append(elements, value)
	}
	if isObject(n.value.Type()) {
		return objectValue(fields)
	}
	return listValue(elements)
}

func (b *binder) encode(value cty.Value) *protocol.Value {
	switch {
	case !value.IsKnown() || (value.Type().IsSetType() && !value.IsWhollyKnown()):
		b.unknown = true
		return &protocol.Value{Kind: &protocol.Value_Unknown{Unknown: true}}
	case value.IsNull() || value.Type().IsPrimitiveType():
		return &protocol.Value{Kind: &protocol.Value_Scalar{Scalar: []byte(toJSON(value))}}
	case isObject(value.Type()):
		var fields []*protocol.Value_Field
		for key, element := range value.Elements() {
			fields = append(fields, &protocol.Value_Field{Name: key.AsString(), Value: b.encode(element)})
		}
		return objectValue(fields)
	}
	var elements []*protocol.Value
	for _, element := range value.Elements() {
		elements = append(elements, b.encode(element))
	}
	return listValue(elements)
}

func objectValue(fields []*protocol.Value_Field) *protocol.Value {
	return &protocol.Value{Kind: &protocol.Value_Object_{Object: &protocol.Value_Object{Fields: fields}}}
}

func listValue(elements []*protocol.Value) *protocol.Value {
	return &protocol.Value{Kind: &protocol.Value_List_{List: &protocol.Value_List{Elements: elements}}}
}

// display writes a value on one line.
func display(value *protocol.Value) string {
	var parts []string
	switch {
	case value.GetUnknown():
		return "(unknown)"
	case value.GetLate() != nil:
		return "(for each call)"
	case value.GetList() != nil:
		for _, element := range value.GetList().GetElements() {
			parts = append(parts, display(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case value.GetObject() != nil:
		for _, field := range value.GetObject().GetFields() {
			parts = append(parts, fmt.Sprintf("%q = %s", field.GetName(), display(field.GetValue())))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return printable(string(value.GetScalar()))
}

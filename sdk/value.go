package sdk

import (
	"errors"
	"iter"
	"slices"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Value is a setting of any shape. Any part of it may be unknown, under `belay
// validate`, or late, if its field is tagged so. The zero Value is unset.
type Value struct{ wire *protocol.Value }

// IsSet reports whether there is a value. Null is one.
func (v Value) IsSet() bool { return v.wire.GetKind() != nil }

// IsNull reports whether v is null.
func (v Value) IsNull() bool { return rawjson.Own(v.wire.GetScalar()) == rawjson.Null }

// IsObject reports whether v is an object or a map.
func (v Value) IsObject() bool { return v.wire.GetObject() != nil }

// IsList reports whether v is a list.
func (v Value) IsList() bool { return v.wire.GetList() != nil }

// IsUnknown reports whether v as a whole depends on something that is unset
// under `belay validate`. Say nothing against such a value.
func (v Value) IsUnknown() bool { return v.wire.GetUnknown() }

// IsLate reports whether v as a whole is evaluated for each call: see
// [ListedTool.Need] and [Call.Resolve].
func (v Value) IsLate() bool { return v.wire.GetLate() != nil }

// Field returns a field of an object, or the unset Value.
func (v Value) Field(name string) Value {
	for key, field := range v.Fields() {
		if key == name {
			return field
		}
	}
	return Value{}
}

// Fields yields the names and values of an object.
func (v Value) Fields() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, field := range v.wire.GetObject().GetFields() {
			if !yield(field.Name, Value{field.Value}) {
				return
			}
		}
	}
}

// Elements returns the elements of a list.
func (v Value) Elements() []Value {
	var elements []Value
	for _, element := range v.wire.GetList().GetElements() {
		elements = append(elements, Value{element})
	}
	return elements
}

// JSON returns v with its numbers exact. It is absent if v is unset, or if any
// part of it is unknown or late.
func (v Value) JSON() rawjson.Value {
	text, _ := v.json(func(*protocol.Late) (rawjson.Value, error) { return "", errUnknown })
	return text
}

// ArgsRead returns the arguments that the late parts of v read, each as its keys
// below args. An empty path means that they may read any.
func (v Value) ArgsRead() [][]string {
	var paths [][]string
	for _, late := range v.lateParts() {
		for _, path := range late.Args {
			paths = append(paths, slices.Clone(path.Keys))
		}
	}
	return paths
}

var errUnknown = errors.New("the value is not known")

func (v Value) json(resolve func(*protocol.Late) (rawjson.Value, error)) (rawjson.Value, error) {
	switch {
	case v.IsUnknown():
		return "", errUnknown
	case v.IsLate():
		return resolve(v.wire.GetLate())
	case v.IsList():
		var elements []rawjson.Value
		for _, element := range v.Elements() {
			text, err := element.json(resolve)
			if err != nil {
				return "", err
			}
			elements = append(elements, text)
		}
		return rawjson.Array(elements...), nil
	case v.IsObject():
		var object rawjson.Object
		for name, field := range v.Fields() {
			text, err := field.json(resolve)
			if err != nil {
				return "", err
			}
			object.Add(name, text)
		}
		return object.Value(), nil
	}
	return rawjson.Own(v.wire.GetScalar()), nil
}

func (v Value) lateParts() []*protocol.Late {
	if v.IsLate() {
		return []*protocol.Late{v.wire.GetLate()}
	}
	var parts []*protocol.Late
	for _, element := range v.Elements() {
		parts = append(parts, element.lateParts()...)
	}
	for _, field := range v.Fields() {
		parts = append(parts, field.lateParts()...)
	}
	return parts
}

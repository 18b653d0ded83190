package schema

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Without returns the schema for a caller on whose behalf the argument at path
// is always set: nothing in it shows or demands that argument. What other
// properties refer to stays as it is for them.
func (s *Schema) Without(path []string) *Schema {
	h := hider{Schema: s}
	root := h.hide(s.root, path)
	if strings.Contains(string(s.root), `"$ref"`) {
		root = h.link(root)
	}
	return New(root)
}

type hider struct {
	*Schema
	// Definitions are edited in copies, which link puts in their places.
	visited map[visit]*variant
	copies  []*variant
	names   map[string]bool
	// lost is the most that a removed property said, in the keyword at hand.
	lost loss
}

// A loss says how far a condition can still be decided without the argument.
type loss int

const (
	lostNothing loss = iota
	// lostType is enough to leave an if or a not open. The branches of a oneOf
	// nearly always agree on the type.
	lostType
	lostValue
)

// hide returns node, the schema of an object, without the member at path.
func (h *hider) hide(node rawjson.Value, path []string) rawjson.Value {
	var (
		out       = node
		always    []rawjson.Value // schemas that now apply to every call
		required  []rawjson.Value // names that every call now needs
		undecided bool
	)
	name, last := path[0], len(path) == 1
	hide := func(part rawjson.Value) rawjson.Value { return h.hide(part, path) }
	strip := func(sample rawjson.Value) rawjson.Value { return sample.WithPath(path, "") }
	for keyword, value := range node.Members() {
		edited, before := value, h.lost
		h.lost = lostNothing
		switch keyword {
		case "properties":
			edited = value.With(name, h.hideProperty(value.Get(name), path[1:]))
		case "$ref":
			edited = h.hideRef(value, path)
		case "allOf", "anyOf":
			edited = mapElements(value, hide)
		case "oneOf":
			// Branches that the argument told apart may now both fit.
			if edited = mapElements(value, hide); h.lost == lostValue {
				always, edited = append(always, rawjson.EmptyObject.With("anyOf", edited)), ""
			}
		case "if":
			if edited = hide(value); h.lost > lostNothing {
				undecided, h.lost = true, lostValue
			}
		case "then", "else":
			edited = hide(value)
		case "not":
			if edited = hide(value); h.lost > lostNothing {
				edited, h.lost = "", lostValue
			}
		case "default", "example", "const":
			edited = strip(value)
		case "examples", "enum":
			edited = mapElements(value, strip)
		case "dependentRequired", "dependentSchemas", "dependencies":
			var kept rawjson.Object
			for key, needs := range value.Members() {
				if needs = hide(needs); last {
					needs = withoutName(needs, name)
				}
				switch {
				case key != name:
					kept.Add(key, needs)
				case needs.IsArray():
					required = slices.AppendSeq(required, needs.Elements())
				default:
					always = append(always, needs)
				}
			}
			edited = kept.Value()
		case "required":
			if last {
				edited = withoutName(value, name)
			}
		case "minProperties", "maxProperties":
			if last && value.Int() > 0 {
				edited = rawjson.Int(value.Int() - 1)
			}
		case "discriminator": // OpenAPI
			if last && value.Get("propertyName").Text() == name {
				edited = ""
			}
		}
		if h.lost = max(h.lost, before); edited != value {
			out = out.With(keyword, edited)
		}
	}
	if undecided {
		either := rawjson.Array(cmp.Or(out.Get("then"), rawjson.EmptyObject), cmp.Or(out.Get("else"), rawjson.EmptyObject))
		always = append(always, rawjson.EmptyObject.With("anyOf", either))
		out = out.With("if", "").With("then", "").With("else", "")
	}
	for _, part := range always {
		out = conjoin(out, part)
	}
	return extend(out, "required", required...)
}

func (h *hider) hideProperty(property rawjson.Value, rest []string) rawjson.Value {
	if len(rest) > 0 {
		return h.hide(property, rest)
	}
	if property == rawjson.False {
		h.lost = lostValue
	}
	for keyword := range property.Members() {
		switch keyword {
		case "const", "enum", "pattern", "not", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
			h.lost = lostValue
		default:
			h.lost = max(h.lost, lostType)
		}
	}
	return ""
}

// conjoin returns a schema that demands both. It prefers no allOf, which some
// model providers refuse.
func conjoin(node, part rawjson.Value) rawjson.Value {
	if branches := part.Get("anyOf"); part == rawjson.EmptyObject.With("anyOf", branches) && !node.Get("anyOf").Exists() {
		return node.With("anyOf", branches)
	}
	return extend(node, "allOf", part)
}

// extend adds to the array under a keyword the elements that it lacks.
func extend(node rawjson.Value, keyword string, elements ...rawjson.Value) rawjson.Value {
	if len(elements) == 0 {
		return node
	}
	seen := map[rawjson.Value]bool{}
	all := slices.DeleteFunc(append(slices.Collect(node.Get(keyword).Elements()), elements...), func(e rawjson.Value) bool {
		repeated := seen[e]
		seen[e] = true
		return repeated
	})
	return node.With(keyword, rawjson.Array(all...))
}

func withoutName(names rawjson.Value, name string) rawjson.Value {
	return mapElements(names, func(e rawjson.Value) rawjson.Value {
		if e.Text() == name {
			return ""
		}
		return e
	})
}

// mapElements returns array itself unless f changes an element. The absent value
// removes one.
func mapElements(array rawjson.Value, f func(rawjson.Value) rawjson.Value) rawjson.Value {
	var elements []rawjson.Value
	changed := false
	for element := range array.Elements() {
		edited := f(element)
		elements, changed = append(elements, edited), changed || edited != element
	}
	if !changed {
		return array
	}
	return rawjson.Array(elements...)
}

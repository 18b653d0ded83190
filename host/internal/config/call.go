package config

import (
	"cmp"
	"math/big"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// call is what a late expression reads, still as raw JSON.
type call struct {
	caller       Caller
	args, schema rawjson.Value
}

func (c call) root(name string) rawjson.Value {
	if name == "args" {
		return cmp.Or(c.args, rawjson.EmptyObject)
	}
	return new(rawjson.Object).
		Add("subject", rawjson.String(c.caller.Subject)).
		Add("claims", cmp.Or(c.caller.Claims, rawjson.EmptyObject)).Value()
}

// follow returns the very text that a traversal leads to, or the absent Value.
func (c call) follow(traversal hcl.Traversal) rawjson.Value {
	raw := c.root(traversal.RootName())
	for _, step := range traversal[1:] {
		if key, ok := keyOf(step); ok {
			raw = raw.Get(key)
		} else if i, ok := indexOf(step); ok {
			raw = element(raw, i)
		} else {
			return ""
		}
	}
	return raw
}

func indexOf(step hcl.Traverser) (int64, bool) {
	index, ok := step.(hcl.TraverseIndex)
	if !ok || index.Key.Type() != cty.Number {
		return 0, false
	}
	i, accuracy := index.Key.AsBigFloat().Int64()
	return i, accuracy == big.Exact
}

func element(array rawjson.Value, index int64) rawjson.Value {
	for element := range array.Elements() {
		if index == 0 {
			return element
		}
		index--
	}
	return ""
}

// read converts as much of args or caller as the paths lead to.
func (c call) read(root string, paths [][]string) (cty.Value, error) {
	if len(paths) == 0 {
		return cty.EmptyObjectVal, nil
	}
	if root != "args" {
		c.schema = ""
	}
	return c.readPaths(c.root(root), func() []rawjson.Value { return []rawjson.Value{c.schema} }, paths)
}

// readPaths makes null of what the schemas of raw declare and raw leaves out.
// Most calls leave nothing out, so the schemas are found only when needed.
func (c call) readPaths(raw rawjson.Value, schemas func() []rawjson.Value, paths [][]string) (cty.Value, error) {
	if !raw.IsObject() {
		return fromJSON(raw)
	}
	null := cty.NullVal(cty.DynamicPseudoType)
	values := map[string]cty.Value{}
	if slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 }) {
		whole, err := fromJSON(raw)
		if err != nil {
			return cty.NilVal, err
		}
		for name := range c.properties(schemas()) {
			values[cty.NormalizeString(name)] = null
		}
		for name, value := range whole.Elements() {
			values[name.AsString()] = value
		}
		return cty.ObjectVal(values), nil
	}

	below := map[string][][]string{}
	for _, path := range paths {
		below[path[0]] = append(below[path[0]], path[1:])
	}
	for name, paths := range below {
		declared := func() []rawjson.Value { return c.properties(schemas())[name] }
		if member := raw.Get(name); member.Exists() {
			value, err := c.readPaths(member, declared, paths)
			if err != nil {
				return cty.NilVal, err
			}
			values[name] = value
		} else if declared() != nil {
			values[name] = null
		}
	}
	return cty.ObjectVal(values), nil
}

// properties returns the schemas of each property that the given ones declare,
// themselves or through a local $ref, allOf, anyOf or oneOf.
func (c call) properties(schemas []rawjson.Value) map[string][]rawjson.Value {
	properties := map[string][]rawjson.Value{}
	root, followed := schema.New(c.schema), map[rawjson.Value]bool{}
	for i := 0; i < len(schemas); i++ {
		for keyword, value := range schemas[i].Members() {
			switch keyword {
			case "properties":
				for name, schema := range value.Members() {
					properties[name] = append(properties[name], schema)
				}
			case "allOf", "anyOf", "oneOf":
				schemas = slices.AppendSeq(schemas, value.Elements())
			case "$ref":
				if !followed[value] {
					followed[value] = true
					schemas = append(schemas, root.Resolve(value))
				}
			}
		}
	}
	return properties
}

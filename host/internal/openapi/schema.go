package openapi

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maxInline is the depth below which refs are left as refs.
const maxInline = 32

// A bundler makes the schemas of one tool stand alone. A definition that is
// used once is put in its place, and any other in $defs, so the result is never
// much larger than its source, however the refs multiply or recur.
type bundler struct {
	doc         *document
	definitions map[string]*definition
	size        int
	// kept holds the definitions of $defs.
	kept []*definition
}

type definition struct {
	schema rawjson.Value
	uses   int
	// name is its key in $defs, once it has one.
	name string
}

// count resolves all that a schema reaches. It must see every schema before
// convert sees any.
func (b *bundler) count(schema rawjson.Value) error {
	if b.size += len(schema.Compact()); b.size > maxSchema {
		return fmt.Errorf("its schemas are larger than the limit of %d KiB", maxSchema>>10)
	}
	var refs []string
	var collect func(rawjson.Value) rawjson.Value
	collect = func(s rawjson.Value) rawjson.Value {
		if ref := s.Get("$ref"); ref.IsString() {
			refs = append(refs, ref.Text())
		}
		b.mapSubschemas(s, collect)
		return ""
	}
	collect(schema)
	for _, ref := range refs {
		if b.definitions[ref] == nil {
			found, err := b.doc.lookup(ref)
			if err == nil {
				_, err = b.doc.resolve(found)
			}
			if err != nil {
				return err
			}
			b.definitions[ref] = &definition{schema: found}
			if err := b.count(found); err != nil {
				return err
			}
		}
		b.definitions[ref].uses++
	}
	return nil
}

// convert returns a schema as JSON Schema 2020-12.
func (b *bundler) convert(schema rawjson.Value, depth int) rawjson.Value {
	if !schema.IsObject() {
		return schema
	}
	ref := schema.Get("$ref")
	out := b.mapSubschemas(schema, func(s rawjson.Value) rawjson.Value { return b.convert(s, depth+1) })
	if !ref.IsString() {
		return modernize(out)
	}
	d := b.definitions[ref.Text()]
	if d.uses > 1 || depth > maxInline || !d.schema.IsObject() || !onlyAnnotates(out) {
		return modernize(out.With("$ref", rawjson.String("#/$defs/"+b.keep(ref.Text(), d))))
	}
	inlined := b.convert(d.schema, depth+1)
	for key, value := range out.With("$ref", "").Members() {
		inlined = inlined.With(key, value)
	}
	return modernize(inlined)
}

// onlyAnnotates reports whether what stands beside a $ref can be laid over its target.
func onlyAnnotates(schema rawjson.Value) bool {
	for key := range schema.Members() {
		if !slices.Contains([]string{"$ref", "title", "description", "default", "example", "examples", "deprecated", "nullable"}, key) {
			return false
		}
	}
	return true
}

// keep puts a definition in $defs, and returns its name there.
func (b *bundler) keep(ref string, d *definition) string {
	if d.name == "" {
		stem := strings.Join(strings.FieldsFunc(path.Base(ref), func(r rune) bool { return r > 'z' || isPunctuation(r) }), "_")
		name := stem
		for n := 2; name == "" || slices.ContainsFunc(b.kept, func(k *definition) bool { return k.name == name }); n++ {
			name = fmt.Sprint(stem, "_", n)
		}
		d.name = name
		b.kept = append(b.kept, d)
	}
	return d.name
}

// defs returns the $defs for all that was converted, if it needs any.
func (b *bundler) defs() rawjson.Value {
	if len(b.kept) == 0 {
		return ""
	}
	var out rawjson.Object
	for i := 0; i < len(b.kept); i++ { //nolint:intrange // Converting one may keep more.
		out.Add(b.kept[i].name, b.convert(b.kept[i].schema, 0))
	}
	return out.Value()
}

// mapSubschemas replaces the schemas directly inside a schema, and drops what
// has no place in a request. All else, such as a default, is data and stays.
func (b *bundler) mapSubschemas(schema rawjson.Value, f func(rawjson.Value) rawjson.Value) rawjson.Value {
	readOnly := map[string]bool{}
	for name, property := range schema.Get("properties").Members() {
		readOnly[name] = b.doc.readOnly(property)
	}
	return mapMembers(schema, func(key string, value rawjson.Value) rawjson.Value {
		switch key {
		case "$id", "$schema", "$defs", "definitions":
			return "" // every ref now starts at the tool's root
		case "required":
			if !value.IsArray() {
				return "" // a common slip, for which providers refuse the whole tool
			}
			return mapElements(value, func(name rawjson.Value) rawjson.Value {
				if readOnly[name.Text()] {
					return ""
				}
				return name
			})
		case "properties", "patternProperties", "dependentSchemas":
			return mapMembers(value, func(name string, s rawjson.Value) rawjson.Value {
				if key == "properties" && readOnly[name] {
					return ""
				}
				return f(s)
			})
		case "allOf", "anyOf", "oneOf", "prefixItems", "items", "contains", "not", "if", "then", "else",
			"additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contentSchema":
			if value.IsArray() {
				return mapElements(value, f)
			}
			return f(value)
		}
		return value
	})
}

package codemode

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// Past these bounds, a part of a schema is written as unknown.
const (
	maxNesting = 16
	maxTypes   = 200
)

const unknown = "unknown"

var identifier = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_$][\w$]*$`) })

// signature writes a tool as a call of callTool, in TypeScript's notation.
func signature(definition rawjson.Value) string {
	var text strings.Builder
	for line := range strings.Lines(definition.Get("description").Text()) {
		if line = strings.TrimSpace(line); line != "" {
			text.WriteString("// " + line + "\n")
		}
	}
	w := typeWriter{}
	args, result := w.document(definition.Get("inputSchema")), "string"
	if output := definition.Get("outputSchema"); output.IsObject() {
		result = w.document(output)
	}
	fmt.Fprintf(&text, "callTool(%s, %s): Promise<%s>", definition.Get("name"), args, result)
	for _, named := range w.named {
		fmt.Fprintf(&text, "\ntype %s = %s", named.name, named.text)
	}
	return text.String()
}

// typeWriter writes schemas as types. What a $ref leads to is written once, under a
// name, so neither cycles nor shared definitions make a signature outgrow its schema.
type typeWriter struct {
	named []namedType
	// first is where the named types of the current schema begin.
	first int
}

type namedType struct{ ref, name, text string }

func (w *typeWriter) document(root rawjson.Value) string {
	w.first = len(w.named)
	definitions := schema.New(root)
	text := w.write(root, "", 0)
	for i := w.first; i < len(w.named); i++ {
		target := definitions.Resolve(rawjson.String(w.named[i].ref))
		written := w.write(target, "", 0) + comment(target)
		w.named[i].text = written
	}
	return text
}

func (w *typeWriter) write(schema rawjson.Value, indent string, depth int) string {
	switch {
	case schema == rawjson.False:
		return "never"
	case !schema.IsObject() || depth > maxNesting:
		return unknown
	}
	all := []string{w.own(schema, indent, depth)}
	if ref := schema.Get("$ref"); ref.IsString() {
		all = append(all, w.name(ref.Text()))
	}
	all = append(all, w.each(schema.Get("allOf"), indent, depth)...)
	for _, key := range []string{"anyOf", "oneOf"} {
		if branches := w.each(schema.Get(key), indent, depth); !slices.Contains(branches, unknown) {
			all = append(all, strings.Join(branches, " | "))
		}
	}
	all = slices.DeleteFunc(all, func(text string) bool { return text == "" || text == unknown })
	if len(all) > 1 {
		for i := range all {
			all[i] = grouped(all[i])
		}
	}
	return cmp.Or(strings.Join(all, " & "), unknown)
}

func (w *typeWriter) each(schemas rawjson.Value, indent string, depth int) []string {
	var texts []string
	for schema := range schemas.Elements() {
		texts = append(texts, w.write(schema, indent, depth+1))
	}
	return texts
}

// own writes what a schema says without $ref and branches.
func (w *typeWriter) own(schema rawjson.Value, indent string, depth int) string {
	var choices []string
	for value := range cmp.Or(schema.Get("enum"), rawjson.Array(schema.Get("const"))).Elements() {
		choices = append(choices, string(value.Compact()))
	}
	if choices != nil {
		return strings.Join(choices, " | ")
	}
	kinds := kindsOf(schema)
	for _, kind := range []string{"string", "number", "integer", "boolean", "object", "array", "null"} {
		switch {
		case !slices.Contains(kinds, kind):
		case kind == "object":
			choices = append(choices, w.object(schema, indent, depth))
		case kind == "array":
			choices = append(choices, w.array(schema, indent, depth))
		default:
			choices = append(choices, kind)
		}
	}
	return strings.Join(choices, " | ")
}

func kindsOf(schema rawjson.Value) []string {
	kind := schema.Get("type")
	kinds := []string{kind.Text()}
	for element := range kind.Elements() {
		kinds = append(kinds, element.Text())
	}
	if !kind.Exists() && schema.Get("properties").Exists() {
		kinds = append(kinds, "object")
	}
	if !kind.Exists() && schema.Get("items").Exists() {
		kinds = append(kinds, "array")
	}
	if kind.Exists() && schema.Get("nullable").Bool() {
		kinds = append(kinds, "null")
	}
	return kinds
}

func (w *typeWriter) object(schema rawjson.Value, indent string, depth int) string {
	required := map[string]bool{}
	for name := range schema.Get("required").Elements() {
		required[name.Text()] = true
	}
	var members strings.Builder
	inner := indent + "  "
	member := func(key string, value rawjson.Value) {
		members.WriteString(inner + key + ": " + w.write(value, inner, depth+1) + "," + comment(value) + "\n")
	}
	for name, property := range schema.Get("properties").Members() {
		key := name
		if !identifier().MatchString(name) {
			key = string(rawjson.String(name))
		}
		if !required[name] {
			key += "?"
		}
		member(key, property)
	}
	if others := schema.Get("additionalProperties"); others.IsObject() {
		member("[key: string]", others)
	}
	switch {
	case members.Len() > 0:
		return "{\n" + members.String() + indent + "}"
	case depth == 0:
		return "{}"
	}
	return "object"
}

func (w *typeWriter) array(schema rawjson.Value, indent string, depth int) string {
	items := cmp.Or(schema.Get("prefixItems"), schema.Get("items"))
	if items.IsArray() {
		return "[" + strings.Join(w.each(items, indent, depth), ", ") + "]"
	}
	return grouped(w.write(items, indent, depth+1)) + "[]"
}

// name returns the name of the type that a $ref leads to.
func (w *typeWriter) name(ref string) string {
	if i := slices.IndexFunc(w.named[w.first:], func(t namedType) bool { return t.ref == ref }); i >= 0 {
		return w.named[w.first+i].name
	}
	if len(w.named) == maxTypes {
		return unknown
	}
	name := ref[strings.LastIndexByte(ref, '/')+1:]
	if !identifier().MatchString(name) {
		name = "Type"
	}
	for slices.ContainsFunc(w.named, func(t namedType) bool { return t.name == name }) {
		name += strconv.Itoa(len(w.named))
	}
	w.named = append(w.named, namedType{ref: ref, name: name})
	return name
}

// grouped puts a type in parentheses if it may be a union or an intersection.
func grouped(text string) string {
	if strings.Contains(text, " | ") || strings.Contains(text, " & ") {
		return "(" + text + ")"
	}
	return text
}

// comment gives what a type cannot say: the description, the default and the bounds.
func comment(schema rawjson.Value) string {
	var parts []string
	for key, value := range schema.Members() {
		switch key {
		case "description":
			parts = slices.Insert(parts, 0, oneLine(value.Text()))
		case "default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
			"minLength", "maxLength", "minItems", "maxItems", "uniqueItems", "deprecated":
			parts = append(parts, "@"+key+" "+string(value.Compact()))
		}
	}
	if parts == nil {
		return ""
	}
	return " // " + strings.Join(parts, " ")
}

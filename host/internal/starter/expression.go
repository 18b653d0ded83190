package starter

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// expression returns HCL for a value, with its secrets and references read from env.
func (s server) expression(at place, text string) string {
	// A reference is no secret, and its punctuation is not the value's.
	masked := s.reference.ReplaceAllStringFunc(text, func(ref string) string { return strings.Repeat(mask, len(ref)) })
	var parts []string
	done := 0
	for _, secret := range s.secrets(at, masked) {
		source := at.field
		if secret.start > 0 || secret.end < len(text) {
			source = secret.what + " in " + source
		}
		name := s.secretName(at, secret.name)
		parts = append(parts, s.expand(at, text[done:secret.start]), s.ask(s.taken.unique(name), source))
		done = secret.end
	}
	return concat(append(parts, s.expand(at, text[done:]))...)
}

// secretName keeps the name of a variable, and names all else after its server.
func (s server) secretName(at place, name string) string {
	if strings.HasPrefix(at.field, "env.") && name == at.name && s.secret.MatchString(name) {
		return variableName(name)
	}
	return variableName(s.name + "_" + cmp.Or(name, "secret"))
}

func variableName(text string) string {
	return strings.ToUpper(strings.Join(strings.FieldsFunc(label(text), func(r rune) bool { return !isWord(r) }), "_"))
}

// ask has the user supply a secret, and returns the expression that reads it.
func (s server) ask(name, source string) string {
	if !s.provides(name) {
		printable := strconv.Quote(source)
		s.notef("Set %s, in the entry and in your shell, to %s of the server %q.", name, printable[1:len(printable)-1], s.name)
	}
	return s.provide(name, fmt.Sprintf("<%s of %s>", source, s.name))
}

// provide has the client set a variable, and returns the expression that reads it.
func (s server) provide(name, value string) string {
	if !s.provides(name) {
		s.variables = append(s.variables, variable{name, value})
	}
	return "env." + name
}

func (s server) provides(name string) bool {
	return slices.ContainsFunc(s.variables, func(v variable) bool { return v.name == name })
}

// expand returns HCL for text that may hold a client's references.
func (s server) expand(at place, text string) string {
	var parts []string
	done := 0
	for _, span := range s.reference.FindAllStringIndex(text, -1) {
		if expression := s.refer(at, text[span[0]:span[1]]); expression != "" {
			parts = append(parts, quote(text[done:span[0]]), expression)
			done = span[1]
		}
	}
	return concat(append(parts, quote(text[done:]))...)
}

// refer returns HCL for one reference, or "" if it is only text.
func (s server) refer(at place, reference string) string {
	match := s.reference.FindStringSubmatch(reference)
	kind, name, fallback := match[1], match[2], match[3]
	switch kind + name {
	case "/", "pathSeparator":
		return quote(string(filepath.Separator))
	case "userHome":
		return "try(env.HOME, env.USERPROFILE)"
	case "workspaceFolder", "workspaceRoot":
		if s.workspace != "" {
			return s.folder()
		}
		return fmt.Sprintf(`try(%s, abspath("."))`, s.provide("WORKSPACE_FOLDER", "${workspaceFolder}"))
	case "workspaceFolderBasename":
		return s.provide("WORKSPACE_FOLDER_BASENAME", reference)
	}
	switch {
	case kind != "" && kind != "env:":
		// Only the client knows an input or a setting.
		if i := slices.IndexFunc(s.variables, func(v variable) bool { return v.value == reference }); i >= 0 {
			return "env." + s.variables[i].name
		}
		return s.provide(s.taken.unique(variableName(name)), reference)
	case s.verbatim || !s.identifier.MatchString(name):
		return ""
	case kind == "" && strings.HasPrefix(at.field, "args") && s.ownVariable(name):
		return "" // the server expands it, as mcp-remote does
	case fallback == "":
		return s.provide(name, reference)
	}
	fallback = strings.TrimPrefix(fallback, ":-")
	if s.secrets(at, fallback) != nil || s.secrets(place{name: name}, fallback) != nil {
		return s.ask(name, "the default of "+name+" in "+at.field)
	}
	// The entry does not pass it on, since another use may have another default.
	return fmt.Sprintf("try(env.%s, %s)", name, quote(fallback))
}

// ownVariable reports whether the server's env gives a variable a value of its own.
func (s server) ownVariable(name string) bool {
	value := s.definition.Get("env", name)
	return value.Exists() && value.Text() != "${"+name+"}"
}

// quote returns text as an HCL string in which nothing is evaluated.
func quote(text string) string {
	quoted := string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes())
	// A sign before an escaped ${ or %{ would be read as the start of the escape.
	for _, r := range [][2]string{{"$$${", `\u0024$${`}, {"%%%{", `\u0025%%{`}} {
		quoted = strings.ReplaceAll(quoted, r[0], r[1])
	}
	return quoted
}

// concat joins HCL expressions, some of them quoted, into one string.
func concat(parts ...string) string {
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == `""` })
	if len(parts) == 1 {
		return parts[0]
	}
	var out strings.Builder
	for _, part := range parts {
		if part[0] != '"' {
			out.WriteString("${" + part + "}")
			continue
		}
		// A last sign could start or escape a template with what follows.
		switch inner := part[1 : len(part)-1]; inner[len(inner)-1] {
		case '$', '%':
			signs := len(inner) - len(strings.TrimRight(inner, "$%"))
			out.WriteString(inner[:len(inner)-signs] + strings.NewReplacer("$", `\u0024`, "%", `\u0025`).Replace(inner[len(inner)-signs:]))
		default:
			out.WriteString(inner)
		}
	}
	return `"` + out.String() + `"`
}

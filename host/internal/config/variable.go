package config

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// named is a variable or a local. It is evaluated on first use, so the order of
// declarations does not matter.
type named struct {
	name    string
	at      hcl.Range
	compute func() result
	result  *result
}

func (l *loader) declare(root, name string, at hcl.Range, compute func() result) {
	if first := l.named[root][name]; first != nil {
		l.fail(at, "Duplicate name", "%s is already declared at %s.", first.name, place(first.at))
		return
	}
	l.named[root][name] = &named{name: root + "." + name, at: at, compute: compute}
}

func (l *loader) valueOf(n *named, usedAt hcl.Range) result {
	if start := slices.Index(l.computing, n.name); start >= 0 {
		l.fail(usedAt, "Cycle", "A value cannot depend on itself: %s -> %s.", strings.Join(l.computing[start:], " -> "), n.name)
		return result{value: cty.DynamicVal}
	}
	if n.result == nil {
		l.computing = append(l.computing, n.name)
		n.result = new(n.compute())
		l.computing = l.computing[:len(l.computing)-1]
	}
	return *n.result
}

// declareValues declares the variables and locals, and evaluates them all.
func (l *loader) declareValues(blocks []*hclsyntax.Block) {
	for _, b := range blocks {
		switch {
		case b.Type == "variable" && l.hasLabels(b.Type, b.Labels, b.DefRange(), "NAME"):
			l.declareVariable(b)
		case b.Type == "locals" && l.hasLabels(b.Type, b.Labels, b.DefRange()):
			for _, a := range inFileOrder(b.Body.Attributes) {
				l.declare("local", a.Name, a.NameRange, func() result { return l.early(l.attribute(a, false)) })
			}
			for _, nested := range b.Body.Blocks {
				l.fail(nested.TypeRange, "Unknown block", "A locals block holds only attributes: %s = { ... }.", nested.Type)
			}
		}
	}
	variables := slices.Sorted(maps.Keys(l.named["var"]))
	for _, name := range slices.Sorted(maps.Keys(l.Vars)) {
		if l.named["var"][name] == nil {
			l.fail(hcl.Range{}, "Undeclared variable", "--var sets %q, but no variable block declares it.%s", name, hint(name, variables))
		}
	}
	for _, root := range []string{"var", "local"} {
		for _, name := range slices.Sorted(maps.Keys(l.named[root])) {
			l.valueOf(l.named[root][name], hcl.Range{})
		}
	}
}

func (l *loader) declareVariable(b *hclsyntax.Block) {
	if !hclsyntax.ValidIdentifier(b.Labels[0]) {
		l.fail(b.LabelRanges[0], "Invalid name", "A variable's name starts with a letter, and has only letters, digits, _ and -.")
	}
	l.declare("var", b.Labels[0], b.DefRange(), func() result { return l.variable(b) })
}

func (l *loader) variable(syntax *hclsyntax.Block) result {
	// A type is no value, and the default must wait until its secrecy is known.
	typeAttribute, defaultAttribute := syntax.Body.Attributes["type"], syntax.Body.Attributes["default"]
	delete(syntax.Body.Attributes, "type")
	delete(syntax.Body.Attributes, "default")
	d := l.decoder(l.block(syntax))
	d.known = []string{"type", "default"}
	d.text("description")
	sensitive := d.flag("sensitive", false)
	d.refuseRest()

	want := valueType{Type: cty.DynamicPseudoType}
	if typeAttribute != nil {
		var diags hcl.Diagnostics
		want.Type, want.defaults, diags = typeexpr.TypeConstraintWithDefaults(typeAttribute.Expr)
		l.add(diags...)
	}

	name, at := syntax.Labels[0], syntax.DefRange()
	out := l.unset(mistake(at, "Unset variable", "It has no default. Set it with --var %s=VALUE.", name))
	if defaultAttribute != nil {
		out = l.early(l.attribute(defaultAttribute, sensitive))
		out.value = l.typed(out.value, want, defaultAttribute.Expr.Range(), "The default", sensitive || out.secret)
	}
	if text, given := l.Vars[name]; given {
		out = result{value: l.given(text, want, out.value.Type(), at, name, sensitive)}
	}
	if sensitive {
		out.secret = true
		l.config.secrets.add(out.value)
	}
	return out
}

// given reads the text of a --var. A variable without a type takes the kind of
// its default, so that a number on the command line stays a number.
func (l *loader) given(text string, want valueType, like cty.Type, at hcl.Range, name string, sensitive bool) cty.Value {
	if want.Type != cty.DynamicPseudoType {
		like = want.Type
	} else if like.IsPrimitiveType() {
		want.Type = like
	}
	value := cty.StringVal(text)
	if !like.IsPrimitiveType() && like != cty.DynamicPseudoType {
		expr, diags := hclsyntax.ParseExpression([]byte(text), "--var", hcl.InitialPos)
		if !diags.HasErrors() {
			value, diags = expr.Value(nil)
		}
		if diags.HasErrors() {
			l.fail(at, "Invalid value", `--var %s must be written in HCL, such as '["a", "b"]' or '{a = 1}'.`, name)
			return cty.DynamicVal
		}
	}
	return l.typed(value, want, at, "--var "+name, sensitive)
}

// sensitiveDefaults returns the places that Print must blank: those, and the
// values of tokens. It goes by syntax alone. In a file that does not parse, any
// default may be a sensitive one.
func sensitiveDefaults(text []byte, filename string) []hcl.Range {
	file, diags := hclsyntax.ParseConfig(text, filename, hcl.InitialPos)
	var ranges []hcl.Range
	_ = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(n hclsyntax.Node) hcl.Diagnostics {
		var value *hclsyntax.Attribute
		switch b, _ := n.(*hclsyntax.Block); {
		case b == nil:
		case b.Type == "token":
			value = b.Body.Attributes["value"]
		case b.Type == "variable" && (b.Body.Attributes["sensitive"] != nil || diags.HasErrors()):
			value = b.Body.Attributes["default"]
		}
		if value != nil {
			at := value.Expr.Range()
			line, _, _ := bytes.Cut(text[at.Start.Byte:], []byte("\n"))
			at.End.Byte = max(at.End.Byte, at.Start.Byte+len(line))
			ranges = append(ranges, at)
		}
		return nil
	})
	return ranges
}

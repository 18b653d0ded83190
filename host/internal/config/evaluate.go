package config

import (
	"maps"
	"os"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// result is what an expression gives. Its value is unknown when the expression
// has a mistake, which was reported, or needs something unset.
type result struct {
	value cty.Value
	// secret is set when it uses env or a sensitive variable.
	secret bool
	// unset says what it needs, and is empty under Options.Validate.
	unset hcl.Diagnostics
}

// reference is one use of var.X, local.X or env.X.
type reference struct {
	root, name string
	at         hcl.Range
	result
}

// evaluate gives the result of expr, in which caller and args are unknown, and
// the context in which to evaluate it again when they are known. The details of
// mistakes in a private expression are not shown.
func (l *loader) evaluate(expr hclsyntax.Expression, private bool) (result, *hcl.EvalContext) {
	out := result{value: cty.DynamicVal}
	references, ok := l.references(expr)
	if !ok || slices.ContainsFunc(l.spoiled, expr.Range().Overlaps) {
		return out, nil
	}
	out.secret = slices.ContainsFunc(references, func(r reference) bool { return r.secret })

	// What is unset is first left out, so that try() and can() see it fail.
	set := slices.DeleteFunc(slices.Clone(references), func(r reference) bool { return r.unset != nil })
	context := l.context(set)
	value, diags := expr.Value(context)
	if diags.HasErrors() && len(set) < len(references) {
		out.unset = blame(references, diags)
		_, diags = expr.Value(l.context(references))
		value = cty.DynamicVal
	} else if !value.IsWhollyKnown() {
		// No failure shows a need that hides behind another unknown.
		out.unset = unguarded(expr, references, set)
	}
	for _, diag := range diags {
		l.add(scrub(diag, private || out.secret))
	}
	if diags.HasErrors() {
		return out, nil
	}
	out.value = value
	if out.secret {
		l.config.secrets.add(value)
	}
	return out, context
}

// blame returns what is unset in the references that made evaluation fail. When
// none can be told from the others, as inside try(), that is all of them.
func blame(references []reference, diags hcl.Diagnostics) hcl.Diagnostics {
	var some, all hcl.Diagnostics
	for _, r := range references {
		all = append(all, r.unset...)
		if slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool { return d.Subject != nil && d.Subject.Overlaps(r.at) }) {
			some = append(some, r.unset...)
		}
	}
	if some == nil {
		return unique(all)
	}
	return unique(some)
}

// unguarded returns what is unset in the references that no try() or can() could
// catch: those outside one, and those to a value of which another part is set.
func unguarded(expr hclsyntax.Expression, references, set []reference) (diags hcl.Diagnostics) {
	guards := slices.DeleteFunc(callsIn(expr), func(call *hclsyntax.FunctionCallExpr) bool {
		return call.Name != "try" && call.Name != "can"
	})
	for _, r := range references {
		caught := slices.ContainsFunc(guards, func(call *hclsyntax.FunctionCallExpr) bool { return call.Range().Overlaps(r.at) })
		partly := slices.ContainsFunc(set, func(other reference) bool { return other.root == r.root && other.name == r.name })
		if !caught || partly {
			diags = append(diags, r.unset...)
		}
	}
	return unique(diags)
}

func callsIn(expr hclsyntax.Expression) (calls []*hclsyntax.FunctionCallExpr) {
	_ = hclsyntax.VisitAll(expr, func(n hclsyntax.Node) hcl.Diagnostics {
		if call, ok := n.(*hclsyntax.FunctionCallExpr); ok {
			calls = append(calls, call)
		}
		return nil
	})
	return calls
}

func (l *loader) context(references []reference) *hcl.EvalContext {
	roots := map[string]map[string]cty.Value{"var": {}, "local": {}, "env": {}}
	for _, r := range references {
		roots[r.root][r.name] = r.value
	}
	variables := map[string]cty.Value{
		"args":   cty.DynamicVal,
		"caller": cty.ObjectVal(map[string]cty.Value{"subject": cty.UnknownVal(cty.String), "claims": cty.DynamicVal}),
	}
	for root, values := range roots {
		variables[root] = cty.ObjectVal(values)
	}
	return &hcl.EvalContext{Variables: variables, Functions: l.functions}
}

// references looks up all that expr names, and reports whether all of it exists.
func (l *loader) references(expr hclsyntax.Expression) ([]reference, bool) {
	var references []reference
	ok := true
	for _, traversal := range expr.Variables() {
		r := reference{root: traversal.RootName(), at: traversal.SourceRange()}
		path := keysOf(traversal)
		switch {
		case isLate(traversal):
		case r.root != "var" && r.root != "local" && r.root != "env":
			l.fail(r.at, "Unknown name", "%q is not var.NAME, local.NAME or env.NAME. If it is text, put it in quotes.%s",
				r.root, suggest(r.root, []string{"var", "local", "env", "caller", "args"}))
			ok = false
		case len(path) == 0:
			l.fail(r.at, "Incomplete reference", `Write %[1]s.NAME, or try(%[1]s.NAME, "default") for one that may be unset.`, r.root)
			ok = false
		default:
			r.name = path[0]
			r.result = l.lookup(r)
			// One unset member of an object does not make the others unset.
			if part, diags := traversal[2:].TraverseRel(r.value); !diags.HasErrors() && part.IsWhollyKnown() {
				r.unset = nil
			}
			references = append(references, r)
		}
	}
	return references, ok
}

func (l *loader) lookup(r reference) result {
	if r.root == "env" {
		text, set := os.LookupEnv(r.name)
		if !set {
			out := l.unset(mistake(r.at, "Unset environment variable",
				`Set %[1]s in Belay's environment, or give a default: try(env.%[1]s, "...").`, r.name))
			out.secret = true
			return out
		}
		l.config.secrets.add(cty.StringVal(text))
		return result{value: cty.StringVal(text), secret: true}
	}
	declared := l.named[r.root]
	if declared[r.name] == nil {
		l.fail(r.at, "Undeclared value", "Nothing declares %s.%s.%s", r.root, r.name, suggest(r.name, slices.Sorted(maps.Keys(declared))))
		return result{value: cty.DynamicVal}
	}
	return l.valueOf(declared[r.name], r.at)
}

func (l *loader) unset(why *hcl.Diagnostic) result {
	if l.Validate {
		return result{value: cty.DynamicVal}
	}
	return result{value: cty.DynamicVal, unset: hcl.Diagnostics{why}}
}

// keysOf returns the names after the root, up to the first step that is none.
func keysOf(traversal hcl.Traversal) []string {
	var keys []string
	for _, step := range traversal[1:] {
		key, ok := keyOf(step)
		if !ok {
			break
		}
		keys = append(keys, key)
	}
	return keys
}

func keyOf(step hcl.Traverser) (string, bool) {
	switch step := step.(type) {
	case hcl.TraverseAttr:
		return step.Name, true
	case hcl.TraverseIndex:
		if step.Key.Type() == cty.String {
			return step.Key.AsString(), true
		}
	}
	return "", false
}

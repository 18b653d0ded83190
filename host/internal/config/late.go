package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// late is an expression that uses caller or args.
type late struct {
	expr hclsyntax.Expression
	// context has all else that it uses.
	context *hcl.EvalContext
	// args and caller hold the keys that it reads below each.
	args, caller [][]string
}

// typedLate is a late value with the type that its plugin wants.
type typedLate struct {
	*late
	want valueType
}

func isLate(traversal hcl.Traversal) bool {
	return traversal.RootName() == "caller" || traversal.RootName() == "args"
}

func usesLate(expr hclsyntax.Expression) bool { return slices.ContainsFunc(expr.Variables(), isLate) }

func (l *loader) late(expr hclsyntax.Expression, context *hcl.EvalContext) *late {
	out := &late{expr: expr, context: context}
	for _, traversal := range expr.Variables() {
		keys, paths := keysOf(traversal), &out.args
		if traversal.RootName() == "caller" {
			paths = &out.caller
		}
		if isLate(traversal) && !slices.ContainsFunc(*paths, func(path []string) bool { return slices.Equal(path, keys) }) {
			*paths = append(*paths, keys)
		}
	}
	// HCL skips what an unknown condition or loop holds, so look at each call.
	for _, call := range callsIn(expr) {
		_, exists := l.functions[call.Name]
		switch {
		case call.Name == "file" && usesLate(call):
			l.fail(call.Range(), "Not known before a call", "The path of a file cannot depend on caller or args.")
		case call.Name == "file":
			// It is read now, so that no call waits for it. It may fail inside
			// try(); anywhere else the call fails and says so.
			_, _ = call.Value(context)
		case !exists:
			_, diags := call.Value(context)
			l.add(scrub(diags[0], true))
		}
	}
	return out
}

// Resolve evaluates late values for one call. args and inputSchema are checked
// JSON. An error names its cause, and never a value.
func (b *Binding) Resolve(ids []uint32, caller Caller, args, inputSchema rawjson.Value) []*protocol.Resolved {
	if len(ids) == 0 {
		return nil
	}
	call := call{caller: caller, args: args, schema: inputSchema}
	resolved := make([]*protocol.Resolved, len(ids))
	for i, id := range ids {
		resolved[i] = &protocol.Resolved{Id: id}
		if id == 0 || int64(id) > int64(len(b.late)) {
			resolved[i].Error = fmt.Sprintf("there is no late value with id %d", id)
		} else if value, err := b.late[id-1].resolve(call); err != nil {
			resolved[i].Error = err.Error()
		} else {
			resolved[i].Value = value.Bytes()
		}
	}
	return resolved
}

func (l typedLate) resolve(c call) (rawjson.Value, error) {
	if plain, ok := l.expr.(*hclsyntax.ScopeTraversalExpr); ok {
		raw := c.follow(plain.Traversal)
		// A null claim bounds nothing, so it counts as missing.
		if plain.Traversal.RootName() == "caller" && (!raw.Exists() || raw == rawjson.Null) {
			return "", missing(plain.Traversal)
		}
		if l.want.takes(raw) {
			return raw, nil
		}
	}

	args, err := c.read("args", l.args)
	if err != nil {
		return "", fmt.Errorf("in the arguments, %w", err)
	}
	caller, err := c.read("caller", l.caller)
	if err != nil {
		return "", fmt.Errorf("in the caller's claims, %w", err)
	}
	context := l.context.NewChild()
	context.Variables = map[string]cty.Value{"args": args, "caller": caller}
	value, diags := l.expr.Value(context)
	if diags.HasErrors() {
		return "", l.explain(c, diags[0])
	}
	if value, err = l.want.convert(value); err != nil {
		return "", fmt.Errorf("the result is not of type %s", typeexpr.TypeString(l.want.Type))
	}
	if !value.IsWhollyKnown() {
		return "", errors.New("the expression uses a value that is not set")
	}
	return toJSON(value), nil
}

// takes reports whether raw is of the type as it stands.
func (t valueType) takes(raw rawjson.Value) bool {
	switch t.Type {
	case cty.DynamicPseudoType:
		return raw.Exists()
	case cty.String:
		return raw.IsString() && !t.duration
	default:
		return t.Type == cty.Number && raw.IsNumber()
	}
}

// explain puts an error in terms of the call. It quotes no source, which may hold
// a pinned value.
func (l *late) explain(c call, diag *hcl.Diagnostic) error {
	for _, traversal := range l.expr.Variables() {
		if isLate(traversal) && diag.Subject != nil && diag.Subject.Overlaps(traversal.SourceRange()) && !c.follow(traversal).Exists() {
			return missing(traversal)
		}
	}
	diag = scrub(diag, true)
	return fmt.Errorf("%s: %s", strings.ToLower(diag.Summary), strings.TrimSuffix(diag.Detail, "."))
}

func missing(traversal hcl.Traversal) error {
	var name strings.Builder
	for _, step := range traversal[1:] {
		if key, ok := keyOf(step); ok {
			name.WriteString("." + key)
		} else if i, ok := indexOf(step); ok {
			fmt.Fprintf(&name, "[%d]", i)
		}
	}
	if traversal.RootName() == "caller" {
		return fmt.Errorf("the caller has no claim %q", strings.TrimPrefix(name.String(), ".claims."))
	}
	return fmt.Errorf("the call has no argument %q", strings.TrimPrefix(name.String(), "."))
}

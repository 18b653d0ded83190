package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// block is a block with its attributes evaluated. Load evaluates even those that
// only a plugin can make sense of, so that Bind reads no file and no environment.
type block struct {
	kind   string
	labels []string
	at     hcl.Range
	// dir is the folder of its file.
	dir        string
	attributes []*node
	blocks     []*block
	// own names the attributes that the host reads. The rest are for plugins.
	own []string
}

// node is an attribute, or a part of an object or list written out in one.
type node struct {
	// name is that of the attribute, or the key in the object.
	name string
	// at covers the name and the value, and valueAt the value alone.
	at, valueAt hcl.Range
	result
	// children are the parts that are written out.
	children []*node
	// late is set on the smallest part that uses caller or args.
	late *late
}

func (l *loader) block(syntax *hclsyntax.Block) *block {
	b := &block{kind: syntax.Type, labels: syntax.Labels, at: syntax.DefRange(), dir: l.config.Dir}
	for _, a := range inFileOrder(syntax.Body.Attributes) {
		// What plugins claim on a server may be pinned.
		b.attributes = append(b.attributes, l.attribute(a, b.kind == KindMCP || b.kind == KindOpenAPI))
	}
	for _, nested := range syntax.Body.Blocks {
		b.blocks = append(b.blocks, l.block(nested))
	}
	return b
}

func (l *loader) attribute(a *hclsyntax.Attribute, private bool) *node {
	n := l.node(a.Expr, private)
	n.name, n.at = a.Name, a.SrcRange
	return n
}

func (l *loader) node(expr hclsyntax.Expression, private bool) *node {
	n := &node{at: expr.Range(), valueAt: expr.Range()}
	switch expr := unwrap(expr).(type) {
	case *hclsyntax.TupleConsExpr:
		values := make([]cty.Value, len(expr.Exprs))
		for i, element := range expr.Exprs {
			n.adopt(l.node(element, private))
			values[i] = n.children[i].value
		}
		n.value = cty.TupleVal(values)
		return n
	case *hclsyntax.ObjectConsExpr:
		if !slices.ContainsFunc(expr.Items, func(item hclsyntax.ObjectConsItem) bool { return usesLate(item.KeyExpr) }) {
			l.object(n, expr, private)
			return n
		}
	}
	var context *hcl.EvalContext
	n.result, context = l.evaluate(expr, private)
	if context != nil && usesLate(expr) {
		n.late = l.late(unwrap(expr), context)
	}
	return n
}

func (l *loader) object(n *node, expr *hclsyntax.ObjectConsExpr, private bool) {
	values := map[string]cty.Value{}
	known := true
	for _, item := range expr.Items {
		key, _ := l.evaluate(item.KeyExpr, private)
		child := l.node(item.ValueExpr, private)
		child.at = hcl.RangeBetween(item.KeyExpr.Range(), child.at)
		child.secret = child.secret || key.secret
		child.unset = slices.Concat(key.unset, child.unset)
		n.adopt(child)

		name, err := convert.Convert(key.value, cty.String)
		switch {
		case err != nil || name.IsNull():
			l.fail(item.KeyExpr.Range(), "Invalid key", "A key must be a string.")
			known = false
		case !name.IsKnown():
			known = false
		default:
			child.name = name.AsString()
			if _, repeated := values[child.name]; repeated {
				l.add(repeatedKey(item.KeyExpr.Range()))
			}
			values[child.name] = child.value
		}
	}
	n.value = cty.DynamicVal
	if known {
		n.value = cty.ObjectVal(values)
	}
}

func (n *node) adopt(child *node) {
	n.children = append(n.children, child)
	n.secret = n.secret || child.secret
	n.unset = append(n.unset, child.unset...)
}

// unwrap sees through (x) and "${x}", which both mean x.
func unwrap(expr hclsyntax.Expression) hclsyntax.Expression {
	switch expr := expr.(type) {
	case *hclsyntax.ParenthesesExpr:
		return unwrap(expr.Expression)
	case *hclsyntax.TemplateWrapExpr:
		return unwrap(expr.Wrapped)
	}
	return expr
}

// firstLate returns the first part of n that uses caller or args, or nil.
func (n *node) firstLate() *node {
	if n.late != nil {
		return n
	}
	for _, child := range n.children {
		if found := child.firstLate(); found != nil {
			return found
		}
	}
	return nil
}

// early returns the result of a node whose value is needed before any call.
func (m *mistakes) early(n *node) result {
	if part := n.firstLate(); part != nil {
		m.fail(part.valueAt, "Not known before a call",
			"%s cannot use caller or args. Only an attribute that a plugin evaluates for each call can.", n.name)
		return result{value: cty.DynamicVal}
	}
	return n.result
}

func (b *block) attribute(name string) *node {
	if i := slices.IndexFunc(b.attributes, func(n *node) bool { return n.name == name }); i >= 0 {
		return b.attributes[i]
	}
	return nil
}

// rest returns the attributes that the host does not read.
func (b *block) rest() []*node {
	return slices.DeleteFunc(slices.Clone(b.attributes), func(n *node) bool { return slices.Contains(b.own, n.name) })
}

// unset returns all that the block and those in it need.
func (b *block) unset() (diags hcl.Diagnostics) {
	for _, n := range b.attributes {
		diags = append(diags, n.unset...)
	}
	for _, nested := range b.blocks {
		diags = append(diags, nested.unset()...)
	}
	return diags
}

func (m *mistakes) hasLabels(kind string, labels []string, at hcl.Range, want ...string) bool {
	if len(labels) == len(want) {
		return true
	}
	form := kind
	for _, label := range want {
		form += ` "` + strings.ToUpper(label) + `"`
	}
	m.fail(at, "Wrong number of labels", "Write it as %s { ... }.", form)
	return false
}

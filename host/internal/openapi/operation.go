package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Where an argument goes. Each is also the prefix of an argument whose own name
// is taken.
const (
	inPath    = "path"
	inQuery   = "query"
	inHeader  = "header"
	inBody    = "body"    // one property of the body
	inRequest = "request" // the whole body
)

// An operation is all that a call needs.
type operation struct {
	method     string
	base       *url.URL
	path       template
	parameters []*parameter
	// mediaType is that of the body, or "" if there is none.
	mediaType    string
	bodyRequired bool
}

// A parameter is the way of one argument into the request.
type parameter struct {
	argument, name, in string
	required           bool
	schema             rawjson.Value
	description        string
	shape              shape

	style   string
	explode bool
	// mediaType is set when the value is sent as a document and not in a style.
	mediaType string
	// slashes is set when a path value may hold "/".
	slashes bool
}

func newOperation(doc *document, to target, e entry) (op *operation, err error) {
	if e.method == http.MethodTrace {
		return nil, errors.New("TRACE would echo the block's headers to the caller")
	}
	op = &operation{method: e.method}
	if op.base, err = to.baseOf(e); err != nil {
		return nil, err
	}
	if err = op.addParameters(doc, to, e); err != nil {
		return nil, err
	}
	if err = op.addPath(e.path); err != nil {
		return nil, err
	}
	if err = op.addBody(doc, e.operation.Get("requestBody")); err != nil {
		return nil, err
	}
	for _, p := range op.parameters {
		if p.shape, err = doc.shapeOf(p.schema); err != nil {
			return nil, err
		}
	}
	return op, op.nameArguments()
}

func (op *operation) addParameters(doc *document, to target, e entry) error {
	for _, owner := range []rawjson.Value{e.item, e.operation} {
		for declared := range owner.Get("parameters").Elements() {
			declared, err := doc.resolve(declared)
			if err != nil {
				return err
			}
			p := newParameter(declared)
			switch {
			case to.withholds(p.in, p.name):
			case p.in == "cookie":
				if p.required && to.header.Get("Cookie") == "" {
					return fmt.Errorf("it needs the cookie %q; set Cookie in headers", p.name)
				}
			case p.name == "" || p.in == inHeader && !httpguts.ValidHeaderFieldName(p.name):
				return fmt.Errorf("a parameter has the invalid name %q", p.name)
			case !knownStyle(p.in, p.style):
				return fmt.Errorf("the parameter %q is in %q with the style %q, which OpenAPI does not define", p.name, p.in, p.style)
			default:
				// The operation's own parameter replaces that of its path.
				op.parameters = append(slices.DeleteFunc(op.parameters, p.same), p)
			}
		}
	}
	return nil
}

func newParameter(declared rawjson.Value) *parameter {
	p := &parameter{
		name:        declared.Get("name").Text(),
		in:          declared.Get("in").Text(),
		schema:      declared.Get("schema"),
		description: declared.Get("description").Text(),
		slashes:     declared.Get("x-multi-segment").Bool(),
	}
	p.required = p.in == inPath || declared.Get("required").Bool()
	p.setStyle(declared)
	for mediaType, media := range declared.Get("content").Members() {
		p.mediaType, p.schema = mediaType, media.Get("schema")
	}
	return p
}

func (p *parameter) setStyle(declared rawjson.Value) {
	usual := "form"
	if p.in == inPath || p.in == inHeader {
		usual = "simple"
	}
	p.style = cmp.Or(declared.Get("style").Text(), usual)
	p.explode = declared.Get("explode").Bool() || p.style == "form" && !declared.Get("explode").Exists()
}

func (p *parameter) same(q *parameter) bool {
	return p.in == q.in && (p.name == q.name || p.in == inHeader && fold(p.name) == fold(q.name))
}

// addPath reads the path, and makes the path parameters those that it names.
func (op *operation) addPath(path string) (err error) {
	if op.path, err = parseTemplate(path); err != nil {
		return err
	}
	op.parameters = slices.DeleteFunc(op.parameters, func(p *parameter) bool {
		return p.in == inPath && !slices.Contains(op.path.names, p.name)
	})
	for _, name := range op.path.names {
		p := &parameter{name: name, in: inPath, required: true, style: "simple", schema: `{"type":"string"}`}
		if !slices.ContainsFunc(op.parameters, p.same) {
			op.parameters = append(op.parameters, p)
		}
	}
	return nil
}

// nameArguments gives a shared name to the earliest place, whatever the order
// in the description, so that reordering it never moves a pin.
func (op *operation) nameArguments() error {
	order := []string{inPath, inQuery, inHeader, inBody, inRequest}
	slices.SortStableFunc(op.parameters, func(p, q *parameter) int {
		return slices.Index(order, p.in) - slices.Index(order, q.in)
	})
	taken := map[string]bool{}
	for _, p := range op.parameters {
		if p.argument = p.name; taken[p.argument] {
			p.argument = p.in + "_" + p.name
		}
		if taken[p.argument] {
			return fmt.Errorf("two of its arguments would be named %q; rename one", p.argument)
		}
		taken[p.argument] = true
	}
	return nil
}

// fold reduces a name to what lenient servers tell apart: many ignore case, and
// some take "-", "_", "." and space for each other.
func fold(name string) string {
	return strings.ToLower(strings.ToUpper(strings.Join(strings.FieldsFunc(name, isPunctuation), "")))
}

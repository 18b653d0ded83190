package gateway

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// A message has one reading. Repeated keys are refused where it is parsed; this
// file refuses keys that a server which ignores case would take for others.

var declaredParams = map[string][]string{
	wire.CallTool:    {"name", "arguments", "_meta", "task", "inputResponses", "requestState"},
	wire.GetPrompt:   {"name", "arguments", "_meta", "inputResponses", "requestState"},
	wire.Read:        {"uri", "_meta", "inputResponses", "requestState"},
	wire.Subscribe:   {"uri", "_meta"},
	wire.Unsubscribe: {"uri", "_meta"},
	wire.Complete:    {"ref", "argument", "context", "_meta"},
}

var (
	otherParams  = []string{"_meta", "cursor", "taskId", "inputResponses"}
	declaredMeta = []string{wire.MetaProgress, wire.MetaFrame, wire.MetaVersion, wire.MetaCapabilities, wire.MetaLogLevel}
	declaredRef  = []string{"type", "name", "uri"}
)

// A reading is what one pass over a request's params has found.
type reading struct {
	name, arguments, meta, state rawjson.Value
	// misspelt is the error for the first key that has a second reading.
	misspelt error
}

func readParams(method string, params rawjson.Value) (r reading) {
	declared, ok := declaredParams[method]
	if !ok {
		declared = otherParams
	}
	check := func(key string, declared []string) {
		if r.misspelt == nil {
			r.misspelt = wire.Misspelt(key, declared...)
		}
	}
	for key, value := range params.Members() {
		var inner []string
		switch check(key, declared); key {
		case "name":
			r.name = value
		case "arguments":
			r.arguments = value
		case "requestState":
			r.state = value
		case "_meta":
			r.meta, inner = value, declaredMeta
		case "ref":
			inner = declaredRef
		}
		if inner != nil {
			for key := range value.Members() {
				check(key, inner)
			}
		}
	}
	return r
}

// A shape is the keys that a schema declares, at every depth.
type shape struct {
	properties map[string]*shape
	// folded gives a declared key for each of their folded forms.
	folded map[string]string
	// others apply to undeclared members, items to elements, and also to the
	// value itself.
	others, items, also []*shape
	// patterns are among others, and apply also to the declared members that they match.
	patterns []pattern
}

// A pattern is a member of patternProperties.
type pattern struct {
	compile func() (*regexp.Regexp, error)
	shape   *shape
}

// matches takes an expression that Go cannot read to match every key.
func (p pattern) matches(key string) bool {
	expression, err := p.compile()
	return err != nil || expression.MatchString(key)
}

func newShape(root rawjson.Value) *shape {
	document, refs := schema.New(root), map[rawjson.Value]*shape{}
	var fill func(s *shape, schema rawjson.Value) *shape
	each := func(schemas rawjson.Value, named bool) (shapes []*shape) {
		for e := range schemas.Elements() {
			shapes = append(shapes, fill(new(shape), e))
		}
		if !named && schemas.IsObject() {
			return append(shapes, fill(new(shape), schemas))
		}
		for _, e := range schemas.Members() {
			shapes = append(shapes, fill(new(shape), e))
		}
		return shapes
	}
	var unfilled []rawjson.Value
	fill = func(s *shape, schema rawjson.Value) *shape {
		for key, value := range schema.Members() {
			switch key {
			case "properties":
				s.properties, s.folded = map[string]*shape{}, map[string]string{}
				for name, property := range value.Members() {
					s.properties[name], s.folded[wire.Fold(name)] = fill(new(shape), property), name
				}
			case "patternProperties":
				for expression, property := range value.Members() {
					p := pattern{sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile(expression) }), fill(new(shape), property)}
					s.patterns, s.others = append(s.patterns, p), append(s.others, p.shape)
				}
			case "additionalProperties", "unevaluatedProperties":
				s.others = append(s.others, each(value, false)...)
			case "items", "prefixItems", "additionalItems":
				s.items = append(s.items, each(value, false)...)
			case "allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas":
				s.also = append(s.also, each(value, key == "dependentSchemas")...)
			case "$ref":
				if refs[value] == nil {
					refs[value], unfilled = new(shape), append(unfilled, value)
				}
				s.also = append(s.also, refs[value])
			}
		}
		return s
	}
	s := fill(new(shape), root)
	for i := 0; i < len(unfilled); i++ { //nolint:intrange // filling one may add more
		fill(refs[unfilled[i]], document.Resolve(unfilled[i]))
	}
	return s
}

// check reads checked arguments at most twice, however deep they go. Most are flat,
// and need no decoder.
func (s *shape) check(arguments rawjson.Value) error {
	shapes, _ := expand([]*shape{s})
	for key, value := range arguments.Members() {
		inner, err := member(make([]*shape, 0, 4), key, shapes)
		if err == nil && (value.IsObject() || value.IsArray()) && slices.ContainsFunc(inner, (*shape).declares) {
			text := bytes.NewBuffer(value.Bytes()) // the decoder reads it in place
			err = walk(jsontext.NewDecoder(text, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)), slices.Clone(inner))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// declares reports whether s may say anything of the keys in a value.
func (s *shape) declares() bool { return len(s.properties)+len(s.others)+len(s.items)+len(s.also) > 0 }

// expand returns all the shapes that apply to a value, and those for its elements.
func expand(shapes []*shape) (all, items []*shape) {
	for i := 0; i < len(shapes); i++ {
		shapes, items = union(slices.Clip(shapes), shapes[i].also), union(items, shapes[i].items)
	}
	return shapes, items
}

func walk(d *jsontext.Decoder, shapes []*shape) error {
	kind := d.PeekKind()
	if len(shapes) == 0 || (kind != '{' && kind != '[') {
		return d.SkipValue()
	}
	shapes, items := expand(shapes)
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != '}' && d.PeekKind() != ']' {
		inner := items
		if kind == '{' {
			var key jsontext.Token
			if key, err = d.ReadToken(); err == nil {
				inner, err = member(nil, key.String(), shapes)
			}
		}
		if err == nil {
			err = walk(d, inner)
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// member puts the shapes of a key's value in inner, which is empty.
func member(inner []*shape, key string, shapes []*shape) ([]*shape, error) {
	for _, s := range shapes {
		if property := s.properties[key]; property != nil {
			inner = append(inner, property)
		}
	}
	if len(inner) > 0 {
		for _, s := range shapes {
			for _, p := range s.patterns {
				if p.matches(key) {
					inner = append(inner, p.shape)
				}
			}
		}
		return inner, nil
	}
	folded := wire.Fold(key)
	for _, s := range shapes {
		if name, ok := s.folded[folded]; ok {
			return nil, wire.Misspelt(key, name)
		}
		inner = union(inner, s.others)
	}
	return inner, nil
}

func union(set, more []*shape) []*shape {
	for _, s := range more {
		if !slices.Contains(set, s) {
			set = append(set, s)
		}
	}
	return set
}

// checkHeaders refuses a call whose Mcp-Param headers say something other than
// its arguments, since a proxy in front of Belay may have acted on them.
func checkHeaders(header http.Header, wanted []wire.ParamHeader, arguments rawjson.Value) error {
	for _, h := range wanted {
		text, present := h.Text(arguments)
		values := header.Values(h.Name)
		got, err := wire.DecodeHeader(strings.Join(values, ","))
		if present != (values != nil) || err != nil || got != text {
			return wire.Errorf(wire.HeaderMismatch, "the %s header does not agree with the arguments", h.Name)
		}
	}
	return nil
}

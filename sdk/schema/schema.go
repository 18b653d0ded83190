// Package schema reads and edits the JSON Schema of a tool's arguments, as text.
//
// It follows references that are JSON pointers into the same schema, and no
// others. Each is followed once for each question, so neither cycles nor
// definitions that multiply one another cost more than their size.
package schema

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Schema is a tool's inputSchema. It is not safe for concurrent use.
type Schema struct {
	root rawjson.Value
	// children indexes what references have passed through, by JSON pointer.
	children map[string]map[string]rawjson.Value
}

// New returns the schema with that text.
func New(text rawjson.Value) *Schema { return &Schema{root: text} }

// Text returns the schema's text.
func (s *Schema) Text() rawjson.Value { return s.root }

// Resolve returns what the value of a $ref refers to, or the absent value.
func (s *Schema) Resolve(ref rawjson.Value) rawjson.Value {
	if p, local := pointer(ref); local {
		return s.at(p)
	}
	return ""
}

// pointer returns the JSON pointer of a $ref's value, if it is a local one.
func pointer(ref rawjson.Value) (string, bool) {
	fragment, local := strings.CutPrefix(ref.Text(), "#")
	p, err := url.PathUnescape(fragment)
	return p, local && err == nil && (p == "" || p[0] == '/')
}

// reference is the inverse of pointer.
func reference(pointer string) rawjson.Value {
	return rawjson.String("#" + (&url.URL{Fragment: pointer}).EscapedFragment())
}

// step returns what a key adds to a JSON pointer.
func step(key string) string {
	return "/" + strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
}

// at returns what a JSON pointer leads to, or the absent value.
func (s *Schema) at(pointer string) rawjson.Value {
	node := s.root
	for start := 0; start < len(pointer) && node.Exists(); {
		end := len(pointer)
		if next := strings.IndexByte(pointer[start+1:], '/'); next >= 0 {
			end = start + 1 + next
		}
		node = s.index(pointer[:start], node)[pointer[start:end]]
		start = end
	}
	return node
}

func (s *Schema) index(pointer string, node rawjson.Value) map[string]rawjson.Value {
	if children, ok := s.children[pointer]; ok {
		return children
	}
	children := map[string]rawjson.Value{}
	for key, member := range node.Members() {
		children[step(key)] = member
	}
	for element := range node.Elements() {
		children["/"+strconv.Itoa(len(children))] = element
	}
	if s.children == nil {
		s.children = map[string]map[string]rawjson.Value{}
	}
	s.children[pointer] = children
	return children
}

// A visit is a definition, asked about the last keys of a path.
type visit struct {
	pointer string
	keys    int
}

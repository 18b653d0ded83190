package model

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A tool is an MCP tool on its way to a provider.
type tool struct {
	// name is for the provider, and original is the catalog's.
	name, original string
	description    string
	schema         rawjson.Value
	// renamed maps the provider's name of an argument to the server's.
	renamed map[string]string
}

// A catalog is a list of tools in the form of one API. It never changes.
type catalog struct {
	source []rawjson.Value
	// definitions is an array, or absent when no tool is offered.
	definitions rawjson.Value
	tools       map[string]*tool
	leftOut     []LeftOut
}

func newCatalog(source []rawjson.Value, d dialect) *catalog {
	c := &catalog{source: slices.Clone(source), tools: make(map[string]*tool, len(source))}
	names := make(map[string]bool, len(source))
	for _, definition := range source {
		names[definition.Get("name").Text()] = true
	}
	var definitions []rawjson.Value
	for _, definition := range source {
		t, err := newTool(definition)
		// A name that needs no change always stays with its own tool.
		if err == nil && (c.tools[t.name] != nil || t.name != t.original && names[t.name]) {
			err = fmt.Errorf("another tool has the name %s", t.name)
		}
		if err == nil {
			definition, err = d.tool(t)
		}
		if err != nil {
			c.leftOut = append(c.leftOut, LeftOut{Tool: t.original, Reason: err.Error()})
			continue
		}
		c.tools[t.name] = t
		definitions = append(definitions, definition)
	}
	if len(definitions) > 0 {
		c.definitions = rawjson.Array(definitions...)
	}
	return c
}

func newTool(definition rawjson.Value) (*tool, error) {
	t := &tool{
		original:    definition.Get("name").Text(),
		description: definition.Get("description").Text(),
		schema:      cmp.Or(definition.Get("inputSchema"), rawjson.EmptyObject).Compact(),
	}
	t.name = plainName(t.original)
	if t.original == "" {
		return t, errors.New("it has no name")
	}
	if !t.schema.IsObject() || !allows(t.schema, "object") {
		return t, errors.New("its inputSchema does not describe an object")
	}
	t.schema = t.schema.With("type", `"object"`)
	return t, nil
}

func (c *catalog) madeFrom(source []rawjson.Value) bool {
	return c != nil && slices.Equal(c.source, source)
}

// restore gives a call the names that the server knows. An unknown tool keeps
// its name, for the gateway to refuse.
func (c *catalog) restore(call Call) Call {
	t := c.tools[call.Tool]
	if t == nil {
		return call
	}
	call.Tool = t.original
	for name, original := range t.renamed {
		if value := call.Arguments.Get(name); value.Exists() {
			call.Arguments = call.Arguments.With(name, "").With(original, value)
		}
	}
	return call
}

// plainName returns a name that every provider accepts: up to 64 letters,
// digits, _ and -, starting with a letter or _. It depends on nothing but name,
// so stored turns stay right when other tools come and go.
func plainName(name string) string {
	const limit, hashBytes = 64, 4
	plain := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if plain == "" || plain[0] <= '9' {
		plain = "_" + plain
	}
	if plain == name && len(name) <= limit {
		return name
	}
	hash := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s_%x", limit-1-2*hashBytes, plain, hash[:hashBytes])
}

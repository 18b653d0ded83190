package schema_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// random returns a schema of objects with the members t, a and b, which refers to
// definitions below defs.
func random(r *rand.Rand, depth, defs int) rawjson.Value {
	pick := func(options ...rawjson.Value) rawjson.Value { return options[r.IntN(len(options))] }
	name := func() rawjson.Value { return pick(`"t"`, `"a"`, `"b"`) }
	node := rawjson.EmptyObject
	for range 1 + r.IntN(3) {
		switch kind := r.IntN(7); {
		case kind == 0:
			node = node.With("required", rawjson.Array(name()))
		case kind == 1:
			node = node.WithPath([]string{"dependentRequired", name().Text()}, rawjson.Array(name()))
		case kind == 2 && defs > 0:
			node = node.With("$ref", rawjson.String(fmt.Sprint("#/$defs/", r.IntN(defs))))
		case kind == 3 && depth > 0:
			node = node.With(pick(`"allOf"`, `"anyOf"`, `"oneOf"`).Text(), rawjson.Array(random(r, depth-1, defs), random(r, depth-1, defs)))
		case kind == 4 && depth > 0:
			node = node.With("if", random(r, depth-1, defs)).With(pick(`"then"`, `"else"`, `"not"`).Text(), random(r, depth-1, defs))
		case kind == 5 && depth > 0:
			node = node.WithPath([]string{"dependentSchemas", name().Text()}, random(r, depth-1, defs))
		default:
			node = node.WithPath([]string{"properties", name().Text()}, pick(`{"const":1}`, `{"minimum":2}`, `{"type":"number"}`, `false`))
		}
	}
	return node
}

func TestEveryCallThatFitsWithThePinFitsWithoutIt(t *testing.T) {
	validator := func(text rawjson.Value) func(args rawjson.Value) bool {
		var s jsonschema.Schema
		if err := json.Unmarshal(text.Bytes(), &s); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		resolved, err := s.Resolve(nil)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		return func(args rawjson.Value) bool {
			var instance any
			return json.Unmarshal(args.Bytes(), &instance) == nil && resolved.Validate(instance) == nil
		}
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		listed := random(r, 2, 2).With("$defs", `{"0":`+random(r, 1, 0)+`,"1":`+random(r, 1, 1)+`}`)
		offered := schema.New(listed).Without([]string{"t"}).Text()
		fitsListed, fitsOffered := validator(listed), validator(offered)
		for _, args := range []rawjson.Value{`{}`, `{"a":1}`, `{"b":2}`, `{"a":2,"b":1}`} {
			if (fitsListed(args.With("t", "1")) || fitsListed(args.With("t", "2"))) && !fitsOffered(args) {
				t.Fatalf("%s fits\n%s\nbut not\n%s", args, listed, offered)
			}
		}
	}
}

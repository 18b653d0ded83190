package openapi

import (
	"fmt"
	"math/big"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// fromYAML converts by way of nodes, since Go values would lose the order of
// keys and the digits of numbers.
func fromYAML(text []byte) (rawjson.Value, error) {
	var root yaml.Node
	if err := yaml.Load(text, &root); err != nil {
		return "", err
	}
	y := yamlReader{anchors: map[*yaml.Node]rawjson.Value{}, budget: 8<<20 + 8*len(text)}
	value, err := y.value(&root)
	if err != nil {
		return "", err
	}
	return value, rawjson.Check(value)
}

type yamlReader struct {
	anchors map[*yaml.Node]rawjson.Value
	// budget is how many more bytes aliases may expand to.
	budget int
}

func (y *yamlReader) value(n *yaml.Node) (v rawjson.Value, err error) {
	switch n.Kind {
	case yaml.DocumentNode:
		return y.value(n.Content[0])
	case yaml.AliasNode:
		v = y.anchors[n.Alias]
		if y.budget -= len(v); y.budget < 0 || !v.Exists() {
			return "", fmt.Errorf("line %d: the alias *%s expands too far; use $ref instead", n.Line, n.Value)
		}
	case yaml.MappingNode:
		v, err = y.mapping(n)
	case yaml.SequenceNode:
		elements := make([]rawjson.Value, len(n.Content))
		for i, element := range n.Content {
			if elements[i], err = y.value(element); err != nil {
				return "", err
			}
		}
		v = rawjson.Array(elements...)
	default:
		v = yamlScalar(n)
	}
	if n.Anchor != "" {
		y.anchors[n] = v
	}
	return v, err
}

func (y *yamlReader) mapping(n *yaml.Node) (rawjson.Value, error) {
	var out rawjson.Object
	var merged []rawjson.Value
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		value, err := y.value(n.Content[i+1])
		switch {
		case err != nil:
			return "", err
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
			for element := range value.Elements() {
				merged = append(merged, element)
			}
		case key.Kind != yaml.ScalarNode || seen[key.Value]:
			return "", fmt.Errorf("line %d: a key must be plain text, and appear once", key.Line)
		default:
			seen[key.Value] = true
			out.Add(key.Value, value)
		}
	}
	for _, object := range merged {
		for key, value := range object.Members() {
			if !seen[key] {
				seen[key] = true
				out.Add(key, value)
			}
		}
	}
	return out.Value(), nil
}

func yamlScalar(n *yaml.Node) rawjson.Value {
	switch n.ShortTag() {
	case "!!null":
		return rawjson.Null
	case "!!bool":
		if strings.EqualFold(n.Value, "true") {
			return rawjson.True
		}
		return rawjson.False
	case "!!int", "!!float":
		if v := rawjson.Value(n.Value); v.IsNumber() && rawjson.Check(v) == nil {
			return v
		}
		// YAML also has 0x1F, +1 and .5.
		if whole, ok := new(big.Int).SetString(n.Value, 0); ok {
			return rawjson.Value(whole.String())
		}
		if number, ok := new(big.Float).SetPrec(256).SetString(n.Value); ok && !number.IsInf() {
			return rawjson.Value(number.Text('g', -1))
		}
	}
	return rawjson.String(n.Value)
}

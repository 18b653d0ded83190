package config

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net/url"
	"path"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
)

// functionsIn returns the functions of a file in dir; read gives file() its text.
func functionsIn(dir string, read func(path string) (string, error)) map[string]function.Function {
	functions := maps.Clone(pureFunctions())
	functions["file"] = textFunction(func(name string) (string, error) { return read(absolute(dir, name)) })
	functions["abspath"] = textFunction(func(name string) (string, error) { return absolute(dir, name), nil })
	return functions
}

// pureFunctions is built on first use, since every bundled plugin runs this
// package's initialisation too.
var pureFunctions = sync.OnceValue(func() map[string]function.Function {
	functions := map[string]function.Function{
		"chomp": stdlib.ChompFunc, "indent": stdlib.IndentFunc, "join": stdlib.JoinFunc,
		"lower": stdlib.LowerFunc, "upper": stdlib.UpperFunc, "title": stdlib.TitleFunc,
		"regex": stdlib.RegexFunc, "regexall": stdlib.RegexAllFunc, "regexreplace": stdlib.RegexReplaceFunc,
		"replace": stdlib.ReplaceFunc, "split": stdlib.SplitFunc, "trim": stdlib.TrimFunc,
		"trimprefix": stdlib.TrimPrefixFunc, "trimsuffix": stdlib.TrimSuffixFunc, "trimspace": stdlib.TrimSpaceFunc,
		"format": guarded(stdlib.FormatFunc, checkFormat), "formatlist": guarded(stdlib.FormatListFunc, checkFormat),
		"startswith": textTest(strings.HasPrefix), "endswith": textTest(strings.HasSuffix),
		"strcontains": textTest(strings.Contains), "cleanpath": infallible(path.Clean),

		"coalesce": stdlib.CoalesceFunc, "compact": stdlib.CompactFunc, "concat": stdlib.ConcatFunc,
		"contains": stdlib.ContainsFunc, "distinct": stdlib.DistinctFunc, "flatten": stdlib.FlattenFunc,
		"keys": stdlib.KeysFunc, "values": stdlib.ValuesFunc, "lookup": stdlib.LookupFunc,
		"merge": stdlib.MergeFunc, "reverse": stdlib.ReverseListFunc, "sort": stdlib.SortFunc,
		"zipmap": stdlib.ZipmapFunc, "setunion": stdlib.SetUnionFunc,
		"setintersection": stdlib.SetIntersectionFunc, "setsubtract": stdlib.SetSubtractFunc,
		"length": lengthFunction(), "alltrue": quantifier(false), "anytrue": quantifier(true),

		"jsonencode": stdlib.JSONEncodeFunc, "csvdecode": stdlib.CSVDecodeFunc,
		"urlencode": infallible(url.QueryEscape), "base64decode": textFunction(base64Decode),
		"base64encode": infallible(func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }),
		"sha256": infallible(func(text string) string {
			sum := sha256.Sum256([]byte(text))
			return hex.EncodeToString(sum[:])
		}),

		"tostring": stdlib.MakeToFunc(cty.String), "tobool": stdlib.MakeToFunc(cty.Bool),
		"tolist": stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
		"toset":  stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
		"tomap":  stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
		"try":    tryfunc.TryFunc, "can": tryfunc.CanFunc,
	}
	for name, f := range map[string]function.Function{
		"abs": stdlib.AbsoluteFunc, "ceil": stdlib.CeilFunc, "floor": stdlib.FloorFunc,
		"min": stdlib.MinFunc, "max": stdlib.MaxFunc, "range": stdlib.RangeFunc,
		"element": stdlib.ElementFunc, "slice": stdlib.SliceFunc, "substr": stdlib.SubstrFunc,
		"jsondecode": stdlib.JSONDecodeFunc, "tonumber": stdlib.MakeToFunc(cty.Number),
	} {
		functions[name] = bounded(f)
	}
	return functions
})

func textFunction(f func(string) (string, error)) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "text", Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			text, err := f(args[0].AsString())
			return cty.StringVal(text), err
		},
	})
}

func infallible(f func(string) string) function.Function {
	return textFunction(func(text string) (string, error) { return f(text), nil })
}

func textTest(test func(text, part string) bool) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "text", Type: cty.String}, {Name: "part", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
		},
	})
}

func base64Decode(encoded string) (string, error) {
	text, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil && !utf8.Valid(text) {
		return "", errors.New("the result is not UTF-8 text")
	}
	return string(text), err
}

// lengthFunction also takes strings and objects, which cty's does not.
func lengthFunction() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "value", Type: cty.DynamicPseudoType}},
		Type:   function.StaticReturnType(cty.Number),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			switch value := args[0]; {
			case value.Type() == cty.String:
				return stdlib.Strlen(value)
			case value.Type().IsObjectType():
				return cty.NumberIntVal(int64(value.LengthInt())), nil
			default:
				return stdlib.Length(value)
			}
		},
	})
}

// quantifier returns decisive if any element is that, and its opposite if not.
func quantifier(decisive bool) function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "list", Type: cty.List(cty.Bool)}},
		Type:   function.StaticReturnType(cty.Bool),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if !args[0].IsWhollyKnown() {
				return cty.UnknownVal(cty.Bool), nil
			}
			for _, element := range args[0].Elements() {
				if element.IsNull() {
					return cty.NilVal, errors.New("an element is null")
				}
				if element.True() == decisive {
					return element, nil
				}
			}
			return cty.BoolVal(!decisive), nil
		},
	})
}

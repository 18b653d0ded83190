package schema

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A typeSet has a bit for each of typeNames.
type typeSet uint8

const (
	typeObject typeSet = 1 << iota
	typeArray
	typeString
	typeNumber
	typeInteger
	typeBoolean
	typeNull
	anyType = typeNull<<1 - 1
)

var typeNames = [...]string{"object", "array", "string", "number", "integer", "boolean", "null"}

func (t typeSet) String() string {
	var names []string
	for i, name := range typeNames {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

func typeNamed(name rawjson.Value) typeSet {
	if i := slices.Index(typeNames[:], name.Text()); i >= 0 {
		return 1 << i
	}
	return 0
}

// typesOf returns the types that a value has: a whole number has two.
func typesOf(v rawjson.Value) typeSet {
	switch {
	case !v.Exists():
		return 0
	case v.IsObject():
		return typeObject
	case v.IsArray():
		return typeArray
	case v.IsString():
		return typeString
	case v == rawjson.Null:
		return typeNull
	case !v.IsNumber():
		return typeBoolean
	}
	if f := v.Float(); f != math.Trunc(f) {
		return typeNumber
	}
	return typeNumber | typeInteger
}

// stated returns the types that node itself names or shows, or none.
func stated(node rawjson.Value) typeSet {
	var types, shown, null typeSet
	for keyword, value := range node.Members() {
		switch keyword {
		case "type":
			types = typeNamed(value)
			for name := range value.Elements() {
				types |= typeNamed(name)
			}
		case "const":
			shown |= typesOf(value)
		case "enum":
			for option := range value.Elements() {
				shown |= typesOf(option)
			}
		case "nullable": // OpenAPI 3.0
			if value.Bool() {
				null = typeNull
			}
		}
	}
	if types == 0 {
		return shown
	}
	return types | null
}

// CheckTypes returns an error if a value on the way to the argument at path, or
// in that argument, has a type that the schema does not give it. Where a schema
// has branches, the type of any branch will do. The error quotes no value.
func (s *Schema) CheckTypes(args rawjson.Value, path []string) error {
	return s.check(s.shape([]rawjson.Value{s.root}), args, path, nil)
}

func (s *Schema) check(want *shape, value rawjson.Value, path, at []string) error {
	if want == nil {
		return nil
	}
	if want.types != 0 && want.types&typesOf(value) == 0 {
		return fmt.Errorf("argument %q must be of type %v, not %v", strings.Join(at, "."), want.types, typesOf(value)&^typeInteger)
	}
	enter := func(key string, child rawjson.Value) error {
		if len(path) > 0 && path[0] != key {
			return nil
		}
		return s.check(s.child(want, key, value.IsArray()), child, path[min(1, len(path)):], append(at, key))
	}
	for key, member := range value.Members() {
		if err := enter(key, member); err != nil {
			return err
		}
	}
	i := 0
	for element := range value.Elements() {
		if err := enter(strconv.Itoa(i), element); err != nil {
			return err
		}
		i++
	}
	return nil
}

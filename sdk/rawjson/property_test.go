package rawjson_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// The properties here hold rawjson to encoding/json, which shares no code with it.

func TestMain(m *testing.M) {
	// Defaults only: the command line is parsed after this.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "1000"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func decode(t rapid.TB, v rawjson.Value) (tree any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(v)))
	decoder.UseNumber()
	if err := errors.Join(rawjson.Check(v), decoder.Decode(&tree)); err != nil {
		t.Fatalf("%q: %v", v, err)
	}
	return tree
}

// read builds with rawjson the tree that decode builds.
func read(t rapid.TB, v rawjson.Value) any {
	switch {
	case v.IsObject():
		object := map[string]any{}
		for key, value := range v.Members() {
			same(t, "Get", v.Get(key), value)
			object[key] = read(t, value)
		}
		return object
	case v.IsArray():
		array := []any{}
		for element := range v.Elements() {
			array = append(array, read(t, element))
		}
		return array
	case v.IsString():
		return v.Text()
	case v.IsNumber():
		return json.Number(v)
	case v == rawjson.Null:
		return nil
	}
	return v.Bool()
}

func same(t rapid.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func agreesOnReading(t rapid.TB, v rawjson.Value) {
	tree := decode(t, v)
	same(t, "read", read(t, v), tree)
	same(t, "Compact", decode(t, v.Compact()), tree)
	same(t, "Indent", decode(t, v.Indent()), tree)
	same(t, "Canonical", decode(t, v.Canonical()), tree)
	same(t, "lines after Compact", strings.ContainsAny(string(v.Compact()), "\r\n"), false)
}

// set does to a tree what WithPath does to text.
func set(t rapid.TB, tree any, path []string, value rawjson.Value) any {
	if len(path) == 0 {
		return decode(t, value)
	}
	key := string([]rune(path[0]))
	object, isObject := tree.(map[string]any)
	child, found := object[key]
	switch {
	case !value.Exists() && !found:
		return tree
	case !value.Exists() && len(path) == 1:
		delete(object, key)
		return object
	case !isObject:
		object = map[string]any{}
	}
	object[key] = set(t, child, path[1:], value)
	return object
}

func agreesOnEditing(t rapid.TB, v rawjson.Value, path []string, value rawjson.Value) {
	edited := v.WithPath(path, value)
	same(t, "WithPath", decode(t, edited), set(t, decode(t, v), path, value))
	others := func(object rawjson.Value) (members []string) {
		for key, value := range object.Members() {
			if key != string([]rune(path[0])) {
				members = append(members, key, string(value))
			}
		}
		return members
	}
	same(t, "the text and order of other members", others(edited), others(v))
}

var (
	texts   = rapid.StringOfN(rapid.RuneFrom([]rune("ab\"\\/{}[],: \n\x00ö😀")), 0, 4, -1)
	keys    = rapid.OneOf(rapid.SampledFrom([]string{"a", "b"}), texts)
	spaces  = rapid.SampledFrom([]string{"", "", " ", "\r\n\t"})
	scalars = rapid.SampledFrom([]string{"null", "true", "false", "0", "-0", "1.10", "1E+400", "9007199254740995"})
)

// trees draws what decode returns.
func trees(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		texts.AsAny(),
		rapid.Custom(func(t *rapid.T) any { return decode(t, rawjson.Value(scalars.Draw(t, "scalar"))) }),
	}
	if depth > 0 {
		inner := trees(depth - 1)
		object := rapid.MapOfN(keys, inner, 0, 4).AsAny()
		kinds = append([]*rapid.Generator[any]{object, object, rapid.SliceOfN(inner, 0, 3).AsAny()}, kinds...)
	}
	return rapid.OneOf(kinds...)
}

// spell draws one of the ways to write a tree: any space, escapes and order of keys.
func spell(t *rapid.T, tree any) rawjson.Value {
	var parts []string
	spaced := func(tree any) string {
		return spaces.Draw(t, "space") + string(spell(t, tree)) + spaces.Draw(t, "space")
	}
	switch tree := tree.(type) {
	case map[string]any:
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(tree))).Draw(t, "order") {
			parts = append(parts, spaced(key)+":"+spaced(tree[key]))
		}
		return rawjson.Value("{" + strings.Join(parts, ",") + spaces.Draw(t, "space") + "}")
	case []any:
		for _, element := range tree {
			parts = append(parts, spaced(element))
		}
		return rawjson.Value("[" + strings.Join(parts, ",") + spaces.Draw(t, "space") + "]")
	case string:
		if rapid.Bool().Draw(t, "escaped") {
			for _, unit := range utf16.Encode([]rune(tree)) {
				parts = append(parts, fmt.Sprintf(`\u%04x`, unit))
			}
			return rawjson.Value(`"` + strings.Join(parts, "") + `"`)
		}
	}
	text, err := json.Marshal(tree)
	same(t, "Marshal", err, nil)
	return rawjson.Value(text)
}

func TestEverySpellingReadsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := trees(3).Draw(t, "tree")
		v := spell(t, tree)
		agreesOnReading(t, v)
		same(t, "Canonical", v.Canonical(), spell(t, tree).Canonical())
	})
}

func TestAnEditChangesOnlyItsPath(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v, path := spell(t, trees(3).Draw(t, "tree")), rapid.SliceOfN(keys, 1, 3).Draw(t, "path")
		agreesOnEditing(t, v, path, spell(t, trees(1).Draw(t, "value")))
		agreesOnEditing(t, v, path, "")
	})
}

func TestARepeatedKeyIsFoundInAnySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := keys.Draw(t, "key")
		twice := "{" + spell(t, key) + ":1," + spell(t, key) + ":1}"
		v := spell(t, trees(2).Draw(t, "tree")).WithPath(rapid.SliceOfN(keys, 0, 3).Draw(t, "path"), twice)
		same(t, "repeated", errors.Is(rawjson.Check(v), rawjson.ErrRepeatedKey), true)
	})
}

func FuzzAnyText(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":[1.10,"\"\\"]}, "\u0062" :null }`, `{"a":"\ud83d`, "{\"\xff\":1}", `[{"a":}]`, `{"a"`, ` 1`} {
		f.Add(seed, "a", "b")
	}
	f.Fuzz(func(t *testing.T, text, outer, inner string) {
		v, path := rawjson.Value(text), []string{outer, inner}
		err := rawjson.Check(v)
		if errors.Is(err, rawjson.ErrTooDeep) {
			return
		}
		same(t, "is JSON", err == nil || errors.Is(err, rawjson.ErrRepeatedKey), json.Valid(v.Bytes()) && text == strings.TrimSpace(text))
		if err != nil {
			// The results mean nothing, but each call has to return.
			_ = slices.Collect(v.Elements())
			_, _, _ = v.Text(), v.Int(), v.Canonical()
			_, _, _ = v.WithPath(path, ""), v.WithPath(path, rawjson.Null), v.Select([][]string{path})
			return
		}
		agreesOnReading(t, v)
		decode(t, v.Select([][]string{path}))
		for _, value := range []rawjson.Value{"", rawjson.Null} {
			agreesOnEditing(t, v, path, value)
			agreesOnEditing(t, v, path[:1], value)
		}
	})
}

func FuzzString(f *testing.F) {
	f.Add(" a\"\\\x00\xff\xff😀 ")
	f.Fuzz(func(t *testing.T, text string) {
		v, valid := rawjson.String(text), string([]rune(text))
		same(t, "decoded", decode(t, v), valid)
		same(t, "Text", v.Text(), valid)
		same(t, "as a key", decode(t, new(rawjson.Object).Add(text, v).Value()), map[string]any{valid: valid})
	})
}

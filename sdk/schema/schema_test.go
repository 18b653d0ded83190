package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

func TestDeclares(t *testing.T) {
	const has = `{"properties":{"t":{}}}`
	for _, c := range []struct {
		name, path string
		schema     rawjson.Value
		want       bool
	}{
		{"property", "t", has, true},
		{"true schema", "t", `{"properties":{"t":true}}`, true},
		{"false schema", "t", `{"properties":{"t":false}}`, false},
		{"only required", "t", `{"required":["t"],"additionalProperties":true}`, false},
		{"another case", "T", has, false},
		{"no schema", "t", ``, false},
		{"only in a definition", "t", `{"$defs":{"A":` + has + `}}`, false},
		{"only in another property", "t", `{"properties":{"p":` + has + `}}`, false},
		{"only conditionally", "t", `{"if":{},"then":` + has + `}`, false},
		{"reference", "t", `{"$ref":"#/definitions/A","definitions":{"A":` + has + `}}`, true},
		{"escaped reference", "t", `{"$ref":"#/$defs/a~1b%20c~0","$defs":{"a/b c~":` + has + `}}`, true},
		{"remote reference", "t", `{"$ref":"other.json#/$defs/A","$defs":{"A":` + has + `}}`, false},
		{"dangling reference", "t", `{"$ref":"#/$defs/A"}`, false},
		{"cycle", "t", `{"$ref":"#/$defs/A","$defs":{"A":{"allOf":[{"$ref":"#"}]}}}`, false},
		{"allOf", "t", `{"allOf":[{},` + has + `]}`, true},
		{"every branch", "t", `{"anyOf":[` + has + `,` + has + `]}`, true},
		{"one branch", "t", `{"oneOf":[` + has + `,{}]}`, false},
		{"no branch", "t", `{"anyOf":[]}`, false},
		{"around the branches", "t", `{"oneOf":[{},{}],"properties":{"t":{}}}`, true},
		{"optional object", "f.t", `{"properties":{"f":{"anyOf":[{"$ref":"#/$defs/F"},{"type":"null"}]}},"$defs":{"F":` + has + `}}`, true},
	} {
		if got := schema.New(c.schema).Declares(strings.Split(c.path, ".")); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

func TestWithout(t *testing.T) {
	for _, c := range []struct {
		name, path   string
		schema, want rawjson.Value
	}{
		{"all else stays", "t",
			`{"x":1.10,"properties":{"t":{},"n":{"maximum":9007199254740995,"properties":{"t":{}}}},"required":["\u0074","n"]}`,
			`{"x":1.10,"properties":{"n":{"maximum":9007199254740995,"properties":{"t":{}}}},"required":["n"]}`},
		{"a definition of the root's own", "t",
			`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"t":{},"q":{}},"required":["t"]},"Spare":{}}}`,
			`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"q":{}},"required":[]},"Spare":{}}}`},
		{"a definition that another property uses", "t",
			`{"allOf":[{"$ref":"#/$defs/A"}],"properties":{"p":{"$ref":"#/$defs/A"}},"$defs":{"A":{"properties":{"t":{}}}}}`,
			`{"allOf":[{"$ref":"#/$defs/def2"}],"properties":{"p":{"$ref":"#/$defs/A"}},"$defs":{"A":{"properties":{"t":{}}},"def2":{"properties":{}}}}`},
		{"a type that two arguments share", "t",
			`{"properties":{"t":{"$ref":"#/$defs/Id"},"p":{"$ref":"#/$defs/Id"}},"$defs":{"Id":{"type":"string"}}}`,
			`{"properties":{"p":{"$ref":"#/$defs/Id"}},"$defs":{"Id":{"type":"string"}}}`},
		{"a type that only the argument uses", "t",
			`{"properties":{"t":{"$ref":"#/definitions/T"}},"definitions":{"T":{"enum":["acme"]}}}`,
			`{"properties":{},"definitions":{}}`},
		{"a reference to the argument", "t",
			`{"properties":{"t":{"type":"string"},"p":{"$ref":"#/properties/t"}}}`,
			`{"properties":{"p":{"$ref":"#/$defs/def1"}},"$defs":{"def1":{"type":"string"}}}`},
		{"a property that is the root again", "t",
			`{"properties":{"t":{},"next":{"$ref":"#"}}}`,
			`{"properties":{"next":{"$ref":"#/$defs/def1"}},"$defs":{"def1":{"properties":{"t":{},"next":{"$ref":"#/$defs/def1"}}}}}`},
		{"a cycle", "t",
			`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"t":{}},"allOf":[{"$ref":"#/$defs/B"}]},"B":{"required":["t"],"$ref":"#/$defs/A"}}}`,
			`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{},"allOf":[{"$ref":"#/$defs/B"}]},"B":{"required":[],"$ref":"#/$defs/A"}}}`},
		{"branches", "t",
			`{"oneOf":[{"properties":{"t":{},"a":{}},"required":["t","a"]},{"properties":{"t":{}}}],"anyOf":[{"required":["t"]}]}`,
			`{"oneOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{}}],"anyOf":[{"required":[]}]}`},
		{"branches that it tells apart", "t",
			`{"oneOf":[{"properties":{"t":{"const":1},"a":{}}},{"properties":{"t":{"const":2}}}],"discriminator":{"propertyName":"t"}}`,
			`{"anyOf":[{"properties":{"a":{}}},{"properties":{}}]}`},
		{"samples", "t",
			`{"default":{"t":1,"a":2},"examples":[{"t":1},3],"enum":[{"t":1}],"minProperties":2}`,
			`{"default":{"a":2},"examples":[{},3],"enum":[{}],"minProperties":1}`},
		{"dependencies", "t",
			`{"required":["a"],"dependentRequired":{"t":["a","b"],"c":["t","a"]},"dependentSchemas":{"t":{"required":["d"]},"e":{"required":["t"]}}}`,
			`{"required":["a","b"],"dependentRequired":{"c":["a"]},"dependentSchemas":{"e":{"required":[]}},"allOf":[{"required":["d"]}]}`},
		{"a condition on another argument", "t",
			`{"if":{"required":["a"]},"then":{"required":["t"]},"else":{"properties":{"t":{"const":1}}}}`,
			`{"if":{"required":["a"]},"then":{"required":[]},"else":{"properties":{}}}`},
		{"conditions on its value", "t",
			`{"then":{"required":["a"]},"if":{"properties":{"t":{"const":1}}},"not":{"properties":{"t":{"const":2}}}}`,
			`{"anyOf":[{"required":["a"]},{}]}`},
		{"inside an object whose type is shared", "f.t",
			`{"properties":{"f":{"$ref":"#/$defs/F","default":{"t":1}},"g":{"$ref":"#/$defs/F"},"t":{}},"required":["f","t"],"examples":[{"f":{"t":1},"t":2}],"$defs":{"F":{"properties":{"t":{}},"required":["t"]}}}`,
			`{"properties":{"f":{"$ref":"#/$defs/def2","default":{}},"g":{"$ref":"#/$defs/F"},"t":{}},"required":["f","t"],"examples":[{"f":{},"t":2}],"$defs":{"F":{"properties":{"t":{}},"required":["t"]},"def2":{"properties":{},"required":[]}}}`},
	} {
		if got := schema.New(c.schema).Without(strings.Split(c.path, ".")).Text(); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestDefinitionsThatMultiplyStaySmall(t *testing.T) {
	var defs rawjson.Object
	for i := range 200 {
		defs.Add(fmt.Sprint(i), rawjson.Value(fmt.Sprintf(`{"anyOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[1]d"}]}`, i+1)))
	}
	defs.Add("200", `{"properties":{"tenant":{"type":"string"}}}`)
	s, path := schema.New(`{"$ref":"#/$defs/0","$defs":`+defs.Value()+`}`), []string{"tenant"}
	if !s.Declares(path) || s.CheckTypes(`{"tenant":1}`, path) == nil {
		t.Error("the argument was not found")
	}
	if got, want := string(s.Without(path).Text()), strings.Replace(string(s.Text()), `"tenant":{"type":"string"}`, "", 1); got != want {
		t.Errorf("got %s", got)
	}
}

func TestCheckTypes(t *testing.T) {
	s := schema.New(`{"properties":{
		"n":{"type":"integer"}, "free":{}, "level":{"enum":[1,2]}, "old":{"type":"string","nullable":true},
		"maybe":{"anyOf":[{"type":"number"},{"type":"null"}]}, "open":{"anyOf":[{"type":"number"},{}]},
		"pair":{"prefixItems":[{"type":"string"}],"items":{"type":"boolean"}},
		"sums":{"additionalProperties":{"type":"number"}}, "tree":{"$ref":"#/$defs/T"}},
		"oneOf":[{"properties":{"b":{"type":"number"}}},{"properties":{}}],
		"$defs":{"T":{"type":"object","properties":{"v":{"type":"number"},"kids":{"type":"array","items":{"$ref":"#/$defs/T"}}}}}}`)
	for _, c := range []struct {
		args       rawjson.Value
		path, want string
	}{
		{`{"n":4.0,"free":[],"level":2,"old":null,"maybe":null,"open":"x","pair":["a",true],"extra":1}`, "", ""},
		{`{}`, "n", ""},
		{`{"n":"42"}`, "level", ""},
		{`{"n":"42"}`, "n", `"n" must be of type integer, not string`},
		{`{"n":1.5}`, "", `"n" must be of type integer, not number`},
		{`{"n":null}`, "n", `not null`},
		{`{"level":"1"}`, "level", `"level"`},
		{`{"maybe":"1"}`, "maybe", `number or null, not string`},
		{`{"b":"1"}`, "b", `"b"`},
		{`{"pair":["a","true"]}`, "pair", `"pair.1"`},
		{`{"sums":{"x":"1"}}`, "sums.x", `"sums.x"`},
		{`{"tree":"{}"}`, "tree.v", `"tree" must be of type object`},
		{`{"tree":{"v":1,"kids":[{"kids":[{"v":"1"}]}]}}`, "tree", `"tree.kids.0.kids.0.v"`},
		{`{"tree":{"v":1,"kids":7}}`, "tree.v", ""},
	} {
		err := s.CheckTypes(c.args, strings.FieldsFunc(c.path, func(r rune) bool { return r == '.' }))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s at %q: got %v, want %q", c.args, c.path, err, c.want)
		}
	}
}

func BenchmarkWithout(b *testing.B) {
	const text = `{"type":"object","properties":{"tenant":{"type":"string","description":"Whose records to search."},"query":{"type":"string","description":"Words to look for."},"limit":{"type":"integer","minimum":1}},"required":["tenant","query"]}`
	path := []string{"tenant"}
	for b.Loop() {
		s := schema.New(text)
		s.Declares(path)
		s.Without(path)
	}
}

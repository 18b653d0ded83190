package model

import (
	"regexp"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// offered returns the function that the provider gets for a schema.
func offered(t *testing.T, f fake, schema rawjson.Value) rawjson.Value {
	t.Helper()
	m := f.start(t)
	reply := must(m.model(t).Next(t.Context(), ask(define("t", schema))))(t)
	if len(reply.LeftOut) > 0 {
		t.Fatalf("left out: %v", reply.LeftOut)
	}
	return f.functions(m.last().body)[0]
}

func TestSchemasKeepKeywordsAndDigits(t *testing.T) {
	const schema = `{"type":"object","x-later":[1.10],"properties":{"n":{"maximum":9007199254740995,"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"integer"}}}`
	eachAPI(t, func(t *testing.T, f fake) { expect.Equal(t, offered(t, f, schema).Get(f.schema), schema) })
}

func TestOpenAISchemasAreCompleted(t *testing.T) {
	for _, f := range []fake{fakeResponses, fakeChat} {
		expect.Equal(t, offered(t, f, `{"type":"object"}`).Get(f.schema), `{"type":"object","properties":{}}`)
		expect.Equal(t, offered(t, f, "").Get(f.schema), `{"type":"object","properties":{}}`)
		expect.Equal(t, offered(t, f, `{"type":"object","properties":{"items":{"type":["array","null"],"default":{"type":"array"}},`+
			`"b":{"anyOf":[{"type":"array","items":{"type":"array"}}]}},"$defs":{"c":{"type":"array"}}}`).Get(f.schema),
			`{"type":"object","properties":{"items":{"type":["array","null"],"default":{"type":"array"},"items":{}},`+
				`"b":{"anyOf":[{"type":"array","items":{"type":"array","items":{}}}]}},"$defs":{"c":{"type":"array","items":{}}}}`)
	}
	expect.Equal(t, offered(t, fakeResponses, "{}").Get("strict"), rawjson.False)
}

func TestRootBranchesAreMerged(t *testing.T) {
	const (
		branches = `[{"properties":{"k":{"const":1},"a":{}},"required":["k","a"]},{"$ref":"#/$defs/b"}]`
		defs     = `"$defs":{"b":{"properties":{"k":{"const":2},"b":{}},"required":["k"]}}`
	)
	for _, f := range []fake{fakeAnthropic, fakeResponses, fakeChat} {
		for keyword, required := range map[string]rawjson.Value{"anyOf": `["k"]`, "oneOf": `["k"]`, "allOf": `["a","k"]`} {
			rule := `"` + keyword + `":` + branches
			function := offered(t, f, rawjson.Value(`{`+rule+`,`+defs+`}`))
			expect.Equal(t, function.Get(f.schema), `{`+defs+`,"type":"object","properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"a":{},"b":{}},"required":`+required+`}`)
			expect.Holds(t, function.Get("description").Text(), rule)
		}
	}
}

func TestAnUnusableToolIsLeftOutAndNamed(t *testing.T) {
	for reason, schema := range map[string]rawjson.Value{
		"does not describe an object": `{"type":"string"}`,
		"leads nowhere":               `{"anyOf":[{"$ref":"other.json"}]}`,
		"refers to itself":            `{"$ref":"#/$defs/a","$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"},{"$ref":"#/$defs/a"}]}}}`,
		"none of its alternatives":    `{"oneOf":[{"type":"string"}]}`,
	} {
		m := fakeAnthropic.start(t)
		reply := must(m.model(t).Next(t.Context(), ask(define("bad", schema), define("good", "{}"))))(t)
		expect.Equal(t, m.last().body.Get("tools"), `[{"name":"good","input_schema":{"type":"object"}}]`)
		expect.Equal(t, len(reply.LeftOut), 1)
		expect.Equal(t, reply.LeftOut[0].Tool, "bad")
		expect.Holds(t, reply.LeftOut[0].Reason, reason)
	}
}

func TestNamesAreAcceptableDistinctAndMappedBack(t *testing.T) {
	names := []string{"a.b", "a_b", "a:b", strings.Repeat("x", 70), strings.Repeat("x", 71), "a*", "a/b", "0", "-", "größe"}
	acceptable := regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_-]{0,63}$`)
	eachAPI(t, func(t *testing.T, f fake) {
		var tools []rawjson.Value
		for _, name := range names {
			tools = append(tools, define(name, "{}"))
		}
		m := f.start(t)
		must(m.model(t).Next(t.Context(), ask(tools...)))(t)
		var calls []fakeCall
		seen := map[string]bool{}
		for _, function := range f.functions(m.last().body) {
			name := function.Get("name").Text()
			if !acceptable.MatchString(name) || seen[name] {
				t.Errorf("the provider would refuse the name %q", name)
			}
			seen[name] = true
			calls = append(calls, fakeCall{"id" + name, name, "{}"})
		}
		expect.Equal(t, calls[1].name, "a_b")

		reply := must(f.start(t, events(f.answer(calls...)...)).model(t).Next(t.Context(), ask(tools...)))(t)
		for i, name := range names {
			expect.Equal(t, reply.Turn.Calls[i].Tool, name)
		}
	})
}

func TestAToolKeepsItsOwnNameAgainstARenamedOne(t *testing.T) {
	reply := must(fakeChat.start(t).model(t).Next(t.Context(), ask(define("a.b", "{}"), define(plainName("a.b"), "{}"))))(t)
	expect.Equal(t, len(reply.LeftOut), 1)
	expect.Equal(t, reply.LeftOut[0].Tool, "a.b")
}

func TestAnthropicGetsArgumentNamesThatItAccepts(t *testing.T) {
	plain := plainName("größe")
	m := fakeAnthropic.start(t, events(fakeAnthropic.answer(fakeCall{"1", "t", `{"a.b":1,"` + plain + `":1.10}`})...))
	reply := must(m.model(t).Next(t.Context(), ask(define("t", `{"properties":{"a.b":{},"größe":{}},"required":["größe"]}`))))(t)
	expect.Holds(t, m.last().body, `{"properties":{"a.b":{},"`+plain+`":{}},"required":["`+plain+`"]`)
	expect.Equal(t, reply.Turn.Calls[0].Arguments, `{"a.b":1,"größe":1.10}`)
}

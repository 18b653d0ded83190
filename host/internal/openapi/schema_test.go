package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func query(schema string) string { return "parameters: [{name: a, in: query, schema: " + schema + "}]" }

func TestSchemasBecomeJSONSchema(t *testing.T) {
	const shared = "S: &s {type: string, title: S}\nID: {type: integer, readOnly: true}\n\"a/b c\": [{type: boolean}]"
	for schema, want := range map[string]rawjson.Value{
		`{maximum: 9007199254740995123456, multipleOf: 1.10, x-unit: kg}`:                `{"maximum":9007199254740995123456,"multipleOf":1.10,"x-unit":"kg"}`,
		`{enum: [0x1F, .5, +1, no, "1", 2020-01-01, ~, True]}`:                           `{"enum":[31,0.5,1,"no","1","2020-01-01",null,true]}`,
		`{type: string, enum: [a], nullable: true}`:                                      `{"type":["string","null"],"enum":["a",null]}`,
		`{type: string, nullable: false, required: true, example: a}`:                    `{"type":"string","examples":["a"]}`,
		`{minimum: 1.0, exclusiveMinimum: true, maximum: 2, exclusiveMaximum: false}`:    `{"exclusiveMinimum":1.0,"maximum":2}`,
		`{allOf: [$ref: "#/S"], nullable: true}`:                                         `{"anyOf":[{"allOf":[{"type":"string","title":"S"}]},{"type":"null"}]}`,
		`{$ref: "#/S", title: T}`:                                                        `{"type":"string","title":"T"}`,
		`{$ref: "#/S", maxLength: 1}`:                                                    `{"$ref":"#/$defs/S","maxLength":1}`,
		`{$ref: "#/a~1b%20c/0"}`:                                                         `{"type":"boolean"}`,
		`{properties: {nullable: {}, $ref: {}}, default: {nullable: true, $ref: "#/x"}}`: `{"properties":{"nullable":{},"$ref":{}},"default":{"nullable":true,"$ref":"#/x"}}`,
		`{properties: {id: {$ref: "#/ID"}, b: {}}, required: [id, b]}`:                   `{"properties":{"b":{}},"required":["b"]}`,
		`{allOf: [&x {type: string, title: X}, {<<: *x, title: Y}]}`:                     `{"allOf":[{"type":"string","title":"X"},{"title":"Y","type":"string"}]}`,
	} {
		expect.Equal(t, load(t, spec(t, "/", query(schema), shared)).schema().Get("properties", "a"), want)
	}
}

func TestRecursiveRefsStayRefs(t *testing.T) {
	schema := load(t, spec(t, "/", query(`{$ref: "#/Tree"}`), `Tree: {properties: {kids: {items: {$ref: "#/Tree"}}}}`)).schema()
	expect.Equal(t, schema.Get("properties", "a"), `{"$ref":"#/$defs/Tree"}`)
	expect.Equal(t, schema.Get("$defs"), `{"Tree":{"properties":{"kids":{"items":{"$ref":"#/$defs/Tree"}}}}}`)
	expect.Holds(t, load(t, spec(t, "/", query(`{$ref: "#/A"}`), `A: {$ref: "#/B"}`, `B: {$ref: "#/A"}`)).Skipped()["op"], "leads only to itself")
}

func TestSchemasStayBounded(t *testing.T) {
	levels := []string{"L60: {type: string}"}
	for i := range 60 {
		levels = append(levels, fmt.Sprintf(`L%d: {allOf: [$ref: "#/L%d", $ref: "#/L%[2]d"]}`, i, i+1))
	}
	if size := len(load(t, spec(t, "/", query(`{$ref: "#/L0"}`), levels...)).schema()); size > 8<<10 {
		t.Errorf("refs that double at each level came to %d bytes", size)
	}
	expect.Holds(t, load(t, spec(t, "/", query(`{title: `+strings.Repeat("x", 600<<10)+`}`))).Skipped()["op"], "limit of 512 KiB")
}

func TestRefsReachOnlyFilesBelowTheDescription(t *testing.T) {
	path := spec(t, "/", query(`{$ref: "parts/a.yaml#/A"}`), "Root: {type: integer}")
	expect.Write(t, filepath.Dir(path), "parts/a.yaml", `{A: {oneOf: [$ref: "#/B", $ref: b.json, $ref: "../api.yaml#/Root"]}, B: {type: string}}`)
	expect.Write(t, filepath.Dir(path), "parts/b.json", `{"type": "null"}`)
	expect.Equal(t, load(t, path).schema().Get("properties", "a"), `{"oneOf":[{"type":"string"},{"type":"null"},{"type":"integer"}]}`)

	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	outside := expect.Write(t, t.TempDir(), "x.json", "{}")
	for ref, want := range map[string]string{
		server.URL + "/x.json":                                   "nothing is fetched",
		strings.TrimPrefix(server.URL, "http:") + "/x.json":      "nothing is fetched",
		filepath.ToSlash(outside):                                "nothing is fetched",
		"../" + filepath.Base(filepath.Dir(outside)) + "/x.json": "in or below",
	} {
		expect.Holds(t, load(t, spec(t, "/", query(fmt.Sprintf("{$ref: %q}", ref)))).Skipped()["op"], want)
	}
}

package wire

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

func FuzzHeader(f *testing.F) {
	for _, text := range []string{"", "plain", " padded", "größe", "a\r\nB: c", "=?base64?YQ==?=", "=?base64?="} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value := EncodeHeader(text)
		if !httpguts.ValidHeaderFieldValue(value) || strings.TrimSpace(value) != value {
			t.Fatalf("%q would not arrive as it is", value)
		}
		if got, err := DecodeHeader(value); got != text || err != nil {
			t.Fatalf("%q is read back as %q: %v", value, got, err)
		}
	})
}

var schemas = map[rawjson.Value]string{
	`{"properties":{"a":{"properties":{"b":{"type":["integer","null"],"x-mcp-header":"B"}}}}}`:           "",
	`{"properties":{"x-mcp-header":{"default":{"x-mcp-header":1}}}}`:                                     "",
	`{"$defs":{"x-mcp-header":{}}}`:                                                                      "",
	`{"properties":{"a":{"type":"string","x-mcp-header":"A b"}}}`:                                        "is no header name",
	`{"properties":{"a":{"type":"number","x-mcp-header":"A"}}}`:                                          "is not on a string",
	`{"anyOf":[{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}]}`:                              "is not on a plain property",
	`{"$defs":{"enum":{"type":"string","x-mcp-header":"A"}}}`:                                            "is not on a plain property",
	`{"properties":{"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}}}`: "is used twice",
}

func TestParamHeaders(t *testing.T) {
	for schema, want := range schemas {
		if _, err := ParamHeaders(schema); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %q", schema, err, want)
		}
	}
}

func TestAParamHeaderStatesItsArgument(t *testing.T) {
	for argument, want := range map[rawjson.Value]string{
		`"\u0061"`: "a", `true`: "true", `-7`: "-7", `1e2`: "100", `2.0`: "2", `1.5`: "1.5",
		`9007199254740995`: "9007199254740995", `9223372036854775808`: "9223372036854775808", `null`: "", `{}`: "",
	} {
		if got, ok := (ParamHeader{path: []string{"a"}}).Text(`{"a":` + argument + `}`); got != want || ok != (want != "") {
			t.Errorf("%s is stated as %q, want %q", argument, got, want)
		}
	}
}

func FuzzParamHeaders(f *testing.F) {
	for schema := range schemas {
		f.Add(string(schema))
	}
	f.Fuzz(func(t *testing.T, text string) {
		schema := rawjson.Value(text)
		if rawjson.Check(schema) != nil {
			return
		}
		headers, err := ParamHeaders(schema)
		for _, h := range headers {
			property := schema
			for _, name := range h.path {
				property = property.Get("properties", name)
			}
			if err == nil && (!httpguts.ValidHeaderFieldName(h.Name) || h.Name != "Mcp-Param-"+property.Get(annotation).Text()) {
				t.Fatalf("the schema does not ask for %+v", h)
			}
		}
	})
}

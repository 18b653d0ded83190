package terminal

import (
	"testing"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestAFieldTakesOnlyWhatItsSchemaAllows(t *testing.T) {
	const titled, many = `{"type":"string","oneOf":[{"const":"a","title":"First"}]}`, `{"type":"array","items":{"enum":["a","b"]}}`
	for _, c := range []struct {
		schema rawjson.Value
		typed  string
		// want is absent for an answer that is refused.
		want rawjson.Value
	}{
		{`{"type":"string"}`, `say "42"`, `"say \"42\""`},
		{`{"type":"string"}`, "", ""},
		{`{"type":"string","default":"x"}`, "", `"x"`},
		{`{"type":"string","maxLength":2}`, "abc", ""},
		{`{"type":"integer"}`, "9007199254740995", "9007199254740995"},
		{`{"type":"integer"}`, "1.5", ""},
		{`{"type":"number"}`, `1,"admin":true`, ""},
		{`{"type":"boolean"}`, "Y", "true"},
		{`{"type":"boolean"}`, "perhaps", ""},
		{titled, "a", `"a"`},
		{titled, "b", ""},
		{many, "a, b", `["a","b"]`},
		{many, "a, c", ""},
	} {
		got, err := field{"f", c.schema, true}.parse(c.typed)
		if (err != nil) != (c.want == "") || (err == nil && got != c.want) {
			t.Errorf("%q for %s: got %s and %v, want %s", c.typed, c.schema, got, err, c.want)
		}
	}
}

package rawjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
)

func nested(depth int) Value { return Value(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }

func TestCheck(t *testing.T) {
	for _, c := range []struct {
		text Value
		want string
		is   error
	}{
		{text: `{"a":1,"A":{"a":[1.10,-0,1e999]}}`},
		{text: `"cut \ud83d"`},
		{text: nested(MaxDepth)},
		{text: String(strings.Repeat("[", 3*MaxDepth))},
		{text: Value("[" + strings.Repeat("[],", 2*MaxDepth) + "0]")},
		{nested(MaxDepth + 1), "limit of 1000", ErrTooDeep},
		{nested(100_000), "limit of 1000", ErrTooDeep},
		{`{"a":1,"a":2}`, `"/a"`, ErrRepeatedKey},
		{`{"x":[{"a":1,"\u0061":2}]}`, `"/x/0/a"`, ErrRepeatedKey},
		{`{"\ud800":1,"\ud801":2}`, "duplicate", ErrRepeatedKey},
		{`{"a":1,"a":2,}`, "invalid JSON at byte", nil},
		{``, "invalid JSON", nil},
		{`{"a":01}`, "invalid JSON at byte 6", nil},
		{`{}{}`, "invalid JSON at byte 2", nil},
		{"\"a\nb\"", "invalid JSON", nil},
		{` {"a":1}`, "space around", nil},
		{"{}\n", "space around", nil},
	} {
		err := Check(c.text)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || c.is != nil && !errors.Is(err, c.is) {
			t.Errorf("Check(%.40q) = %v, want %q", c.text, err, c.want)
		}
	}
}

func TestReadingAndEditing(t *testing.T) {
	const odd Value = `{ "a.b" : 1.10, "a*":"}\\", "0":[ "\"]" ], "gr\u00f6ße":{"":null} }`
	content := [][]string{{"content", "type"}, {"isError"}}
	for name, c := range map[string]struct{ got, want Value }{
		"a dot is no path":        {odd.Get("a.b"), `1.10`},
		"a star is no pattern":    {odd.Get("a*"), `"}\\"`},
		"a digit is no index":     {odd.Get("0"), `[ "\"]" ]`},
		"an escaped key":          {odd.Get("größe", ""), Null},
		"a missing key":           {odd.Get("a", "b"), ""},
		"no member of an array":   {Value(`["a",1]`).Get("a"), ""},
		"no member of a string":   {Value(`"\"a\":1"`).Get("a"), ""},
		"set in place":            {Value(`{ "\u0061" : 1 , "b":1.10}`).With("a", True), `{ "\u0061" : true , "b":1.10}`},
		"add last":                {Value(`{"a":1}`).With(`"`, Null), `{"a":1,"\"":null}`},
		"add to a spaced object":  {Value(`{ }`).With("a", True), `{"a":true}`},
		"add to what is none":     {Null.With("a", True), `{"a":true}`},
		"set a key of bad UTF-8":  {EmptyObject.With("\xff", True).With("\xff", False), "{\"\uFFFD\":false}"},
		"remove the first":        {Value(`{"a":1, "b":2}`).With("a", ""), `{"b":2}`},
		"remove the last":         {Value(`{"a":"," , "b":2}`).With("b", ""), `{"a":","}`},
		"remove the only one":     {Value(`{ "a":1}`).With("a", ""), `{}`},
		"remove what is missing":  {odd.With("a", ""), odd},
		"make a path":             {Value(`{"a":7}`).WithPath([]string{"a", "b", "c"}, True), `{"a":{"b":{"c":true}}}`},
		"remove a missing path":   {Value(`{"a":7}`).WithPath([]string{"b", "c"}, ""), `{"a":7}`},
		"remove within a number":  {Value(`{"a":7}`).WithPath([]string{"a", "c"}, ""), `{"a":7}`},
		"an empty path":           {odd.WithPath(nil, True), True},
		"an array skips absence":  {Array("", Int(math.MinInt64), "", EmptyArray), `[-9223372036854775808,[]]`},
		"an object skips absence": {new(Object).Add("a", "").Add("b", EmptyObject).Add("c", True).Value(), `{"b":{},"c":true}`},
		"an empty object":         {new(Object).Value(), EmptyObject},
		"own trims":               {Own([]byte(" \r\n\t1 \n")), `1`},
		"compact":                 {odd.Compact(), `{"a.b":1.10,"a*":"}\\","0":["\"]"],"gr\u00f6ße":{"":null}}`},
		"compact half a pair":     {Value(`[ "\ud83d" ]`).Compact(), `["\ud83d"]`},
		"indent":                  {Value(`{"a":[1.0],"b":{}}`).Indent(), "{\n  \"a\": [\n    1.0\n  ],\n  \"b\": {}\n}"},
		"canonical":               {Value(`{"b":9007199254740995, "\u0061":[1.10,-0]}`).Canonical(), `{"a":[1.10,-0],"b":9007199254740995}`},
		"select": {
			Value(`{"content":[{"type":"text","text":"long"},7,[{"type":1}],{}],"x":1,"isError":{"a":1}}`).Select(content),
			`{"content":[{"type":"text"},null,null,{}],"isError":{"a":1}}`,
		},
		"select cannot enter": {Value(`{"content":"text"}`).Select(content), `{"content":null}`},
		"select the whole":    {Value(`{"a":{"b":1,"c":2}}`).Select([][]string{{"a", "b"}, {"a"}}), `{"a":{"b":1,"c":2}}`},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %s, want %s", name, c.got, c.want)
		}
	}
}

func TestText(t *testing.T) {
	for v, want := range map[Value]string{
		`""`: "", `12`: "", ``: "", `"\ud83d\ude00\/\n"`: "😀/\n", `"a\ud83db"`: "a\uFFFDb",
		"\"\xff\xff\"": "\uFFFD\uFFFD", "\"\xff\xff\\n\"": "\uFFFD\uFFFD\n",
	} {
		if got := v.Text(); got != want {
			t.Errorf("%q: got %q, want %q", v, got, want)
		}
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		v     Value
		float float64
		whole int64
	}{
		{`-1.75`, -1.75, -1},
		{`1e3`, 1000, 1000},
		{`9007199254740993`, 9007199254740992, 9007199254740993},
		{`"9007199254740993"`, 9007199254740992, 9007199254740993},
		{`5e18`, 5e18, 5e18},
		{`100000000000000000000e-19`, 10, 10},
		{`100000000000000000000`, 1e20, math.MaxInt64},
		{`-1e999`, math.Inf(-1), math.MinInt64},
		{`" \u00342 "`, 42, 42},
		{`"010"`, 10, 10},
		{`"1_000"`, 1000, 1000},
		{`"0x1F4"`, 500, 500},
		{`"Infinity"`, math.Inf(1), math.MaxInt64},
		{`"NaN"`, 0, 0},
		{`"many"`, 0, 0},
		{`true`, 0, 0},
		{`[1]`, 0, 0},
		{``, 0, 0},
	} {
		if c.v.Float() != c.float || c.v.Int() != c.whole {
			t.Errorf("%s: got %v and %d, want %v and %d", c.v, c.v.Float(), c.v.Int(), c.float, c.whole)
		}
	}
}

func TestAValueInAStructKeepsItsDigits(t *testing.T) {
	var s struct{ A, B Value }
	text := []byte(`{"A":[1.10,9007199254740995]}`)
	if err := json.Unmarshal(text, &s); err != nil {
		t.Fatal(err)
	}
	clear(text)
	if got, err := json.Marshal(s); string(got) != `{"A":[1.10,9007199254740995],"B":null}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestLoopsCanStopEarly(t *testing.T) {
	var seen []Value
	for _, list := range Value(`{"a":[1,2],"b":[3]}`).Members() {
		for e := range list.Elements() {
			seen = append(seen, e)
			break
		}
		break
	}
	if got := Array(seen...); got != `[1]` {
		t.Errorf("got %s", got)
	}
}

func ExampleValue_Strings() {
	for text := range Value(`{"a":["\u0062",1,{"say \"c\"":"d\\"}],"e":null}`).Strings() {
		fmt.Println(text)
	}
	// Output:
	// a
	// b
	// say "c"
	// d\
	// e
}

package redact

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func mustCompile(t testing.TB, keys []string, patterns ...string) *secrets {
	t.Helper()
	s, err := compile(config{Keys: keys, Patterns: patterns})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func usual(t testing.TB) *secrets {
	return mustCompile(t, []string{"password", "api_key", "größe"},
		`sk-[a-z0-9]{6,}`, `\b\d{3}-\d{2}-\d{4}\b`, `\b4\d{15}\b`, `token=\S+`, `(?s)BEGIN KEY.*?END KEY`, `pin\W+\d{4}`)
}

func TestSecretsInTextAreMasked(t *testing.T) {
	s := usual(t)
	// In what is wanted, § stands for the mask.
	for _, c := range []struct{ name, text, want string }{
		{"a pattern", "use sk-abc123 or sk-zzz999.", "use § or §."},
		{"overlapping patterns", "token=sk-abc123! ok", "§ ok"},
		{"a word boundary", "1123-45-6789 123-45-6789", "1123-45-6789 §"},
		{"a match across JSON", `BEGIN KEY {"a":1} x END KEY!`, "§!"},
		{"a bare number", "4111111111111111", "§"},
		{"JSON keeps its layout", "{ \"n\" : 1.10,\n \"Password\" : \"x\", \"s\":\"\\u00e9\\/\" }", "{ \"n\" : 1.10,\n \"Password\" : \"§\", \"s\":\"\\u00e9\\/\" }"},
		{"any kind of value", `[{"apiKey":{"a":[1]}},{"API-KEY":7},{"api_key":null}]`, `[{"apiKey":"§"},{"API-KEY":"§"},{"api_key":null}]`},
		{"a key beyond ASCII", `{"GRÖßE":1}`, `{"GRÖßE":"§"}`},
		{"a key twice", `{"password":"a","password":"b"}`, `{"password":"§","password":"§"}`},
		{"an escaped key", `{"pass\u0077ord":"x"}`, `{"pass\u0077ord":"§"}`},
		{"an escaped match", `["\ud83d\ude00\n\u0073k-abc12\u0033\t\ud83d"]`, `["\ud83d\ude00\n§\t\ud83d"]`},
		{"a greedy pattern stays in its string", `{"u":"a?token=x","b":1}`, `{"u":"a?§","b":1}`},
		{"a number", `[4111111111111111,9007199254740995]`, `["§",9007199254740995]`},
		{"a pattern over name and value", `{"pin": 1234, "pan": 1234}`, `{"pin": "§", "pan": 1234}`},
		{"names", `{"sk-aaaaaa":1,"[REDACTED]":2,"sk-bbbbbb":3}`, `{"§#2":1,"§":2,"§#3":3}`},
		{"JSON in JSON", `{"body":"{\"password\":12,\"a\":\"\\u0073k-abc123\"}"}`, `{"body":"{\"password\":\"§\",\"a\":\"§\"}"}`},
		{"JSON Lines", "{\"u\":\"token=x\"}\n{\"password\":[1]}\n", "{\"u\":\"§\"}\n{\"password\":\"§\"}\n"},
		{"a code block", "Found:\n```json\n[{\"password\":1}]\n```", "Found:\n```json\n[{\"password\":\"§\"}]\n```"},
		{"JSON that is cut off", `{"a":"\u0073k-abc123","pass\u0077ord":"x\"y","api_key":"abc`, `{"a":"§","pass\u0077ord":"§","api_key":"§`},
		{"Python", `{'password': 'a b', 'api_key': 12, 'c': 1}`, `{'password': '§', 'api_key': §, 'c': 1}`},
		{"a header", "Api-Key: Bearer a b\r\nHost: h", "Api-Key: §\r\nHost: h"},
		{"a .env file", "A=1\nPASSWORD=a b&c\nB=2", "A=1\nPASSWORD=§\nB=2"},
		{"a query", "GET /?api_key=abc&page=2", "GET /?api_key=§&page=2"},
		{"a command", "db --password=abc --host=h", "db --password=§ --host=h"},
		{"YAML", "db:\n  password: |\n    a\n    b\n  api_key: 'it''s'\n  user: u", "db:\n  password: §\n  api_key: '§'\n  user: u"},
		{"other names", "DB_PASSWORD=x passwords: y password == z {\"my password\":1}", ""},
		{"a path", `C:\new\users\u12`, ""},
		{"too many levels of escapes", `a \u005c` + strings.Repeat("u005c", 20) + "n", "§"},
	} {
		t.Run(c.name, func(t *testing.T) {
			want := strings.ReplaceAll(c.want, "§", mask)
			if want == "" {
				want = c.text
			}
			got, _ := s.maskMessage(sdk.TextResult(c.text), "")
			if got != sdk.TextResult(want) {
				t.Errorf("got  %s\nwant %s", sdk.ResultText(got), want)
			}
		})
	}
}

func TestTheProtocolsMembersAreNotDamaged(t *testing.T) {
	s := mustCompile(t, []string{"type", "text", "data", "content", "mimeType"}, `text|image|png|AAAA|hush`)
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	result := func(secret, data string) rawjson.Value {
		return rawjson.Value(fmt.Sprintf(`{"content":[ {"type":"text","text":"a %[1]s"},
			{"type":"image","mimeType":"image/png","data":"AAAAhush"},
			{"type":"resource_link","uri":"x:%[1]s","name":"%[1]s"},
			{"type":"resource","resource":{"uri":"x:1","mimeType":"text/plain","text":"%[1]s"}},
			{"type":"resource","resource":{"uri":"x:2","blob":%[3]q}},
			{"type":"resource","resource":{"uri":"x:3","blob":%[4]q}} ],
			"structuredContent":{"type":%[2]q},"_meta":{"io.modelcontextprotocol/x":"hush","a":"%[1]s"},"other":["%[1]s"]}`,
			secret, data, encode("é "+secret), encode("\x00hush")))
	}
	if got, _ := s.maskMessage(result("hush", "admin"), ""); got != result(mask, mask) {
		t.Errorf("got  %s\nwant %s", got, result(mask, mask))
	}
}

func TestMaskedContentFitsItsSchema(t *testing.T) {
	s := mustCompile(t, []string{"secret"})
	for _, c := range []struct{ schema, value, want rawjson.Value }{
		{`{}`, `12`, maskJSON},
		{`{"type":"string"}`, `"x"`, maskJSON},
		{`{"type":"integer"}`, `12`, `0`},
		{`{"type":"integer","minimum":1001,"multipleOf":10}`, `1230`, `1010`},
		{`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":1}`, `0.3`, `0.5`},
		{`{"type":"number","exclusiveMaximum":-3}`, `-9`, `-4`},
		{`{"type":"boolean"}`, `true`, `false`},
		{`{"enum":["a","b"]}`, `"b"`, `"a"`},
		{`{"type":"string","maxLength":4}`, `"1234"`, `"[RED"`},
		{`{"type":"string","minLength":12}`, `"123456789012"`, `"[REDACTED]**"`},
		{`{"type":"string","format":"email"}`, `"a@b.c"`, `"redacted@redacted.invalid"`},
		{`{"type":"string","pattern":"^\\d{3}-(ab|cd)[A-Z]+$"}`, `"123-cdXY"`, `"000-abA"`},
		{`{"anyOf":[{"type":"null"},{"type":"string","format":"uuid"},{"$ref":"#/$defs/n"}]}`, `12`, `5`},
		{`{"type":"array","minItems":2,"items":{"$ref":"#/$defs/n"}}`, `[7,8,9]`, `[5,5]`},
		{`{"$ref":"#/%24defs/n"}`, `12`, `5`},
		{`{"type":"array","prefixItems":[{"type":"boolean"}]}`, `[true]`, `[false]`},
		{`{"type":"object","required":["a"],"additionalProperties":{"type":"integer"}}`, `{"a":7,"b":8}`, `{"a":0}`},
	} {
		t.Run(string(c.schema), func(t *testing.T) {
			schema := `{"type":"object","$defs":{"n":{"type":"integer","minimum":5}},
				"properties":{"rows":{"type":"array","items":{"type":"object","properties":{"secret":` + c.schema + `}}}}}`
			result := func(v rawjson.Value) rawjson.Value { return `{"structuredContent":{"rows":[{},{"secret":` + v + `}]}}` }
			got, _ := s.maskMessage(result(c.value), schema)
			if got.With("content", "").With("_meta", "") != result(c.want) {
				t.Errorf("got %s, want %s in it", got, c.want)
			}
			if told := strings.Contains(sdk.ResultText(got), "not real: /rows/1/secret\n{"); told != (c.want != maskJSON) {
				t.Errorf("only a stand-in needs a notice, but got %s", got)
			}

			var parsed jsonschema.Schema
			var instance any
			if err := json.Unmarshal(schema.Bytes(), &parsed); err != nil {
				t.Fatal(err)
			}
			resolved, err := parsed.Resolve(nil)
			if err == nil {
				err = json.Unmarshal(got.Get("structuredContent").Bytes(), &instance)
			}
			if err == nil {
				err = resolved.Validate(instance)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func randomText(r *rand.Rand, pieces ...string) string {
	var text strings.Builder
	for range r.IntN(14) {
		text.WriteString(pieces[r.IntN(len(pieces))])
	}
	return text.String()
}

func TestNarrowingAPatternLosesNoMatch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for _, expression := range []string{`^ab`, `(?m)b+$`, `\bab?\b`, `\Ba`, `(?i)sk`, `(?i)é-`, `a.b`, `(?s)a.+b`, `[^a]{3}`, `(ab|1){2,}-?`, `a(sk)*b`, `\d-\d`} {
		p, err := newPattern(expression)
		if err != nil {
			t.Fatal(err)
		}
		whole := regexp.MustCompile(expression)
		for range 2000 {
			text := randomText(r, "a", "b", "ab", "1", "-", " ", "\n", "s", "K", "\u212a", "ſ", "É", "\xff")
			var want []edit
			for _, m := range whole.FindAllStringIndex(text, -1) {
				want = append(want, edit{m[0], m[1], mask})
			}
			if got := p.find(nil, text); !slices.Equal(got, want) {
				t.Fatalf("%s in %q: got %v, want %v", expression, text, got, want)
			}
		}
	}
}

func TestJSONStaysValidAndLosesItsSecretAtEveryLevel(t *testing.T) {
	r, s := rand.New(rand.NewPCG(3, 4)), usual(t)
	noise := func() string {
		return randomText(r, `"`, `'`, `\`, `\n`, "\n", `{"`, `["`, "}", "]", ":", "=", ",", " ", "é", "😀", "password", "token=", "1", `\u00`)
	}
	for range 5000 {
		text, levels := noise()+" sk-hush99 "+noise(), 1+r.IntN(3)
		for range levels {
			quoted := strings.Replace(string(rawjson.String(text)), "hush", `\u0068ush`, r.IntN(2))
			text = `{"a": ` + quoted + `, "b":` + string(rawjson.String(noise())) + `}`
		}
		got, _ := s.maskMessage(sdk.TextResult(text), "")
		inner := sdk.ResultText(got)
		for range levels {
			if err := rawjson.Check(rawjson.Value(inner)); err != nil {
				t.Fatalf("%s became %s: %v", text, got, err)
			}
			inner = rawjson.Value(inner).Get("a").Text()
		}
		if strings.Contains(inner, "ush99") {
			t.Fatalf("%s became %s", text, got)
		}
	}
}

func TestHostileTextIsMaskedToItsEnd(t *testing.T) {
	s := usual(t)
	// Each would take minutes if the work grew with the square of its length.
	for _, piece := range []string{`["`, `["a",`, `{"a":1} `, `password=`, `password:'`, ` password=1`, `\\ `, `-`, `[ `, `sk-abcdef `} {
		got, _ := s.maskMessage(sdk.TextResult(strings.Repeat(piece, 100_000)+" sk-hush99"), "")
		if strings.Contains(string(got), "hush") || rawjson.Check(got) != nil {
			t.Errorf("a secret after many of %q was not masked", piece)
		}
	}
}

func BenchmarkMiB(b *testing.B) {
	s := usual(b)
	prose := strings.Repeat("The quick brown fox: it jumps over 13 lazy dogs, and \"runs\" on.\n", 1<<14)
	rows := "[" + strings.Repeat(`{"id":12345,"name":"Quick Fox","tags":["a","b"],"active":false},`, 1<<14)
	for _, c := range [][2]string{
		{"prose", prose}, {"prose with a secret", prose + "sk-abc123"},
		{"JSON", rows + "{}]"}, {"JSON with a secret", rows + `{"password":1}]`},
	} {
		result := sdk.TextResult(c[1])
		b.Run(c[0], func(b *testing.B) {
			for b.Loop() {
				s.maskMessage(result, "")
			}
		})
	}
}

func TestANoticeNamesNoSecret(t *testing.T) {
	s, err := compile(config{Keys: []string{"pin"}, Patterns: []string{`sk-\w+`}})
	if err != nil {
		t.Fatal(err)
	}
	got, _ := s.maskMessage(`{"structuredContent":{"sk-1":{"pin":7}}}`, `{"additionalProperties":{"properties":{"pin":{"type":"integer"}}}}`)
	if strings.Contains(string(got), "sk-1") || !strings.HasSuffix(got.Get("_meta", "belay/notice").Text(), ": /[REDACTED]/pin") {
		t.Errorf("got %s", got)
	}
}

package redact

import (
	"cmp"
	"math"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maxStandIn bounds the strings that a schema can ask for.
const maxStandIn = 4096

// fit returns the masked string where the schema accepts that, and otherwise a
// stand-in that comes from the schema and tells no more of the original than its
// kind. Clients throw away a whole result that does not fit.
func (s shape) fit(masked, original rawjson.Value) rawjson.Value {
	if original == rawjson.Null {
		return original
	}
	s = s.of(original)
	if fixed := cmp.Or(s.get("const"), enter(s.get("enum"), "0")); fixed.Exists() {
		return fixed
	}
	switch {
	case !s.get("type").Exists():
		return masked
	case original.IsString():
		return s.fitString(masked)
	case original.IsNumber():
		return s.number()
	case original.IsObject():
		var object rawjson.Object
		for name, value := range original.Members() {
			if s.requires(name) {
				object.Add(name, s.child(name).fit(maskJSON, value))
			}
		}
		return object.Value()
	case original.IsArray():
		var elements []rawjson.Value
		for value := range original.Elements() {
			if int64(len(elements)) >= max(s.get("minItems").Int(), 1) {
				break
			}
			elements = append(elements, s.child(strconv.Itoa(len(elements))).fit(maskJSON, value))
		}
		return rawjson.Array(elements...)
	}
	return rawjson.False
}

// number is the one nearest to zero that the schema allows.
func (s shape) number() rawjson.Value {
	bound := func(keyword string, otherwise float64) float64 {
		if value := s.get(keyword); value.IsNumber() {
			return value.Float()
		}
		return otherwise
	}
	inf, step := math.Inf(1), bound("multipleOf", 1)
	least, above := bound("minimum", -inf), bound("exclusiveMinimum", -inf)
	most, below := bound("maximum", inf), bound("exclusiveMaximum", inf)
	for _, n := range []float64{
		0, math.Ceil(least/step) * step, (math.Floor(above/step) + 1) * step,
		math.Floor(most/step) * step, (math.Ceil(below/step) - 1) * step,
		(max(least, above) + min(most, below)) / 2,
	} {
		if least <= n && n <= most && above < n && n < below {
			return rawjson.Value(strconv.FormatFloat(n, 'f', -1, 64))
		}
	}
	return "0"
}

func (s shape) fitString(masked rawjson.Value) rawjson.Value {
	text := cmp.Or(sampleOf(s.get("format").Text()), masked.Text())
	if expression := s.get("pattern").Text(); expression != "" {
		if matched, err := regexp.MatchString(expression, text); err == nil && !matched {
			tree, _ := syntax.Parse(expression, syntax.Perl)
			text = string(spell(nil, tree))
		}
	}
	length := int64(utf8.RuneCountInString(text))
	if short := min(s.get("minLength").Int(), maxStandIn) - length; short > 0 {
		last, _ := utf8.DecodeLastRuneInString(text)
		if !s.get("pattern").Exists() {
			last = '*'
		}
		text += strings.Repeat(string(last), int(short))
	}
	if most := s.get("maxLength"); most.IsNumber() && length > most.Int() {
		text = string([]rune(text)[:max(most.Int(), 0)])
	}
	if text == masked.Text() {
		return masked
	}
	return rawjson.String(text)
}

// sampleOf returns a value of a format that nobody would take for a real one.
func sampleOf(format string) string {
	switch format {
	case "date-time":
		return "1970-01-01T00:00:00Z"
	case "date":
		return "1970-01-01"
	case "time":
		return "00:00:00Z"
	case "duration":
		return "P0D"
	case "email", "idn-email":
		return "redacted@redacted.invalid"
	case "hostname", "idn-hostname":
		return "redacted.invalid"
	case "uri", "url", "iri", "uri-reference", "iri-reference":
		return "https://redacted.invalid/"
	case "uuid":
		return "00000000-0000-0000-0000-000000000000"
	case "ipv4":
		return "0.0.0.0"
	case "ipv6":
		return "::"
	case "byte":
		return "UkVEQUNURUQ="
	}
	return ""
}

// spell appends a short text that an expression matches.
func spell(text []rune, re *syntax.Regexp) []rune {
	parts, times := re.Sub, 1
	switch re.Op {
	case syntax.OpLiteral:
		return append(text, re.Rune...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return append(text, '0')
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			if re.Rune[i+1] >= '0' || i+2 == len(re.Rune) {
				return append(text, min(max(re.Rune[i], '0'), re.Rune[i+1]))
			}
		}
	case syntax.OpAlternate:
		parts = parts[:1]
	case syntax.OpStar, syntax.OpQuest, syntax.OpRepeat:
		times = re.Min
	}
	for ; times > 0 && len(text) < maxStandIn; times-- {
		for _, part := range parts {
			text = spell(text, part)
		}
	}
	return text
}

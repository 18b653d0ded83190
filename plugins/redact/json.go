package redact

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// lenient accepts all that a model could read as JSON.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

const maskJSON rawjson.Value = `"` + mask + `"`

// source is the one kind of reader that a decoder reads in place, with no copy.
func source(text string) *bytes.Buffer { return bytes.NewBuffer(rawjson.Value(text).Bytes()) }

// walker reads valid JSON once, and collects the edits for it in order.
type walker struct {
	*secrets
	text    string
	decoder *jsontext.Decoder
	level   int
	// schema is that of the whole text, which may be absent.
	schema *schema.Schema
	// offer is set for a message whose own names go beyond those of a result.
	offer bool
	edits []edit
	// standIns are the places of values that do not show that they were masked.
	standIns []jsontext.Pointer
}

func (s *secrets) newWalker(text string, output rawjson.Value, level int) *walker {
	return &walker{secrets: s, text: text, decoder: jsontext.NewDecoder(source(text), lenient...), level: level, schema: schema.New(output)}
}

// inJSON returns the edits for data, in which any member may be a secret.
func (s *secrets) inJSON(text string, level int) []edit {
	w := s.newWalker(text, "", level)
	w.value()
	return w.edits
}

// read takes the next name or value whole, and returns it with its offset.
func (w *walker) read() (rawjson.Value, int) {
	raw, _ := w.decoder.ReadValue()
	to := int(w.decoder.InputOffset())
	return rawjson.Value(w.text[to-len(raw) : to]), to - len(raw)
}

// within calls next for each member or element of the object or array that follows.
func (w *walker) within(next func()) {
	_, _ = w.decoder.ReadToken()
	for kind := w.decoder.PeekKind(); kind != '}' && kind != ']' && kind != 0; kind = w.decoder.PeekKind() {
		next()
	}
	_, _ = w.decoder.ReadToken()
}

func (w *walker) value() {
	switch w.decoder.PeekKind() {
	case '{':
		w.object()
	case '[':
		w.within(w.value)
	default:
		w.scalar(w.read())
	}
}

func (w *walker) scalar(value rawjson.Value, at int) {
	if value.IsNumber() && len(w.matches(string(value))) > 0 {
		w.replace(value, at, maskJSON)
	}
	if !value.IsString() {
		return
	}
	edits := shift(w.inEscaped(content(value), w.level), 1)
	if len(edits) > 0 && w.schema.Text().Exists() {
		w.replace(value, at, rawjson.Value(apply(string(value), edits)))
	} else {
		w.edits = append(w.edits, shift(edits, at)...)
	}
}

// replace masks the value that was read last, in a way that its schema accepts.
func (w *walker) replace(value rawjson.Value, at int, masked rawjson.Value) {
	if value == rawjson.Null {
		return
	}
	if w.schema.Text().Exists() {
		place := w.decoder.StackPointer()
		if fitted := shapeAt(w.schema, place).fit(masked, value); fitted != masked {
			masked, w.standIns = fitted, append(w.standIns, place)
		}
	}
	w.edits = append(w.edits, edit{at, at + len(value), string(masked)})
}

func (w *walker) object() {
	var renamed []int // of w.edits
	var kept []rawjson.Value
	w.within(func() {
		name, at := w.read()
		if edits := w.inEscaped(content(name), w.level); len(edits) > 0 {
			renamed = append(renamed, len(w.edits))
			w.edits = append(w.edits, edit{at + 1, at + len(name) - 1, apply(content(name), edits)})
		} else {
			kept = append(kept, name)
		}
		w.member(name, at)
	})
	if len(renamed) == 0 {
		return
	}
	// Masked names must still differ from each other, and from the rest.
	taken := map[string]bool{}
	for _, name := range kept {
		taken[name.Text()] = true
	}
	count := 1
	for _, i := range renamed {
		e := &w.edits[i]
		name, _ := unescape(e.with)
		suffix := ""
		for taken[name+suffix] {
			count++
			suffix = "#" + strconv.Itoa(count)
		}
		taken[name+suffix], e.with = true, e.with+suffix
	}
}

// member masks the value of the member whose name was read last.
func (w *walker) member(name rawjson.Value, nameAt int) {
	if w.keys.has(name.Text()) {
		value, at := w.read()
		w.replace(value, at, maskJSON)
		return
	}
	if kind := w.decoder.PeekKind(); kind == '{' || kind == '[' {
		w.value()
		return
	}
	value, at := w.read()
	before := len(w.edits)
	if w.scalar(value, at); len(w.edits) > before {
		return
	}
	// A pattern may know a secret by the name before it, as `token\W+\w+` does.
	for _, match := range w.matches(w.text[nameAt : at+len(value)]) {
		if match.from < len(name)-1 && nameAt+match.to > at+1 {
			w.replace(value, at, maskJSON)
			return
		}
	}
}

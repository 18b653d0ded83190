package redact

import (
	"bytes"
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maskMessage masks a result, an error or the params of a notification, and reports
// whether that changed it. The schema is the tool's outputSchema, if there is one.
func (s *secrets) maskMessage(message, schema rawjson.Value) (rawjson.Value, bool) {
	w := s.newWalker(string(message), "", 0)
	w.envelope(schema, true)
	if len(w.edits) == 0 {
		return message, false
	}
	return w.announce(rawjson.Value(apply(w.text, w.edits))), true
}

// envelope walks the protocol's own objects. Their names are never taken for keys,
// and what a client needs in order to read them is left alone.
func (w *walker) envelope(schema rawjson.Value, outermost bool) {
	switch w.decoder.PeekKind() {
	case '[':
		w.within(func() { w.envelope("", false) })
	case '{':
		w.within(func() { w.envelopeMember(schema, outermost) })
	default:
		w.data("")
	}
}

func (w *walker) envelopeMember(schema rawjson.Value, outermost bool) {
	name, at := w.read()
	switch name.Text() {
	case "content", "contents", "messages", "resource", "task":
		w.envelope("", false)
	case "_meta":
		w.meta()
	case "structuredContent":
		w.data(schema)
	case "text", "uri", "name", "title", "description", "message", "statusMessage", "logger":
		w.data("")
	case "data":
		if outermost { // of an error or a log message
			w.data("")
		} else { // of an image or a sound
			w.read()
		}
	case "blob":
		w.blob()
	case "type", "mimeType", "role", "annotations", "icons", "size", "isError", "code", "level",
		"progressToken", "progress", "total", "resultType", "requestState", "inputRequests", "ttlMs", "cacheScope",
		"taskId", "status", "createdAt", "lastUpdatedAt", "ttl", "pollInterval", "pollIntervalMs":
		w.read()
	default:
		if !w.offer || !w.offerMember(name.Text()) {
			w.member(name, at)
		}
	}
}

// meta masks all of _meta but the members that the protocol reserves.
func (w *walker) meta() {
	if w.decoder.PeekKind() != '{' {
		w.value()
		return
	}
	w.within(func() {
		if name, at := w.read(); strings.HasPrefix(name.Text(), "io.modelcontextprotocol/") {
			w.read()
		} else {
			w.member(name, at)
		}
	})
}

// data masks the next value, which is the server's to shape.
func (w *walker) data(schema rawjson.Value) {
	if value, at := w.read(); w.suspect(string(value)) {
		inner := w.newWalker(string(value), schema, 0)
		inner.value()
		w.edits, w.standIns = append(w.edits, shift(inner.edits, at)...), append(w.standIns, inner.standIns...)
	}
}

// blob masks a resource that is text in base64, which a model can decode.
func (w *walker) blob() {
	value, at := w.read()
	encoded := value.Text()
	head, _ := base64.StdEncoding.DecodeString(encoded[:min(len(encoded), 512)])
	if bytes.IndexByte(head, 0) >= 0 || len(head)-len(bytes.ToValidUTF8(head, nil)) >= utf8.UTFMax {
		return
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="+space))
	text := string(decoded)
	if err != nil || !utf8.ValidString(text) || !w.suspect(text) {
		return
	}
	if edits := w.inText(text, 0); len(edits) > 0 {
		w.edits = append(w.edits, edit{at + 1, at + len(value) - 1, base64.StdEncoding.EncodeToString([]byte(apply(text, edits)))})
	}
}

package config

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/net/http/httpguts"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A lateHeader is a header whose value depends on the caller.
type lateHeader struct {
	name string
	*late
}

// headers reads a server's headers, and sets those apart that use caller.
func (l *loader) headers(d *decoder, s *Server) {
	if n := d.attribute("headers"); n != nil {
		if n.late != nil {
			l.fail(n.valueAt, "Not known before a call", `Only a header's value can use caller. Write each name out: { X-Tenant = caller.claims.tenant }.`)
			n.late = nil
		}
		for _, header := range n.children {
			if header.late != nil && len(header.late.args) > 0 {
				l.fail(header.valueAt, "Not known before a call", "A header can use caller, but not args: it is also sent when no tool is called.")
			} else if header.late != nil {
				s.lateHeaders = append(s.lateHeaders, lateHeader{header.name, header.late})
			}
			header.late = nil // what is left is read like any other value that is not known yet
		}
	}
	s.Headers = d.headers()
	for _, header := range s.lateHeaders {
		if s.CallerHeaders == nil {
			s.CallerHeaders = map[string][sha256.Size]byte{}
		}
		delete(s.Headers, header.name)
		s.CallerHeaders[header.name] = l.fingerprint(header.late)
	}
}

// fingerprint covers all that a late value is made from, but for the caller.
func (l *loader) fingerprint(value *late) [sha256.Size]byte {
	at := value.expr.Range()
	text := fmt.Appendf(nil, "%q", at.SliceBytes(l.config.sources[at.Filename]))
	for _, root := range []string{"var", "local", "env"} {
		text = append(text, value.context.Variables[root].GoString()...)
	}
	for _, call := range callsIn(value.expr) {
		if call.Name == "file" {
			content, _ := call.Value(value.context) // unknown if it cannot be read
			text = append(text, content.GoString()...)
		}
	}
	return sha256.Sum256(text)
}

// HeadersFor returns the values of the server's CallerHeaders as a JSON object,
// which is absent if it has none. An error names its cause, and never a value.
func (s *Server) HeadersFor(caller Caller) (rawjson.Value, error) {
	if len(s.lateHeaders) == 0 {
		return "", nil
	}
	var headers rawjson.Object
	for _, header := range s.lateHeaders {
		value, err := typedLate{header.late, valueType{Type: cty.String}}.resolve(call{caller: caller})
		// HTTP drops the space around a value, which would make "acme " pass for "acme".
		if text := value.Text(); err == nil && (text == "" || text != strings.TrimSpace(text) || !httpguts.ValidHeaderFieldValue(text)) {
			err = errors.New("its value is empty, has a control character, or has space around it")
		}
		if err != nil {
			return "", fmt.Errorf("its header %s cannot be set: %w", header.name, err)
		}
		headers.Add(header.name, value)
	}
	return headers.Value(), nil
}

package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A format is a family of media types. The lowest that an operation offers is used.
type format int

const (
	formatJSON format = iota
	formatForm
	formatMultipart
	formatText
	formatBinary
)

func formatOf(mediaType string) format {
	switch name, _, _ := mime.ParseMediaType(mediaType); {
	case strings.HasSuffix(name, "/json"), strings.HasSuffix(name, "+json"):
		return formatJSON
	case name == "application/x-www-form-urlencoded":
		return formatForm
	case name == "multipart/form-data":
		return formatMultipart
	case strings.HasPrefix(name, "text/"), strings.HasSuffix(name, "xml"), strings.HasSuffix(name, "yaml"), strings.HasSuffix(name, "ndjson"):
		return formatText
	}
	return formatBinary
}

// addBody adds an argument for each property of the body, or else one for all of it.
func (op *operation) addBody(doc *document, declared rawjson.Value) error {
	declared, err := doc.resolve(declared)
	if err != nil || op.method == http.MethodGet || op.method == http.MethodHead {
		return err
	}
	var media rawjson.Value
	for mediaType, m := range declared.Get("content").Members() {
		if mediaType = concrete(mediaType, m); op.mediaType == "" || formatOf(mediaType) < formatOf(op.mediaType) {
			op.mediaType, media = mediaType, m
		}
	}
	if op.mediaType == "" {
		return nil
	}
	op.bodyRequired = declared.Get("required").Bool()
	whole := &parameter{
		name: "body", in: inRequest, required: op.bodyRequired,
		schema: media.Get("schema"), description: declared.Get("description").Text(),
	}
	s, err := doc.shapeOf(whole.schema)
	switch f := formatOf(op.mediaType); {
	case err != nil:
		return err
	case f >= formatText:
		whole.schema = rawjson.Value(`{"type":"string"}`).With("contentMediaType", rawjson.String(op.mediaType))
	case f != formatJSON && s.names == nil:
		return errors.New("its form declares no fields; list them in properties")
	case f != formatJSON, s.names != nil && !s.open && s.allows("object"):
		return op.addProperties(doc, s, media.Get("encoding"))
	}
	op.parameters = append(op.parameters, whole)
	return nil
}

// concrete picks a media type for a range such as */*.
func concrete(mediaType string, media rawjson.Value) string {
	switch {
	case !strings.Contains(mediaType, "*"):
		return mediaType
	case strings.HasPrefix(mediaType, "text/"):
		return "text/plain"
	case formatOf(mediaType) == formatJSON, mediaType == "*/*" && media.Get("schema").Exists() && !isBinary(media.Get("schema")):
		return "application/json"
	}
	return "application/octet-stream"
}

func (op *operation) addProperties(doc *document, s shape, encodings rawjson.Value) error {
	for _, name := range s.names {
		schemas := s.schemas[name]
		if slices.ContainsFunc(schemas, doc.readOnly) {
			continue
		}
		p := &parameter{name: name, in: inBody, schema: schemas[0]}
		p.required = op.bodyRequired && slices.Contains(s.required, name)
		if len(schemas) > 1 {
			p.schema = rawjson.EmptyObject.With("allOf", rawjson.Array(schemas...))
		}
		encoding := encodings.Get(name)
		p.setStyle(encoding)
		if !knownStyle(inQuery, p.style) {
			return fmt.Errorf("the field %q has the style %q, which OpenAPI does not define for forms", name, p.style)
		}
		if !cmp.Or(encoding.Get("style"), encoding.Get("explode")).Exists() {
			p.style = styleField
			p.mediaType, _, _ = strings.Cut(encoding.Get("contentType").Text(), ",")
		}
		op.parameters = append(op.parameters, p)
	}
	return nil
}

// takesBase64 reports whether an argument holds bytes.
func (op *operation) takesBase64(p *parameter) bool {
	f := formatOf(op.mediaType)
	return p.in == inRequest && f == formatBinary || p.in == inBody && f == formatMultipart && p.shape.binary
}

package openapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"mime"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A payload collects the body of one request.
type payload struct {
	op      *operation
	used    bool
	content bytes.Buffer
	object  rawjson.Object
	fields  []string
	parts   *multipart.Writer
}

func newPayload(op *operation) *payload {
	b := &payload{op: op}
	if formatOf(op.mediaType) == formatMultipart {
		b.parts = multipart.NewWriter(&b.content)
	}
	return b
}

func (b *payload) add(p *parameter, value rawjson.Value, keys keyring) error {
	b.used = true
	switch f := formatOf(b.op.mediaType); {
	case f == formatJSON && p.in == inBody:
		b.object.Add(p.name, value)
	case f == formatJSON:
		b.content.WriteString(string(value))
		return keys.checkBody(p, value)
	case f == formatForm:
		pairs, err := p.pairs(value, keys)
		b.fields = append(b.fields, pairs...)
		return err
	case f == formatMultipart:
		return b.addParts(p, value)
	case !value.IsString():
		return errors.New("must be a string")
	default:
		content, err := b.bytes(p, value)
		b.content.Write(content)
		return err
	}
	return nil
}

func (b *payload) bytes(p *parameter, value rawjson.Value) ([]byte, error) {
	if !b.op.takesBase64(p) {
		return []byte(textOrJSON(value)), nil
	}
	content, err := base64.StdEncoding.DecodeString(value.Text())
	if err != nil || !value.IsString() {
		return nil, errors.New("must be a string in base64")
	}
	return content, nil
}

func (b *payload) addParts(p *parameter, value rawjson.Value) error {
	values := []rawjson.Value{value}
	if value.IsArray() && formatOf(p.mediaType) != formatJSON {
		values = slices.Collect(value.Elements())
	}
	for _, v := range values {
		content, err := b.bytes(p, v)
		if err != nil {
			return err
		}
		disposition, mediaType := map[string]string{"name": p.name}, concrete(p.mediaType, "")
		if p.shape.binary {
			disposition["filename"], mediaType = p.name, cmp.Or(mediaType, "application/octet-stream")
		} else if v.IsObject() || v.IsArray() {
			mediaType = cmp.Or(mediaType, "application/json")
		}
		header := textproto.MIMEHeader{"Content-Disposition": {mime.FormatMediaType("form-data", disposition)}}
		if name, options, err := mime.ParseMediaType(mediaType); err == nil {
			header.Set("Content-Type", mime.FormatMediaType(name, options))
		}
		part, _ := b.parts.CreatePart(header) // writing to memory cannot fail
		_, _ = part.Write(content)
	}
	return nil
}

// finish returns the body and its media type, which is "" if there is no body.
func (b *payload) finish() (content []byte, mediaType string) {
	switch f := formatOf(b.op.mediaType); {
	case !b.used && !b.op.bodyRequired:
		return nil, ""
	case f == formatMultipart:
		_ = b.parts.Close()
		return b.content.Bytes(), b.parts.FormDataContentType()
	case f == formatForm:
		return []byte(strings.Join(b.fields, "&")), b.op.mediaType
	case f == formatJSON && b.content.Len() == 0:
		return b.object.Value().Bytes(), b.op.mediaType
	}
	return b.content.Bytes(), b.op.mediaType
}

package openapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A draft is a request while its arguments are added.
type draft struct {
	op       *operation
	segments map[string]string
	query    []string
	header   http.Header
	body     *payload
	keys     keyring
}

// request builds the request for a call. Its errors are for the caller to read.
func (op *operation) request(ctx context.Context, header http.Header, arguments rawjson.Value) (*http.Request, error) {
	if arguments.Exists() && arguments != rawjson.Null && !arguments.IsObject() {
		return nil, errors.New("the arguments must be an object")
	}
	values := map[string]rawjson.Value{}
	for name, value := range arguments.Members() {
		if !slices.ContainsFunc(op.parameters, func(p *parameter) bool { return p.argument == name }) {
			return nil, fmt.Errorf("this tool has no argument %.100q; use only those in its schema", name)
		}
		values[name] = value
	}
	d := draft{op: op, segments: map[string]string{}, header: header.Clone(), body: newPayload(op), keys: newKeyring(op)}
	if op.base.RawQuery != "" {
		d.query = []string{op.base.RawQuery}
	}
	for _, p := range op.parameters {
		if err := d.add(p, values[p.argument]); err != nil {
			return nil, fmt.Errorf("the argument %q %w", p.argument, err)
		}
	}
	return d.finish(ctx)
}

func (d *draft) add(p *parameter, value rawjson.Value) (err error) {
	body := p.in == inBody || p.in == inRequest
	// Only JSON can say null.
	if !value.Exists() || value == rawjson.Null && (!body || formatOf(d.op.mediaType) != formatJSON) {
		if p.required {
			return errors.New("is required")
		}
		return nil
	}
	if value.IsObject() && !p.shape.allows("object") || value.IsArray() && !p.shape.allows("array") {
		return fmt.Errorf("must be of type %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(p.shape.types))), " or "))
	}
	switch p.in {
	case inPath:
		if err := d.op.path.check(p, value); err != nil {
			return err
		}
		d.segments[p.name], err = p.expand(value)
	case inQuery:
		var pairs []string
		pairs, err = p.pairs(value, d.keys)
		d.query = append(d.query, pairs...)
	case inHeader:
		var text string
		if text, err = p.expand(value); !httpguts.ValidHeaderFieldValue(text) {
			return errors.New("is a header, and must hold no line break or control character")
		}
		d.header.Set(p.name, text)
	default:
		err = d.body.add(p, value, d.keys)
	}
	return err
}

func (d *draft) finish(ctx context.Context) (*http.Request, error) {
	base := *d.op.base
	base.RawQuery, base.ForceQuery, base.Fragment = "", false, ""
	address := strings.TrimRight(base.String(), "/") + d.op.path.fill(d.segments)
	if d.query != nil {
		address += "?" + strings.Join(d.query, "&")
	}
	content, mediaType := d.body.finish()
	request, err := http.NewRequestWithContext(ctx, d.op.method, address, bytes.NewReader(content))
	if err != nil {
		return nil, errors.New("the arguments make no valid URL") // err would quote it
	}
	// A multipart body needs its own boundary, whatever the block says.
	if mediaType != "" && (d.header.Get("Content-Type") == "" || d.body.parts != nil) {
		d.header.Set("Content-Type", mediaType)
	}
	if host := d.header.Get("Host"); host != "" {
		request.Host = host
	}
	request.Header = d.header
	return request, nil
}

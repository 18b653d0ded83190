package openapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// readResult turns a response into a tools/call result.
func readResult(response *http.Response) (rawjson.Value, error) {
	// The server's own words for the status are left out, as its headers are.
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
	switch {
	case response.StatusCode == http.StatusNotModified:
		return sdk.TextResult(status), nil
	case response.StatusCode/100 == 3:
		return sdk.ErrorResult(status + ". The redirect was not followed: it leaves the API's origin, changes the method or never ends."), nil
	}
	var body []byte
	tooLarge := response.ContentLength > maxResponse && response.Request.Method != http.MethodHead
	if !tooLarge {
		var err error
		if body, err = io.ReadAll(io.LimitReader(response.Body, maxResponse+1)); err != nil {
			return "", err
		}
	}
	mediaType, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	// Some servers give a charset to every type, images included.
	if charset := parameters["charset"]; charset != "" && formatOf(mediaType) != formatBinary && len(body) <= maxResponse {
		body = toUTF8(body, charset)
	}
	switch {
	case tooLarge || len(body) > maxResponse:
		return sdk.ErrorResult(fmt.Sprintf("%s. The call ran, but its response is larger than the limit of %d MiB. Ask for less.", status, maxResponse>>20)), nil
	case response.StatusCode/100 != 2:
		if seconds, err := strconv.Atoi(response.Header.Get("Retry-After")); err == nil {
			status += fmt.Sprintf(" (retry after %d seconds)", seconds)
		}
		return sdk.ErrorResult(strings.TrimSpace(status + "\n" + strings.ToValidUTF8(string(body), "\uFFFD"))), nil
	case len(body) == 0:
		return sdk.TextResult(status), nil
	}
	return success(mediaType, body), nil
}

// toUTF8 decodes text as a browser does, and leaves what it cannot decode as it is.
func toUTF8(body []byte, charset string) []byte {
	from, err := htmlindex.Get(charset)
	if err != nil || from == unicode.UTF8 || from == encoding.Replacement {
		return body
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(from.NewDecoder()), body)
	if err != nil {
		return body
	}
	return text
}

func success(mediaType string, body []byte) rawjson.Value {
	kind, _, _ := strings.Cut(mediaType, "/")
	media := (kind == "image" || kind == "audio") && formatOf(mediaType) == formatBinary
	if !media && utf8.Valid(body) {
		out := sdk.TextResult(string(body))
		if value := rawjson.Own(body); formatOf(mediaType) == formatJSON && value.IsObject() && rawjson.Check(value) == nil {
			return out.With("structuredContent", value.Compact())
		}
		return out
	}
	var block rawjson.Object
	data := rawjson.String(base64.StdEncoding.EncodeToString(body))
	block.Add("mimeType", rawjson.String(cmp.Or(mediaType, "application/octet-stream")))
	if media {
		return result(block.Add("type", rawjson.String(kind)).Add("data", data).Value())
	}
	block.Add("uri", `"openapi:response"`).Add("blob", data)
	return result(rawjson.Value(`{"type":"resource"}`).With("resource", block.Value()))
}

func result(block rawjson.Value) rawjson.Value {
	return rawjson.EmptyObject.With("content", rawjson.Array(block))
}

// transportError says what kind of failure err is. Its own text is never used,
// since net/http quotes the URL and what the server sent.
func transportError(ctx context.Context, err error) error {
	var (
		lookup      *net.DNSError
		network     *net.OpError
		certificate *tls.CertificateVerificationError
	)
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("the API did not answer, and the call may have run: %w", ctx.Err())
	case errors.As(err, &lookup):
		return errors.New("the API's host name was not found; check base_url")
	case errors.As(err, &certificate):
		return errors.New("the API's TLS certificate is not trusted, has expired or is for another host")
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the API speaks http, not https; check base_url")
	case errors.As(err, &network) && (network.Op == "dial" || network.Op == "proxyconnect"):
		return errors.New("no connection to the API could be made; check base_url, and that the API is up")
	}
	return errors.New("the connection to the API failed, and the call may have run")
}

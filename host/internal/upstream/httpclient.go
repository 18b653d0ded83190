package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/belay-mcp/belay/host/internal/keepalive"
	"github.com/belay-mcp/belay/host/internal/wire"
)

var (
	// errUnreachable and errExpired both mean that the server did not take the request.
	errUnreachable = errors.New("cannot reach it")
	errExpired     = errors.New("it no longer knows the connection")
)

// A statusError is an HTTP status that came with no JSON-RPC response.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("HTTP %d %s", int(e), http.StatusText(int(e)))
}

// ErrBadRequest matches the error for a bare HTTP 400.
var ErrBadRequest error = statusError(http.StatusBadRequest)

// NewHTTPClient returns a client that keeps connections for many calls at once,
// and takes no credentials to another origin.
func NewHTTPClient() *http.Client {
	return &http.Client{
		Transport: &keepalive.Transport{Next: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: 1024,
			IdleConnTimeout:     90 * time.Second,
			ReadBufferSize:      16 << 10,
		}},
		CheckRedirect: redirect,
	}
}

func redirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 5 || next.Method != first.Method || (first.URL.Scheme == "https" && next.URL.Scheme != "https") {
		return http.ErrUseLastResponse
	}
	if !sameOrigin(first.URL, next.URL) {
		for name := range next.Header {
			if name != "Accept" && name != "Content-Type" && (len(name) < 4 || name[:4] != "Mcp-") {
				delete(next.Header, name)
			}
		}
	}
	return nil
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && a.Host == b.Host }

// header returns the headers of the server's block, for the link's caller.
func (l *link) header() http.Header {
	header := http.Header{"User-Agent": {"belay/" + wire.Version}}
	for name, value := range l.server.spec.Headers {
		header.Set(name, value)
	}
	for name, value := range l.key.headers.Members() {
		header.Set(name, value.Text())
	}
	header["Accept"] = []string{"text/event-stream"}
	return header
}

// newRequest returns a request with the connection's headers.
func (c *conn) newRequest(ctx context.Context, method string, u *url.URL, body []byte) *http.Request {
	header := maps.Clone(c.header)
	r := &http.Request{Method: method, URL: u, Header: header}
	if body != nil {
		header["Accept"], header["Content-Type"] = acceptBoth, typeJSON
		r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return r.WithContext(ctx)
}

var (
	acceptBoth = []string{"application/json, text/event-stream"}
	typeJSON   = []string{"application/json"}
)

// do sends a request. Its errors leave the URL out, which may hold a secret. A
// server that cannot be dialled has ended the connection.
func (c *conn) do(r *http.Request) (response *http.Response, err error) {
	if s := c.link.server; s.OAuth != nil {
		response, err = s.OAuth.Do(s.http, r, c.link.key.caller)
	} else {
		response, err = send(s.http, r)
	}
	if err == nil {
		return response, nil
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && r.Context().Err() == nil {
		err = fmt.Errorf("%w: %w", errUnreachable, op.Err)
		c.fail(err)
	}
	return nil, err
}

// send is client.Do, which copies every header in case of a redirect. Here it is
// called only when one has come.
func send(client *http.Client, r *http.Request) (*http.Response, error) {
	response, err := client.Transport.RoundTrip(r)
	if err != nil || response.StatusCode/100 != 3 {
		return response, err
	}
	return (&http.Client{Transport: &answered{response, client.Transport}, CheckRedirect: client.CheckRedirect}).Do(r)
}

// answered is a transport whose first response has already come.
type answered struct {
	first *http.Response
	next  http.RoundTripper
}

func (a *answered) RoundTrip(r *http.Request) (*http.Response, error) {
	if first := a.first; first != nil {
		a.first = nil
		return first, nil
	}
	return a.next.RoundTrip(r)
}

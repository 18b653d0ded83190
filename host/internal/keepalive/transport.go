package keepalive

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/belay-mcp/belay/sdk/socket"
)

// smallBody fits in a socket's buffer, so writing it cannot wait for a server that
// has answered without reading.
const smallBody = 32 << 10

// Transport is an [http.RoundTripper] with the dialer and the limits on idle
// connections of its Next, to which it leaves TLS, proxies and large bodies.
type Transport struct {
	Next *http.Transport

	mu sync.Mutex
	// idle holds each host's connections, the longest unused first.
	idle  map[string][]*outbound
	sweep *time.Timer
}

// RoundTrip never sends a request twice. Its response can be given to [Finish].
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Context().Err() != nil {
		return t.Next.RoundTrip(request) // which refuses it
	}
	if !t.takes(request) {
		ctx, abort := context.WithCancel(context.WithoutCancel(request.Context()))
		b := newBody(request.Context(), abort, abort)
		response, err := t.Next.RoundTrip(request.WithContext(ctx))
		if err == nil {
			// HTTP/2 gives back the room of unread bytes only when their body is closed.
			content := response.Body
			b.abort = func() { abort(); content.Close() }
			b.free = b.abort
		}
		return b.adopt(response, err)
	}
	if request.Body != nil {
		defer request.Body.Close()
	}
	room := rooms.Get().(*[]byte)
	defer rooms.Put(room)
	text, err := encode((*room)[:0], request)
	if *room = text; err != nil {
		return nil, err
	}
	for c := t.take(request.URL.Host); c != nil; c = t.take(request.URL.Host) {
		if response, err := c.roundTrip(request, text); !errors.Is(err, errClosed) {
			return response, err
		}
	}
	c, err := t.dial(request)
	if err != nil {
		return nil, err
	}
	return c.roundTrip(request, text)
}

// rooms holds space for the text of requests.
var rooms = sync.Pool{New: func() any { return new([]byte) }}

func (t *Transport) takes(r *http.Request) bool {
	if !socket.CanAsk || r.URL.Scheme != "http" || r.ContentLength > smallBody || (r.ContentLength <= 0 && r.Body != nil) {
		return false
	}
	// Next knows how to write an international name, or an address with a zone.
	if host := cmp.Or(r.Host, r.URL.Host); !httpguts.ValidHostHeader(host) || strings.Contains(host, "%") {
		return false
	}
	if t.Next.Proxy == nil {
		return true
	}
	proxy, err := t.Next.Proxy(r)
	return proxy == nil && err == nil
}

var errUnwritable = errors.New("its URL or one of its headers holds a character that HTTP does not allow there")

// encode appends the text of a request.
func encode(b []byte, r *http.Request) ([]byte, error) {
	target := r.URL.RequestURI()
	b = append(append(append(append(b, cmp.Or(r.Method, http.MethodGet)...), ' '), target...), " HTTP/1.1\r\n"...)
	b, valid := appendHeader(appendField(b, "Host", cmp.Or(r.Host, r.URL.Host)), r.Header)
	if !valid || strings.ContainsFunc(target, func(c rune) bool { return c <= ' ' || c == 0x7f }) {
		return nil, errUnwritable
	}
	if r.Header["User-Agent"] == nil {
		b = appendField(b, "User-Agent", "Go-http-client/1.1")
	}
	if r.Body != nil || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		b = appendLength(b, r.ContentLength)
	}
	if b = append(b, "\r\n"...); r.Body == nil {
		return b, nil
	}
	start, size := len(b), int(r.ContentLength)
	b = slices.Grow(b, size)[:start+size]
	_, err := io.ReadFull(r.Body, b[start:])
	return b, err
}

// maxHints bounds the responses of status 1xx to one request.
const maxHints = 1000

var (
	errClosed = errors.New("it closed the connection before the request was sent")
	errHints  = errors.New("it sends interim responses without end")
)

func (c *outbound) roundTrip(request *http.Request, text []byte) (*http.Response, error) {
	b := newBody(request.Context(), c.abort, c.free)
	sent, err := socket.Ask(c.Conn, text)
	if !sent {
		return b.adopt(nil, errClosed)
	}
	var response *http.Response
	for hints := 0; err == nil && (response == nil || response.StatusCode < http.StatusOK); hints++ {
		if response, err = c.read(request); hints == maxHints {
			err = errHints
		}
	}
	if err == nil && response.Close {
		b.free = c.abort
	}
	return b.adopt(response, err)
}

// read reads a response up to its body.
func (c *outbound) read(request *http.Request) (*http.Response, error) {
	lines, err := readHead(c.r)
	if err != nil {
		return nil, err
	}
	start, lines := cutLine(lines)
	r := &http.Response{Request: request, ProtoMajor: 1, Body: http.NoBody}
	r.Proto, r.Status, _ = strings.Cut(start, " ")
	if r.ProtoMinor, err = minorVersion(r.Proto); err != nil {
		return nil, err
	}
	code, _, _ := strings.Cut(r.Status, " ")
	if r.StatusCode, _ = strconv.Atoi(code); len(code) != 3 || r.StatusCode < http.StatusContinue {
		return nil, errStart
	}
	if r.Header, err = parseHeader(lines, true); err != nil {
		return nil, err
	}
	r.Close = closes(r.ProtoMinor, r.Header)
	if request.Method == http.MethodHead || r.StatusCode < http.StatusOK || r.StatusCode == http.StatusNoContent || r.StatusCode == http.StatusNotModified {
		return r, nil
	}
	if r.Header["Transfer-Encoding"] != nil && r.Header["Content-Length"] != nil {
		r.Close = true // the chunks count, as RFC 9112 has it
		delete(r.Header, "Content-Length")
	}
	c.content, err = frame(c.r, r.ProtoMinor, r.Header, -1)
	if r.ContentLength = c.content.left; r.ContentLength != 0 {
		r.Body, r.Close = &c.content, r.Close || (r.ContentLength < 0 && c.content.chunks == nil)
	}
	return r, err
}

package keepalive

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var (
	errHost   = &fault{http.StatusBadRequest, "the request needs one valid Host"}
	errExpect = &fault{http.StatusExpectationFailed, "Expect can only be 100-continue"}
)

// A requestReader reads the requests of one connection.
type requestReader struct {
	r *bufio.Reader
	// The last target is kept, since a client mostly has only one. Its requests
	// share the URL, which must not be changed.
	target string
	url    *url.URL
}

// read fills in a request, but for its body.
func (rr *requestReader) read(r *http.Request) (content, error) {
	lines, err := readHead(rr.r)
	if err != nil {
		return content{}, err
	}
	start, lines := cutLine(lines)
	r.Method, start, _ = strings.Cut(start, " ")
	r.RequestURI, r.Proto, _ = strings.Cut(start, " ")
	minor, err := minorVersion(r.Proto)
	if err != nil {
		return content{}, err
	}
	if r.RequestURI != rr.target {
		rr.target = strings.Clone(r.RequestURI)
		rr.url, _ = url.ParseRequestURI(rr.target)
	}
	if rr.url == nil || !httpguts.ValidHeaderFieldName(r.Method) {
		return content{}, errStart
	}
	if r.Header, err = parseHeader(lines, false); err != nil {
		return content{}, err
	}
	hosts, expect := r.Header["Host"], r.Header["Expect"]
	host := cmp.Or(hosts...)
	if len(hosts) > 1 || (hosts == nil && minor > 0) || !httpguts.ValidHostHeader(host) {
		return content{}, errHost
	}
	if cmp.Or(expect...) != "" && !httpguts.HeaderValuesContainsToken(expect, "100-continue") {
		return content{}, errExpect
	}
	body, err := frame(rr.r, minor, r.Header, 0)
	r.URL, r.Host, r.ProtoMajor, r.ProtoMinor = rr.url, cmp.Or(rr.url.Host, host), 1, minor
	r.ContentLength, r.Close = body.left, closes(minor, r.Header)
	return body, err
}

// A requestBody tells its connection when it has been read.
type requestBody struct {
	conn    *inbound
	content content
	// held says that the client waits to be asked for it.
	held bool
	err  error
}

func (b *requestBody) Read(p []byte) (n int, _ error) {
	if b.err != nil {
		return 0, b.err
	}
	if b.held && !b.conn.response.begun {
		b.held = false
		_, _ = io.WriteString(&b.conn.socket, "HTTP/1.1 100 Continue\r\n\r\n") // the read fails too
	}
	if n, b.err = b.content.Read(p); b.ended() {
		b.conn.startWatch()
	}
	return n, b.err
}

func (b *requestBody) ended() bool { return errors.Is(b.err, io.EOF) }

func (*requestBody) Close() error { return nil }

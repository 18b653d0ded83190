package keepalive

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
)

// The states of an inbound connection. A fresh one has yet to bring a request.
const (
	fresh int32 = iota
	busy
	idle
	shut
)

// linger is how long a client may go on sending after its last response. To close
// sooner would reset the connection, and the response might be lost.
const linger = 2 * time.Second

// An inbound is a client's connection.
type inbound struct {
	server *Server
	socket timed
	remote string
	ctx    context.Context
	cancel context.CancelFunc
	state  atomic.Int32

	// budget bounds what r reads, which matters for the header.
	budget io.LimitedReader
	r      *bufio.Reader
	w      *bufio.Writer

	watch    watch
	body     requestBody
	response response
}

func newInbound(s *Server, socket net.Conn) *inbound {
	c := &inbound{server: s, socket: timed{Conn: socket}, remote: socket.RemoteAddr().String()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.budget.R, c.response.header = &c.socket, http.Header{}
	c.r, c.w = bufio.NewReader(&c.budget), bufio.NewWriter(&c.socket)
	return c
}

func (c *inbound) close() {
	c.cancel()
	c.socket.Close()
}

func (c *inbound) serve() {
	defer c.close()
	defer func() {
		if cause := recover(); cause != nil {
			c.server.Like.ErrorLog.Printf("panic while serving %s: %v\n%s", c.remote, cause, debug.Stack())
		}
	}()
	like := c.server.Like
	for state, patience := fresh, like.ReadHeaderTimeout; c.await(state, patience); state, patience = idle, like.IdleTimeout {
		r, status := c.read()
		c.response = response{conn: c, request: r, header: c.response.header}
		switch clear(c.response.header); status {
		case 0:
			return
		case http.StatusOK:
			like.Handler.ServeHTTP(&c.response, r)
			c.endWatch()
		default:
			http.Error(&c.response, http.StatusText(status), status)
		}
		if c.response.finish() != nil {
			return
		}
		if c.response.last {
			c.hangUp()
			return
		}
		if !c.state.CompareAndSwap(busy, idle) || c.server.closing.Load() {
			return
		}
	}
}

// await reports whether a request has begun before the server closed the connection.
func (c *inbound) await(state int32, patience time.Duration) bool {
	c.socket.reading.due, c.budget.N = time.Now().Add(patience), maxHeader
	for {
		first, err := c.r.Peek(1)
		if err != nil {
			return false
		}
		// Some clients end a body with a line break that they have not counted.
		if first[0] != '\r' && first[0] != '\n' {
			return c.state.CompareAndSwap(state, busy)
		}
		_, _ = c.r.Discard(1)
	}
}

// read reads a request's header. The status is 200 if it is to be served, and 0 if
// there is nobody to tell that it is not.
func (c *inbound) read() (_ *http.Request, status int) {
	began := time.Now()
	c.body, c.socket.reading.due, c.socket.writing.due = requestBody{conn: c}, began.Add(c.server.Like.ReadHeaderTimeout), time.Time{}
	r, err := http.ReadRequest(c.r)
	if err != nil {
		r = new(http.Request)
	}
	expect := r.Header["Expect"]
	switch _, broken := errors.AsType[*net.OpError](err); {
	case err != nil && c.budget.N <= 0:
		return r, http.StatusRequestHeaderFieldsTooLarge
	case broken, errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, os.ErrDeadlineExceeded):
		return r, 0
	case err != nil || !wellFormed(r):
		return r, http.StatusBadRequest
	case r.ProtoMajor != 1:
		return r, http.StatusHTTPVersionNotSupported
	case expect != nil && !httpguts.HeaderValuesContainsToken(expect, "100-continue"):
		return r, http.StatusExpectationFailed
	}
	c.socket.reading.due, c.budget.N = began.Add(c.server.Like.ReadTimeout), math.MaxInt64
	if c.body.content, c.body.held = r.Body, expect != nil && r.ProtoMinor > 0; r.Body == http.NoBody {
		c.body.end()
	} else {
		r.Body = &c.body
	}
	r.RemoteAddr = c.remote
	*r = *r.WithContext(c.ctx)
	return r, http.StatusOK
}

// wellFormed checks what [http.ReadRequest] leaves to a server. A proxy might read
// "Content-Length : 9" as a length, and so see other requests than Belay does.
func wellFormed(r *http.Request) bool {
	for name := range r.Header {
		if strings.Contains(name, " ") {
			return false
		}
	}
	return httpguts.ValidHostHeader(r.Host) && (r.Host != "" || !r.ProtoAtLeast(1, 1) || r.ProtoMajor > 1)
}

// hangUp ends the connection after its last response.
func (c *inbound) hangUp() {
	if half, ok := c.socket.Conn.(interface{ CloseWrite() error }); ok && !c.body.ended && half.CloseWrite() == nil {
		c.socket.reading.due = time.Now().Add(linger)
		_, _ = io.Copy(io.Discard, &c.socket)
	}
}

// A requestBody tells its connection when it has been read.
type requestBody struct {
	conn    *inbound
	content io.Reader
	// held says that the client waits to be asked for it.
	held, ended bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	if b.held && !b.conn.response.begun {
		b.held = false
		_, _ = io.WriteString(&b.conn.socket, "HTTP/1.1 100 Continue\r\n\r\n") // the read fails too
	}
	n, err := b.content.Read(p)
	if err == io.EOF {
		b.end()
	}
	return n, err
}

func (b *requestBody) end() {
	b.ended = true
	b.conn.startWatch()
}

func (*requestBody) Close() error { return nil }

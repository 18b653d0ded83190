package keepalive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"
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

	requestReader
	w *bufio.Writer

	watch    watch
	body     requestBody
	response response
}

func newInbound(s *Server, socket net.Conn) *inbound {
	c := &inbound{server: s, socket: timed{Conn: socket}, remote: socket.RemoteAddr().String()}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.r, c.w, c.response.header = bufio.NewReader(&c.socket), bufio.NewWriter(c), http.Header{}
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
		r, err := c.next()
		if f, refused := errors.AsType[*fault](err); refused {
			http.Error(&c.response, f.text, f.status)
		} else if err != nil {
			return
		} else {
			like.Handler.ServeHTTP(&c.response, r)
			c.endWatch()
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
	c.socket.reading.due = time.Now().Add(patience)
	return c.peek() == nil && c.state.CompareAndSwap(state, busy)
}

// peek waits for the first byte of a request.
func (c *inbound) peek() error {
	for {
		// Some clients end a body with a line break that they have not counted.
		if first, err := c.r.Peek(1); err != nil || (first[0] != '\r' && first[0] != '\n') {
			return err
		}
		_, _ = c.r.Discard(1)
	}
}

// Write cancels the request of a client that cannot be written to.
func (c *inbound) Write(p []byte) (int, error) {
	n, err := c.socket.Write(p)
	if err != nil {
		c.cancel()
	}
	return n, err
}

// next reads a request up to its body, and makes ready for the response.
func (c *inbound) next() (*http.Request, error) {
	began, r := time.Now(), (&http.Request{RemoteAddr: c.remote, Body: &c.body}).WithContext(c.ctx)
	clear(c.response.header)
	c.body, c.response = requestBody{conn: c}, response{conn: c, request: r, header: c.response.header}
	c.socket.reading.due, c.socket.writing.due = began.Add(c.server.Like.ReadHeaderTimeout), time.Time{}
	content, err := c.read(r)
	if err != nil {
		return nil, err
	}
	c.socket.reading.due = began.Add(c.server.Like.ReadTimeout)
	if c.body.content, c.body.held = content, cmp.Or(r.Header["Expect"]...) != "" && r.ProtoMinor > 0; r.ContentLength == 0 {
		c.body.err, r.Body = io.EOF, http.NoBody
		c.startWatch()
	}
	return r, nil
}

// hangUp ends the connection after its last response.
func (c *inbound) hangUp() {
	if half, ok := c.socket.Conn.(interface{ CloseWrite() error }); ok && !c.body.ended() && half.CloseWrite() == nil {
		c.socket.reading.due = time.Now().Add(linger)
		_, _ = io.Copy(io.Discard, &c.socket)
	}
}

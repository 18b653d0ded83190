// Package keepalive sends small plain-HTTP requests on the caller's goroutine.
//
// net/http's Transport hands each request to a writing goroutine and takes the
// response from a reading one. To a server on the same machine or network, those
// wake-ups cost more than the round trip. The messages are still written and
// parsed by net/http, and whatever needs TLS, a proxy or a large body is left to
// its Transport.
package keepalive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/belay-mcp/belay/sdk/socket"
)

const (
	// smallBody fits in a socket's buffer, so writing it cannot wait for a server
	// that has answered without reading.
	smallBody = 32 << 10
	maxHeader = 1 << 20
)

// Transport is an [http.RoundTripper] with the dialer and the limits on idle
// connections of its Next.
type Transport struct {
	Next *http.Transport

	mu sync.Mutex
	// idle holds each host's connections, the longest unused first.
	idle  map[string][]*conn
	sweep *time.Timer
}

type conn struct {
	net.Conn
	host string
	// budget bounds what r reads, which matters for the header.
	budget io.LimitedReader
	r      *bufio.Reader
	w      *bufio.Writer
	since  time.Time
}

// RoundTrip never sends a request twice.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !t.takes(request) {
		return t.Next.RoundTrip(request)
	}
	ctx := request.Context()
	c, err := t.get(request)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	detach := context.AfterFunc(ctx, func() { c.Close() })
	response, err := c.roundTrip(request)
	if err != nil {
		detach()
		c.Close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	b := &body{transport: t, conn: c, content: response.Body, ctx: ctx, detach: detach, reuse: !response.Close}
	if response.Body == http.NoBody {
		b.finish(true)
	} else {
		response.Body = b
	}
	return response, nil
}

func (t *Transport) takes(r *http.Request) bool {
	if !socket.CanPeek || r.URL.Scheme != "http" || r.ContentLength > smallBody || (r.ContentLength <= 0 && r.Body != nil) {
		return false
	}
	if t.Next.Proxy == nil {
		return true
	}
	proxy, err := t.Next.Proxy(r)
	return proxy == nil && err == nil
}

func (c *conn) roundTrip(request *http.Request) (*http.Response, error) {
	if err := errors.Join(request.Write(c.w), c.w.Flush()); err != nil {
		return nil, err
	}
	for c.budget.N = maxHeader; ; {
		response, err := http.ReadResponse(c.r, request)
		if err != nil || response.StatusCode >= http.StatusOK {
			c.budget.N = math.MaxInt64
			return response, err
		}
	}
}

// get returns an idle connection that the server has not closed, or a new one.
func (t *Transport) get(r *http.Request) (*conn, error) {
	if err := context.Cause(r.Context()); err != nil {
		return nil, err
	}
	for c := t.take(r.URL.Host); c != nil; c = t.take(r.URL.Host) {
		if socket.Quiet(c.Conn) {
			return c, nil
		}
		c.Close()
	}
	plain, err := t.Next.DialContext(r.Context(), "tcp", net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	quick := socket.Quick(plain)
	c := &conn{Conn: quick, host: r.URL.Host, budget: io.LimitedReader{R: quick}, w: bufio.NewWriter(quick)}
	c.r = bufio.NewReader(&c.budget)
	return c, nil
}

func (t *Transport) take(host string) *conn {
	t.mu.Lock()
	defer t.mu.Unlock()
	idle := t.idle[host]
	if len(idle) == 0 {
		return nil
	}
	c := idle[len(idle)-1]
	t.idle[host] = slices.Delete(idle, len(idle)-1, len(idle))
	return c
}

func (t *Transport) put(c *conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle[c.host]) >= t.Next.MaxIdleConnsPerHost {
		c.Close()
		return
	}
	if t.idle == nil {
		t.idle = map[string][]*conn{}
	}
	if c.since = time.Now(); t.sweep == nil {
		t.sweep = time.AfterFunc(t.Next.IdleConnTimeout, func() { t.closeIdle(t.Next.IdleConnTimeout) })
	}
	t.idle[c.host] = append(t.idle[c.host], c)
}

// CloseIdleConnections closes the connections that are not in use.
func (t *Transport) CloseIdleConnections() {
	t.closeIdle(0)
	t.Next.CloseIdleConnections()
}

func (t *Transport) closeIdle(age time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for host, idle := range t.idle {
		for len(idle) > 0 && time.Since(idle[0].since) >= age {
			idle[0].Close()
			idle = idle[1:]
		}
		if t.idle[host] = idle; len(idle) == 0 {
			delete(t.idle, host)
		}
	}
	if len(t.idle) > 0 {
		t.sweep.Reset(age / 2)
	} else if t.sweep != nil {
		t.sweep.Stop()
		t.sweep = nil
	}
}

// A body gives its connection back once it has been read to its end.
type body struct {
	transport *Transport
	conn      *conn
	content   io.Reader
	ctx       context.Context
	detach    func() bool
	reuse     bool
	finished  sync.Once
	// err is returned again, since by then the connection may be another's.
	err error
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.err != nil {
		return 0, b.err
	}
	if n, err = b.content.Read(p); err != nil {
		b.finish(err == io.EOF)
		if b.err = err; err != io.EOF {
			b.err = cmp.Or(context.Cause(b.ctx), err)
		}
	}
	return n, b.err
}

func (b *body) Close() error {
	b.finish(false)
	return nil
}

func (b *body) finish(whole bool) {
	b.finished.Do(func() {
		if b.detach() && whole && b.reuse && b.conn.r.Buffered() == 0 {
			b.transport.put(b.conn)
		} else {
			b.conn.Close()
		}
	})
}

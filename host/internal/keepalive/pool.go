package keepalive

import (
	"bufio"
	"cmp"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/belay-mcp/belay/sdk/socket"
)

// An outbound is a connection to a server.
type outbound struct {
	net.Conn
	host string
	r    *bufio.Reader
	// content is the body of the response that is being read.
	content content
	since   time.Time
	// abort closes it, and free gives it back.
	abort, free func()
}

func (t *Transport) dial(r *http.Request) (*outbound, error) {
	plain, err := t.Next.DialContext(r.Context(), "tcp", net.JoinHostPort(r.URL.Hostname(), cmp.Or(r.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	c := &outbound{Conn: socket.Quick(plain), host: r.URL.Host}
	c.r, c.abort, c.free = bufio.NewReader(c.Conn), func() { c.Close() }, func() { t.put(c) }
	return c, nil
}

// take returns an idle connection, or nil.
func (t *Transport) take(host string) *outbound {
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

func (t *Transport) put(c *outbound) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.r.Buffered() > 0 || len(t.idle[c.host]) >= t.Next.MaxIdleConnsPerHost {
		c.Close()
		return
	}
	if t.idle == nil {
		t.idle = map[string][]*outbound{}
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

//go:build integration && unix

package replicas_test

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// A link is a TCP proxy to the database, which a test can cut or freeze.
type link struct {
	address string

	mu     sync.Mutex
	conns  []net.Conn
	isCut  bool
	thawed chan struct{}
}

func newLink(t *testing.T, target string) *link {
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	l := &link{address: listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		l.mend()
		l.cut()
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			l.join(conn, target)
		}
	}()
	return l
}

func (l *link) join(near net.Conn, target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isCut {
		near.Close()
		return
	}
	far := expect.Must(net.Dial("tcp", target))
	l.conns = append(l.conns, near, far)
	go l.pass(near, far)
	go l.pass(far, near)
}

func (l *link) pass(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		l.mu.Lock()
		thawed := l.thawed
		l.mu.Unlock()
		if thawed != nil {
			<-thawed
		}
		if _, failed := to.Write(buffer[:n]); failed != nil || err != nil {
			return
		}
	}
}

// cut closes every connection, and each new one.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns, l.isCut = nil, true
}

// freeze leaves connections open, and passes nothing.
func (l *link) freeze() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.thawed = make(chan struct{})
}

func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.thawed != nil {
		close(l.thawed)
	}
	l.isCut, l.thawed = false, nil
}

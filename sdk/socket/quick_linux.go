package socket

import (
	"cmp"
	"io"
	"net"
	"os"
	"syscall"
	"time"
)

// stream is what TCP and Unix connections have in common.
type stream interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// halfCloser hides SyscallConn, with which gRPC would read around conn.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

type conn struct {
	halfCloser
	*transfers
	spare [1]byte
}

func (c *conn) Read(p []byte) (int, error)  { return c.transfers.Read(p) }
func (c *conn) Write(p []byte) (int, error) { return c.transfers.Write(p) }

// Quick returns c with cheaper reads and writes, if it is a socket.
func Quick(c net.Conn) net.Conn {
	s, ok := c.(stream)
	if !ok {
		return c
	}
	raw, err := s.SyscallConn()
	if err != nil {
		return c
	}
	return &conn{halfCloser: s, transfers: newTransfers(s, raw)}
}

// QuickPipe is [Quick] for an end of an [os.Pipe]. No other process may have that
// end, since it could make it block.
func QuickPipe(f *os.File) io.ReadWriteCloser {
	raw, err := f.SyscallConn()
	if err != nil || f.SetDeadline(time.Time{}) != nil { // only what never blocks has deadlines
		return f
	}
	return struct {
		*transfers
		io.Closer
	}{newTransfers(f, raw), f}
}

// CanAsk says whether [Ask] can send anything.
const CanAsk = true

// Ask writes a request to an idle connection from [Quick], and waits until there is
// something to read. It sends nothing if the other end has closed the connection or
// written to it, and the connection is then of no more use.
func Ask(c net.Conn, request []byte) (sent bool, err error) {
	q, ok := c.(*conn)
	if !ok {
		return false, nil
	}
	q.in.mu.Lock()
	defer q.in.mu.Unlock()
	q.in.buffer = q.spare[:]
	// The runtime waits only after a read that has found nothing. This one is also the check.
	waited := q.raw.Read(func(fd uintptr) bool {
		if sent || q.in.try(fd) {
			return true
		}
		_, err = q.Write(request)
		sent = true
		return err != nil
	})
	return sent, cmp.Or(err, waited)
}

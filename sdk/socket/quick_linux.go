package socket

import (
	"cmp"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// small is the size of the largest transfer that the scheduler is not told of.
const small = 16 << 10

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
	raw     syscall.RawConn
	in, out transfer
	spare   [1]byte
}

// A transfer is one direction's system call, kept so that none allocates.
type transfer struct {
	mu     sync.Mutex
	try    func(fd uintptr) bool
	buffer []byte
	n      int
	errno  syscall.Errno
}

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
	q := &conn{halfCloser: s, raw: raw}
	q.in.try = func(fd uintptr) bool { return q.in.call(syscall.SYS_READ, fd) }
	q.out.try = func(fd uintptr) bool { return q.out.call(syscall.SYS_WRITE, fd) }
	return q
}

// call reports false if the socket is not ready, and the runtime then waits.
func (t *transfer) call(trap, fd uintptr) bool {
	for {
		n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&t.buffer[0])), uintptr(len(t.buffer)))
		if t.n, t.errno = int(n), errno; errno != syscall.EINTR {
			return errno != syscall.EAGAIN
		}
	}
}

func (t *transfer) run(op string, wait func(func(uintptr) bool) error, buffer []byte) (int, error) {
	t.buffer = buffer
	err := wait(t.try)
	if t.buffer = nil; err != nil {
		if failed, ok := err.(*net.OpError); ok { //nolint:errorlint // It is not wrapped.
			failed.Op = op // net/http goes by it
		}
		return 0, err
	}
	if t.errno != 0 {
		return 0, &net.OpError{Op: op, Net: "socket", Err: os.NewSyscallError(op, t.errno)}
	}
	return t.n, nil
}

func (c *conn) Read(p []byte) (int, error) {
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	// A read that filled its buffer is part of a large message.
	if len(p) == 0 || c.in.n >= small {
		n, err := c.halfCloser.Read(p)
		c.in.n = n
		return n, err
	}
	n, err := c.in.run("read", c.raw.Read, p[:min(len(p), small)])
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Write(p []byte) (int, error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	if len(p) == 0 || len(p) > small {
		return c.halfCloser.Write(p)
	}
	n, err := c.out.run("write", c.raw.Write, p)
	if err != nil || n == len(p) {
		return n, err
	}
	rest, err := c.halfCloser.Write(p[n:])
	return n + rest, err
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

package socket

import (
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// small is the size of the largest transfer that the scheduler is not told of.
const small = 16 << 10

// transfers reads and writes something that never blocks.
type transfers struct {
	usual   io.ReadWriter
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is one direction's system call, kept so that none allocates.
type transfer struct {
	mu     sync.Mutex
	try    func(fd uintptr) bool
	buffer []byte
	n      int
	errno  syscall.Errno
}

func newTransfers(usual io.ReadWriter, raw syscall.RawConn) *transfers {
	t := &transfers{usual: usual, raw: raw}
	t.in.try = func(fd uintptr) bool { return t.in.call(syscall.SYS_READ, fd) }
	t.out.try = func(fd uintptr) bool { return t.out.call(syscall.SYS_WRITE, fd) }
	return t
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

func (t *transfers) Read(p []byte) (int, error) {
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	// A read that filled its buffer is part of a large message.
	if len(p) == 0 || t.in.n >= small {
		n, err := t.usual.Read(p)
		t.in.n = n
		return n, err
	}
	n, err := t.in.run("read", t.raw.Read, p[:min(len(p), small)])
	if rouse(); n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (t *transfers) Write(p []byte) (int, error) {
	t.out.mu.Lock()
	defer t.out.mu.Unlock()
	if len(p) == 0 || len(p) > small {
		return t.usual.Write(p)
	}
	n, err := t.out.run("write", t.raw.Write, p)
	if err != nil || n == len(p) {
		return n, err
	}
	rest, err := t.usual.Write(p[n:])
	return n + rest, err
}

// nap is the longest that the monitor thread sleeps while messages come.
const nap = 20 * time.Millisecond

var roused atomic.Bool

// rouse sees to it that work which a message starts is preempted if it computes for
// long. An ordinary system call wakes the monitor, which then sleeps only until the
// next timer.
func rouse() {
	if !roused.Load() && !roused.Swap(true) {
		time.AfterFunc(nap, func() { roused.Store(false) })
		_, _, _ = syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0)
	}
}

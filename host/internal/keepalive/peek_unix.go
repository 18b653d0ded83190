//go:build unix

package keepalive

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// quiet reports whether the server has neither closed an idle connection nor
// written to it.
func quiet(c net.Conn) (ok bool) {
	socket, isSocket := c.(syscall.Conn)
	if !isSocket {
		return false
	}
	raw, err := socket.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		var one [1]byte
		_, err := syscall.Read(int(fd), one[:]) // Go's sockets do not block
		ok = errors.Is(err, syscall.EAGAIN)
	}) == nil && ok
}

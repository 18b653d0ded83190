package child

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// killOnHangup has the kernel kill a process group when the other end of a pipe
// closes. Unlike a parent-death signal, this reaches grandchildren. It
// holds from the return of [Start], while any of them keeps the pipe open.
func killOnHangup(pipe *os.File, group int) error {
	fd := pipe.Fd()
	_, ownerErr := unix.FcntlInt(fd, unix.F_SETOWN, -group)
	_, signalErr := unix.FcntlInt(fd, unix.F_SETSIG, int(unix.SIGKILL))
	_, asyncErr := unix.FcntlInt(fd, unix.F_SETFL, unix.O_ASYNC)
	return errors.Join(ownerErr, signalErr, asyncErr)
}

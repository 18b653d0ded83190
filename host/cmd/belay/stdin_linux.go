package main

import (
	"os"
	"syscall"
)

// pollableStdin returns stdin so that the runtime waits for it as for a socket. A
// read that blocks takes a thread with it, which must be replaced for each message.
// A terminal is left alone, since the shell shares it.
func pollableStdin() (in *os.File, restore func()) {
	info, err := os.Stdin.Stat()
	out, _ := os.Stdout.Stat() // one socket may be both, and stdout must go on blocking
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 || os.SameFile(info, out) {
		return os.Stdin, func() {}
	}
	fd, err := syscall.Dup(syscall.Stdin)
	if err != nil {
		return os.Stdin, func() {}
	}
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // failing that, it blocks as before
	return os.NewFile(uintptr(fd), "stdin"), func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}

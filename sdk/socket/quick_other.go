//go:build !linux

package socket

import (
	"io"
	"net"
	"os"
)

// Quick returns c: only Linux lets a program make its own system calls.
func Quick(c net.Conn) net.Conn { return c }

// QuickPipe returns f.
func QuickPipe(f *os.File) io.ReadWriteCloser { return f }

// CanAsk says whether [Ask] can send anything.
const CanAsk = false

// Ask sends nothing, since here only a read that waits could tell whether the other
// end has closed the connection.
func Ask(net.Conn, []byte) (sent bool, err error) { return false, nil }

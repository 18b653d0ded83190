//go:build !linux

package socket

import "net"

// Quick returns c: only Linux lets a program make its own system calls.
func Quick(c net.Conn) net.Conn { return c }

// CanPeek says whether [Quiet] can tell.
const CanPeek = false

// Quiet reports false, since here only a read that waits could tell.
func Quiet(net.Conn) bool { return false }

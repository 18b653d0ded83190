//go:build !unix

package keepalive

import "net"

// Here only a goroutine that reads can tell that a connection has been closed.
const canPeek = false

func quiet(net.Conn) bool { return false }

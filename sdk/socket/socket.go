// Package socket makes small reads and writes on a connection cheaper. The host
// and the SDK both use it; a plugin's author has no need to.
//
// Go treats every system call as one that may block. The first after an idle
// moment wakes the runtime's monitor thread, which then polls every 20 µs to see
// whether it has. A process that relays small messages pays for that on each of
// them, although its sockets never block. So on Linux, small transfers are made
// without telling the scheduler, and the monitor is woken every 20 ms instead.
// Waiting and deadlines are still the runtime's.
package socket

import "net"

// Listener wraps each connection that it accepts with [Quick].
type Listener struct{ net.Listener }

// Accept implements [net.Listener].
func (l Listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return Quick(c), nil
}

package keepalive

import (
	"net"
	"time"
)

// slack is how late a deadline may be. Requests that follow each other then share
// one, where each would otherwise move three timers.
const slack = time.Second

// timed is a connection whose deadlines take effect when it is read or written.
type timed struct {
	net.Conn
	reading, writing deadline
}

// A deadline is due at a time, or never if that is zero, and is set for that or later.
type deadline struct{ due, set time.Time }

// moves reports whether d has to be set anew.
func (d *deadline) moves() bool {
	if late := d.set.Sub(d.due); late >= 0 && late <= slack {
		return false
	}
	if d.set = d.due; !d.due.IsZero() {
		d.set = d.due.Add(slack)
	}
	return true
}

func (t *timed) Read(p []byte) (int, error) {
	if t.reading.moves() {
		_ = t.SetReadDeadline(t.reading.set) // the read fails too
	}
	return t.Conn.Read(p)
}

func (t *timed) Write(p []byte) (int, error) {
	if t.writing.moves() {
		_ = t.SetWriteDeadline(t.writing.set) // the write fails too
	}
	return t.Conn.Write(p)
}

// waitForever lifts the deadline for reading, at once.
func (t *timed) waitForever() {
	t.reading = deadline{}
	_ = t.SetReadDeadline(time.Time{})
}

package keepalive

import (
	"errors"
	"os"
	"time"
)

// watchAfter is how long a request is served before anything watches for its
// client to leave. A quick one so needs no second goroutine.
const watchAfter = 10 * time.Millisecond

// A watch cancels a connection's context if the client leaves during a request.
type watch struct {
	timer   *time.Timer
	started bool
	// steps is sent to when the watch is about to read, and again when it has.
	steps chan struct{}
}

// startWatch is called once a request has been read to its end.
func (c *inbound) startWatch() {
	if c.watch.started = true; c.watch.timer == nil {
		c.watch.steps = make(chan struct{}, 2)
		c.watch.timer = time.AfterFunc(watchAfter, c.look)
	} else {
		c.watch.timer.Reset(watchAfter)
	}
}

func (c *inbound) look() {
	c.socket.waitForever()
	c.watch.steps <- struct{}{}
	if err := c.peek(); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.cancel()
	}
	c.watch.steps <- struct{}{}
}

// endWatch returns when the connection is the serving goroutine's to read again.
func (c *inbound) endWatch() {
	if c.watch.started && !c.watch.timer.Stop() {
		<-c.watch.steps
		_ = c.socket.SetReadDeadline(time.Unix(1, 0))
		<-c.watch.steps
		c.socket.waitForever()
	}
	c.watch.started = false
}

package upstream

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/host/internal/child"
	"github.com/belay-mcp/belay/host/internal/wire"
)

var errExited = errors.New("it exited")

// grace is how long a server has to exit, once after the end of its input and
// once after SIGTERM.
const grace = time.Second

type stdioTransport struct {
	conn    *conn
	process *child.Process
	out     *wire.LineWriter
	// lastWords is the last line of stderr, which often says why it exited.
	lastWords atomic.Pointer[string]
	stderrEnd chan struct{}
}

func dialStdio(c *conn) error {
	s := c.link.server
	process, err := child.Start(s.spec.Process)
	if err != nil {
		return err
	}
	t := &stdioTransport{conn: c, process: process, out: wire.NewLineWriter(c.ctx, process.Stdin), stderrEnd: make(chan struct{})}
	c.transport = t
	s.running.Go(t.read)
	s.running.Go(func() {
		defer close(t.stderrEnd)
		child.Lines(process.Stderr, func(line string) {
			t.lastWords.Store(&line)
			s.log.Debug("stderr", "line", line)
		})
	})
	return nil
}

func (t *stdioTransport) read() {
	lines := wire.NewLineReader(t.process.Stdout)
	for {
		text, err := lines.Next()
		switch {
		case err == nil:
			t.conn.receive(text, nil)
		case !errors.Is(err, wire.ErrTooLarge):
			t.conn.fail(t.exited())
			return
		case t.conn.lookup(text) != nil:
			t.conn.respond(wire.Message{ID: text}, err, nil)
		default:
			t.conn.fail(errors.New(err.Error()))
		}
	}
}

// exited says how the process ended. What it printed goes to the log alone,
// since it may quote an argument that was pinned.
func (t *stdioTransport) exited() error {
	ctx, cancel := context.WithTimeout(t.conn.ctx, grace)
	defer cancel()
	for _, end := range []<-chan struct{}{t.process.Done(), t.stderrEnd} {
		select {
		case <-end:
		case <-ctx.Done():
			return errExited
		}
	}
	if line := t.lastWords.Load(); line != nil && t.conn.heard.Load() == 0 && t.conn.link.version.Load() == 0 {
		t.conn.link.server.log.Warn("server exited before it answered", "stderr", *line)
	}
	if err := t.process.Err(); err != nil {
		return fmt.Errorf("%w (%w)", errExited, err)
	}
	return errExited
}

func (t *stdioTransport) send(ctx context.Context, m wire.Message, _ *pending) error {
	err := t.out.Write(ctx, m.Encode())
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", errUnreachable, errExited)
	}
	return err
}

func (t *stdioTransport) close() {
	t.process.Stop(grace)
	t.process.Stdout.Close()
	t.process.Stderr.Close()
}

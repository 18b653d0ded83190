package launcher

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// A model may read these, so they hold nothing that the plugin said.
var (
	errDown     = errors.New("is not running")
	errGone     = errors.New("stopped before it answered")
	errNonsense = errors.New("gave the wrong kind of answer")
)

// clocks holds timers that no task uses any more.
var clocks = sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}

// Hook asks for the verdict on a request or a response. Nested answers the
// listings and calls that the hook makes: the clock stops for them, and they are
// cancelled when the hook ends. The error is safe to show a model.
func (p *Plugin) Hook(ctx context.Context, ex *protocol.Exchange, response bool, nested Host) (*protocol.Verdict, error) {
	t := newTask(ctx, nested)
	t.clock, t.deadline = clocks.Get().(*time.Timer), time.Now().Add(p.timeout)
	defer clocks.Put(t.clock)
	t.clock.Reset(p.timeout)
	defer t.clock.Stop()
	conn, err := p.await(ctx, t.clock.C)
	if err != nil {
		return nil, err
	}

	message := new(protocol.HostMessage)
	if response {
		message.Body = &protocol.HostMessage_Response{Response: ex}
	} else {
		message.Body = &protocol.HostMessage_Request{Request: ex}
	}
	conn.send(t, message)
	defer conn.finish(t)
	select {
	case answer := <-t.answer:
		if verdict := answer.GetVerdict(); verdict != nil {
			return verdict, nil
		}
		return nil, p.unanswered(answer)
	case <-t.clock.C:
		return nil, p.named(fmt.Errorf("did not answer within %s", p.timeout))
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Run runs one of the plugin's commands, and returns its exit status.
func (p *Plugin) Run(ctx context.Context, run *protocol.Run, stdout, stderr io.Writer, nested Host) (status int, err error) {
	conn, err := p.await(ctx, nil)
	if err != nil {
		return 1, err
	}
	t := newTask(ctx, nested)
	t.printed = make(chan struct{}, 1)
	conn.send(t, &protocol.HostMessage{Body: &protocol.HostMessage_Run{Run: run}})
	defer conn.finish(t)
	for {
		select {
		case <-t.printed:
			if err := write(t.takeOutputs(), stdout, stderr); err != nil {
				return 1, err
			}
		case answer := <-t.answer:
			if err := write(t.takeOutputs(), stdout, stderr); err != nil {
				return 1, err
			}
			if done := answer.GetDone(); done != nil {
				return int(done.Status), nil
			}
			return 1, p.unanswered(answer)
		case <-ctx.Done():
			return 1, ctx.Err()
		}
	}
}

func write(outputs []*protocol.Output, stdout, stderr io.Writer) (err error) {
	for _, output := range outputs {
		if len(output.Stdout) > 0 && err == nil {
			_, err = stdout.Write(output.Stdout)
		}
		if len(output.Stderr) > 0 && err == nil {
			_, err = stderr.Write(output.Stderr)
		}
	}
	return err
}

// await returns the stream. It waits for a restart that follows at once, but not
// through a delay.
func (p *Plugin) await(ctx context.Context, timeout <-chan time.Time) (*conn, error) {
	for {
		s := p.state.Load()
		if s.up() {
			return s.conn, nil
		}
		if s.conn == nil && !s.starting {
			return nil, p.named(errDown)
		}
		select {
		case <-s.changed:
		case <-timeout:
			return nil, p.named(errDown)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (p *Plugin) unanswered(answer *protocol.PluginMessage) error {
	if answer == nil {
		return p.named(errGone)
	}
	return p.named(errNonsense)
}

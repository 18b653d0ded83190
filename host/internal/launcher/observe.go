package launcher

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

const (
	// rest is the pause after a batch. Few large batches take much less of the
	// callers' CPU than many small ones.
	rest = 50 * time.Millisecond
	// A batch is dropped when it has failed this often, or it would keep all
	// later exchanges from the observer.
	maxAttempts = 5
)

// Observe queues an exchange for the plugin's observer; the caller may then
// change it. While the queue is full it waits, up to the timeout, and then drops
// the exchange.
func (p *Plugin) Observe(ex *protocol.Exchange) {
	p.queue.add(protocol.Batch(nil).Append(ex), p.timeout)
}

// Flush waits until all that was observed so far is acknowledged or dropped.
func (p *Plugin) Flush(ctx context.Context) error {
	if err := p.queue.flush(ctx); err != nil {
		return p.named(fmt.Errorf("has not taken all that it observes: %w", err))
	}
	return nil
}

// Dropped returns how many exchanges the observer has missed.
func (p *Plugin) Dropped() int64 { return p.queue.dropped.Load() }

// deliver sends the queue to the observer, one batch at a time, until Stop.
func (p *Plugin) deliver() {
	for p.life.Err() == nil {
		batch, count := p.queue.peek()
		if count == 0 {
			select {
			case <-p.queue.filled:
			case <-p.life.Done():
			}
			continue
		}
		err := p.offer(batch)
		if err != nil && p.life.Err() != nil {
			return
		}
		if err != nil {
			p.queue.dropped.Add(int64(count))
			p.log.Error("dropped exchanges on which an observer keeps failing", "count", count, "error", err)
		}
		if hurry := p.queue.remove(count); !hurry {
			p.pause(rest, p.queue.urgent)
		}
	}
}

func (p *Plugin) offer(batch protocol.Batch) error {
	for attempt := 1; ; attempt++ {
		err := p.offerOnce(batch)
		if err == nil || attempt == maxAttempts || p.life.Err() != nil {
			return err
		}
		p.log.Warn("an observer failed, and gets the exchanges again", "error", err)
		p.pause(firstDelay<<(attempt-1), nil)
	}
}

func (p *Plugin) offerOnce(batch protocol.Batch) error {
	s := p.state.Load()
	for ; !s.up(); s = p.state.Load() {
		select {
		case <-s.changed:
		case <-p.life.Done():
			return p.life.Err()
		}
	}
	t := newTask(p.life, nil)
	t.printed = make(chan struct{}, 1)
	s.conn.send(t, &protocol.HostMessage{Body: &protocol.HostMessage_Observed{Observed: batch.Observed()}})
	defer s.conn.finish(t)
	select {
	case answer := <-t.answer:
		if answer.GetDone() == nil {
			return p.unanswered(answer)
		}
		if failure := answer.GetDone().Error; failure != "" {
			return errors.New(sdk.Printable(failure))
		}
		return p.print(t.takeOutputs())
	case <-p.life.Done():
		return p.life.Err()
	}
}

// print writes what an observer made of a batch. A reader that takes nothing holds
// up the batch, but not Stop.
func (p *Plugin) print(outputs []*protocol.Output) error {
	if len(outputs) == 0 {
		return nil
	}
	written := make(chan error, 1)
	go func() { written <- write(outputs, p.spec.Stdout, p.spec.Stderr) }()
	select {
	case err := <-written:
		return err
	case <-p.life.Done():
		return p.life.Err()
	}
}

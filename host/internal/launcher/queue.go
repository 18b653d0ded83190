package launcher

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// The bounds of a queue and of a batch. Below them, each takes one more exchange
// of any size, or small ones would keep a large one out for good.
const (
	maxQueued      = 16 << 10
	maxQueuedBytes = 32 << 20
	maxBatch       = 1 << 10
	maxBatchBytes  = 1 << 20
)

// queue keeps encoded exchanges until an observer has acknowledged them.
type queue struct {
	log     hclog.Logger
	dropped atomic.Int64
	// filled signals that the queue is no longer empty, and urgent that the next
	// batch should not wait.
	filled, urgent chan struct{}

	mu        sync.Mutex
	exchanges []protocol.Batch
	bytes     int
	// removed counts all that have left, and a flush waits for it to reach flushTo.
	removed, flushTo int
	// progress is closed and replaced when some leave.
	progress chan struct{}
	// stalled is set from a wait in vain until there is progress. Callers are not
	// slowed meanwhile, since it would not help.
	stalled bool
	closed  bool
}

func newQueue(log hclog.Logger) *queue {
	return &queue{log: log, filled: make(chan struct{}, 1), urgent: make(chan struct{}, 1), progress: make(chan struct{})}
}

func (q *queue) add(exchange protocol.Batch, timeout time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.full() && !q.stalled {
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		if q.wait(ctx, func() bool { return !q.full() }) != nil && !q.stalled {
			q.stalled = true
			q.log.Error("an observer's queue is full; dropping exchanges until it takes a batch", "dropped_so_far", q.dropped.Load())
		}
	}
	if q.closed || q.full() {
		q.dropped.Add(1)
		return
	}
	q.exchanges, q.bytes = append(q.exchanges, exchange), q.bytes+len(exchange)
	if len(q.exchanges) == 1 {
		signal(q.filled)
	}
	if q.filling() {
		signal(q.urgent)
	}
}

func (q *queue) full() bool { return len(q.exchanges) >= maxQueued || q.bytes >= maxQueuedBytes }

func (q *queue) filling() bool { return len(q.exchanges) >= maxBatch || q.bytes >= maxBatchBytes }

// wait lets go of the lock until done is true.
func (q *queue) wait(ctx context.Context, done func() bool) error {
	for !done() {
		if err := ctx.Err(); err != nil {
			return err
		}
		progress := q.progress
		signal(q.urgent)
		q.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
		q.mu.Lock()
	}
	return nil
}

func (q *queue) flush(ctx context.Context) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	target := q.removed + len(q.exchanges)
	q.flushTo = target
	return q.wait(ctx, func() bool { return q.removed >= target })
}

// peek returns the next batch, which stays in the queue.
func (q *queue) peek() (batch protocol.Batch, count int) {
	q.mu.Lock()
	for size := 0; count < min(len(q.exchanges), maxBatch) && size < maxBatchBytes; count++ {
		size += len(q.exchanges[count])
	}
	next := q.exchanges[:count]
	q.mu.Unlock()
	return slices.Concat(next...), count
}

// remove takes out the first exchanges, and reports whether the rest is urgent.
func (q *queue) remove(count int) (urgent bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, exchange := range q.exchanges[:count] {
		q.bytes -= len(exchange)
	}
	q.exchanges = slices.Delete(q.exchanges, 0, count)
	q.removed += count
	if q.stalled {
		q.stalled = false
		q.log.Warn("an observer has missed exchanges", "dropped_so_far", q.dropped.Load())
	}
	close(q.progress)
	q.progress = make(chan struct{})
	return q.removed < q.flushTo || q.filling()
}

// close drops what is left, and all that is added later.
func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	left := len(q.exchanges)
	q.mu.Unlock()
	if left > 0 {
		q.dropped.Add(int64(left))
		q.log.Warn("stopped an observer before it had all exchanges", "count", left)
		q.remove(left)
	}
}

package launcher

import (
	"context"
	"sync"
	"time"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// task is a hook, a command or a batch that a plugin has yet to answer.
type task struct {
	id uint64
	// answer gets one message, or nil if the stream ends first.
	answer chan *protocol.PluginMessage
	nested Host

	mu sync.Mutex
	// ctx is the caller's, until the first nested request gives it a cancel.
	ctx    context.Context
	cancel context.CancelFunc
	ended  bool

	// A hook's clock stands still while nested requests are open, with left to go.
	clock    *time.Timer
	deadline time.Time
	left     time.Duration
	open     int

	// The output of a command or a batch waits here, so that a slow reader does not
	// hold up the stream. printed signals that there is some.
	outputs []*protocol.Output
	printed chan struct{}
}

func newTask(ctx context.Context, nested Host) *task {
	return &task{ctx: ctx, nested: nested, answer: make(chan *protocol.PluginMessage, 1)}
}

// nest answers a listing or call inside the task, or returns nil if it cannot.
func (t *task) nest(request *protocol.Request) *protocol.Reply {
	ctx, ok := t.enter()
	if !ok {
		return nil
	}
	defer t.leave()
	return t.nested(ctx, request)
}

func (t *task) enter() (context.Context, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended || t.nested == nil {
		return nil, false
	}
	if t.cancel == nil {
		t.ctx, t.cancel = context.WithCancel(t.ctx)
	}
	if t.open++; t.open == 1 && t.clock != nil {
		t.clock.Stop()
		t.left = time.Until(t.deadline)
	}
	return t.ctx, true
}

func (t *task) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open--; t.open == 0 && t.clock != nil && !t.ended {
		t.deadline = time.Now().Add(t.left)
		t.clock.Reset(t.left)
	}
}

// end cancels nested work.
func (t *task) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	if t.cancel != nil {
		t.cancel()
	}
}

func (t *task) print(output *protocol.Output) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outputs = append(t.outputs, output)
	signal(t.printed)
}

func (t *task) takeOutputs() []*protocol.Output {
	t.mu.Lock()
	defer t.mu.Unlock()
	outputs := t.outputs
	t.outputs = nil
	return outputs
}

// signal wakes the reader of a channel with room for one, now or later.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

package codemode

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/hashicorp/go-hclog"
)

// stuckAfter is how long a halted engine may take to end before it counts as stuck.
const stuckAfter = 5 * time.Second

// runner gives each script its turn and a fresh engine, and ends it at its limits.
type runner struct {
	limits limits
	log    hclog.Logger
	// spare holds engines that were made ahead and have run nothing.
	spare chan *engine
	// running counts the scripts that have started and have no answer yet.
	running atomic.Int64

	mu sync.Mutex
	// slots are counted by depth. A script's ancestors are all less deep, so it
	// never waits for a slot that one of them holds.
	slots map[int]chan struct{}
}

func newRunner(l limits, log hclog.Logger) *runner {
	r := &runner{limits: l, log: log, spare: make(chan *engine, 1), slots: map[int]chan struct{}{}}
	go func() {
		for {
			e, err := newEngine(l.memoryMB)
			if err != nil {
				return // Each script now makes its own, and reports the error.
			}
			r.spare <- e
		}
	}()
	return r
}

// run returns the result of a script, or an error if it could not start.
func (r *runner) run(ctx context.Context, depth int, code string, call callTool) (rawjson.Value, error) {
	release, err := r.acquire(ctx, depth)
	if err != nil {
		return "", err
	}
	e, err := r.engine()
	if err != nil {
		release()
		return "", fmt.Errorf("the JavaScript engine cannot start: %w", err)
	}
	r.running.Add(1)
	defer r.running.Add(-1)

	s := &script{limits: r.limits, code: code, callTool: call}
	s.ctx, s.end = context.WithCancelCause(ctx)
	e.script = s
	closed := make(chan struct{})
	go func() {
		defer release()
		defer close(closed)
		defer e.close()
		defer func() {
			if p := recover(); p != nil {
				s.end(stoppedf("the JavaScript engine failed: %v", p))
			}
		}()
		// The engine is C in translation: a fault in it must end this script alone.
		debug.SetPanicOnFault(true)
		s.loop(e)
	}()
	<-s.ctx.Done()
	go r.halt(e, closed)
	return s.output.result(context.Cause(s.ctx)), nil
}

func (r *runner) acquire(ctx context.Context, depth int) (release func(), err error) {
	r.mu.Lock()
	if r.slots[depth] == nil {
		r.slots[depth] = make(chan struct{}, maxScripts)
	}
	slots := r.slots[depth]
	r.mu.Unlock()
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(r.limits.time):
		return nil, fmt.Errorf("the script did not start: the limit of %d scripts at once was reached for all of time_limit (%v); try again later",
			maxScripts, r.limits.time)
	}
}

func (r *runner) engine() (*engine, error) {
	select {
	case e := <-r.spare:
		return e, nil
	default:
		return newEngine(r.limits.memoryMB)
	}
}

// halt interrupts an engine until it has closed, since each entry into it clears the
// interrupt. A few built-in functions never look for one, and only the end of the
// process stops those: it exits once that harms no script, and the host restarts it.
func (r *runner) halt(e *engine, closed <-chan struct{}) {
	const interval = 10 * time.Millisecond
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for start, idle := time.Now(), 0; ; {
		e.halt()
		select {
		case <-closed:
			return
		case <-ticker.C:
		}
		// Some idle ticks let the last answer reach the host.
		if idle++; r.running.Load() > 0 {
			idle = 0
		}
		if idle >= 10 && time.Since(start) > stuckAfter {
			r.log.Warn("restarting, because a stopped script is stuck in a built-in function")
			os.Exit(1)
		}
	}
}

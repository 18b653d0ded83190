package launcher_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/launcher"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// observed collects the tools that the probe's observer was told of.
type observed struct {
	mu    sync.Mutex
	tools []string
	// crashAt makes the probe crash when it has been told of so many.
	crashAt int
}

func (o *observed) host(_ context.Context, request *protocol.Request) *protocol.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.tools = append(o.tools, request.GetFinding().Key); len(o.tools) == o.crashAt {
		return &protocol.Reply{Error: "crash"}
	}
	return &protocol.Reply{}
}

func (o *observed) want(t *testing.T, p *launcher.Plugin, dropped int64, tools ...string) {
	t.Helper()
	if err := p.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Equal(o.tools, tools) || p.Dropped() != dropped {
		t.Errorf("observed %v and dropped %d; want %v and %d", o.tools, p.Dropped(), tools, dropped)
	}
}

func TestAnObserverGetsAllInOrder(t *testing.T) {
	t.Parallel()
	o := new(observed)
	p := setup{host: o.host}.launch(t)
	var tools []string
	ex := call("")
	for i := range 1500 {
		ex.Tool = strconv.Itoa(i)
		tools = append(tools, ex.Tool)
		p.Observe(ex)
	}
	o.want(t, p, 0, tools...)
}

func TestABatchIsSentAgainAfterACrash(t *testing.T) {
	o := &observed{crashAt: 1}
	p := setup{host: o.host}.launch(t)
	p.Observe(call("a"))
	p.Observe(call("b"))
	o.want(t, p, 0, "a", "a", "b")
}

func TestABatchThatKeepsFailingIsDropped(t *testing.T) {
	t.Parallel()
	o := new(observed)
	p := setup{host: o.host}.launch(t)
	attempts := slices.Repeat([]string{"poison"}, launcher.MaxAttempts)
	p.Observe(call("poison"))
	o.want(t, p, 1, attempts...)
	p.Observe(call("next"))
	o.want(t, p, 1, append(attempts, "next")...)
}

func TestAFullQueueDropsCountsAndLogs(t *testing.T) {
	stuck, log := make(lines), make(lines, 9)
	p := setup{host: stuck.findings, timeout: time.Millisecond, log: log}.launch(t)
	for range 5 {
		p.Observe(&protocol.Exchange{Tool: "large", Result: make([]byte, 12<<20)})
	}
	log.await(t, "queue is full")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, p.Flush(ctx), "has not taken all")
	for range 3 {
		<-stuck
	}
	if err := p.Flush(t.Context()); err != nil || p.Dropped() != 2 {
		t.Errorf("dropped %d, %v", p.Dropped(), err)
	}
}

func TestALargeExchangeNeedsNoEmptyQueue(t *testing.T) {
	// A busy agent's queue is never empty, however quick its observer.
	told := make(lines)
	p := setup{host: told.findings, timeout: time.Millisecond}.launch(t)
	p.Observe(call("small"))
	p.Observe(&protocol.Exchange{Tool: "large", Result: make([]byte, 40<<20)})
	told.await(t, "small")
	if p.Dropped() != 0 {
		t.Fatal("it was dropped from a queue that held one small exchange")
	}
	told.await(t, "large")
}

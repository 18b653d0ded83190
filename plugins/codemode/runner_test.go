package codemode

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/hashicorp/go-hclog"
)

// These tests look at slots and engines, which a client cannot see.

func newTestRunner(limit time.Duration) *runner {
	return newRunner(limits{time: limit, memoryMB: 16, calls: 10}, hclog.NewNullLogger())
}

// takeSlots returns when every engine at depth 0 has closed, and holds their slots.
func takeSlots(t *testing.T, r *runner) {
	t.Helper()
	for range maxScripts {
		if _, err := r.acquire(t.Context(), 0); err != nil {
			t.Fatal(err)
		}
	}
}

func TestCancellingStopsTheEngineAndItsCalls(t *testing.T) {
	for _, loop := range []string{
		`await new Promise(() => {})`,
		`for (;;);`,
		`for (;;) await null`,
		`for (;;) (async () => { for (;;); })()`,
		`for (;;) try { new Promise(() => { for (;;); }) } catch {}`,
		`/(a+)+$/.test("a".repeat(60) + "b")`,
	} {
		r := &runner{limits: limits{time.Hour, 16, 10}, log: hclog.Default(), spare: make(chan *engine, 1), slots: map[int]chan struct{}{}}
		ctx, cancel := context.WithCancel(t.Context())
		cancelled := make(chan struct{})
		call := func(ctx context.Context, tool string, _ rawjson.Value) (rawjson.Value, error) {
			if tool == "slow" {
				<-ctx.Done()
				close(cancelled)
			}
			return rawjson.EmptyObject, ctx.Err()
		}
		// The script itself cancels, so that it is past its last wait by then.
		e, err := newEngine(16)
		if err = errors.Join(err, e.vm.RegisterFunc("cancel", func() { cancel() }, false)); err != nil {
			t.Fatal(err)
		}
		r.spare <- e
		result, err := r.run(ctx, 0, `callTool("slow"); await callTool("quick"); cancel(); `+loop, call)
		if err != nil || !strings.Contains(sdk.ResultText(result), "may have run: 1") {
			t.Errorf("%s gives %s (%v)", loop, result, err)
		}
		<-cancelled
		takeSlots(t, r)
	}
}

func TestALoopIsStoppedWhereverItsInterruptFalls(t *testing.T) {
	const loop = `for (;;) (async () => { for (;;); })()`
	for calls := range 4 {
		e, err := newEngine(16)
		if err = errors.Join(err, e.vm.RegisterFunc("starve", func() { e.vm.SetMaxStackSize(1) }, false)); err != nil {
			t.Fatal(err)
		}
		ended := make(chan error)
		go func() {
			ended <- e.start("await null; " + strings.Repeat("Math.abs(1); ", calls) + "starve(); " + loop)
		}()
		for ticks, running := 0, true; running; ticks++ {
			select {
			case <-ended:
				running = false
			case <-time.After(5 * time.Millisecond):
				if e.halt(); ticks == 6000 {
					t.Fatalf("after %d calls, the loop goes on", calls)
				}
			}
		}
		e.close()
	}
}

func TestANestedScriptNeverWaitsForItsAncestors(t *testing.T) {
	r := newTestRunner(time.Hour)
	var full, scripts sync.WaitGroup
	full.Add(maxScripts)
	for range maxScripts {
		scripts.Go(func() {
			result, err := r.run(t.Context(), 0, `return callTool("agent")`, func(ctx context.Context, _ string, _ rawjson.Value) (rawjson.Value, error) {
				full.Done()
				full.Wait()
				return r.run(ctx, 1, `return "inner"`, nil)
			})
			if err != nil || sdk.ResultText(result) != "inner" {
				t.Errorf("got %s (%v)", result, err)
			}
		})
	}
	scripts.Wait()
}

func TestAScriptThatGetsNoTurnNamesTheLimit(t *testing.T) {
	r := newTestRunner(100 * time.Millisecond)
	takeSlots(t, r)
	if _, err := r.run(t.Context(), 0, `return 1`, nil); err == nil || !strings.Contains(err.Error(), "64 scripts at once") {
		t.Errorf("got %v", err)
	}
}

func TestTheIndexesUsedLastAreKept(t *testing.T) {
	var c indexes
	of := func(version int) *index { return c.of(&sdk.Catalog{Version: strconv.Itoa(version)}) }
	used, unused := of(0), of(1)
	for version := range maxIndexes {
		if of(2+version) == used || of(0) != used {
			t.Fatal("an index does not belong to its version")
		}
	}
	if of(1) == unused {
		t.Error("an index outlives the bound")
	}
}

package nesting_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// deep returns a call that reaches the inner tool at this depth. A script cannot
// start another, so only the other ways go past 1.
func (r *rig) deep(depth int, args rawjson.Value, times int64) (string, rawjson.Value) {
	tool, args := r.fan("inner", args, times)
	for ; depth > 1 && r.way != script; depth-- {
		tool, args = r.fan(tool, args, 1)
	}
	return tool, args
}

func TestNestingPastTheDepthLimitIsAnError(t *testing.T) {
	each(t, []way{plugin, server}, []raw.Kind{stateless, {Modern: true, Transport: raw.Stdio}}, func(t *testing.T, w way, kind raw.Kind) {
		r := start(t, w, kind, "", raw.Echo)
		if response := r.Call(r.deep(limit.Depth+1, `{}`, 1)); !strings.Contains(string(response), fmt.Sprintf("limit of %d levels", limit.Depth)) {
			t.Errorf("no error names the limit: %s", response)
		}
		r.Call(r.deep(limit.Depth, `{"n":"deepest"}`, 1))
		if calls := r.inner.Received("tools/call"); len(calls) != 1 || calls[0].Args() != `{"n":"deepest"}` {
			t.Errorf("%d calls reached the server, want only the one within the limit", len(calls))
		}
	})
}

func TestCancellingACallCancelsAllInsideIt(t *testing.T) {
	each(t, ways, raw.ClientKinds, func(t *testing.T, w way, kind raw.Kind) {
		r := start(t, w, kind, "", meeting(4))
		outer := r.Start("tools/call", raw.Call(r.deep(3, `{}`, 3)))
		inside := r.inner.Wait("tools/call", 3)
		outer.Cancel()
		for _, call := range inside {
			e2e.Eventually(t, "an inner call is cancelled", func() bool { return call.Context().Err() != nil })
		}
		events := r.events(t)
		if want := map[way]int{script: 4, plugin: 6, server: 6}[w]; len(events) != want {
			t.Errorf("%d events, want %d: %s", len(events), want, events)
		}
		for _, e := range events {
			if e.Get("outcome") != `"cancelled"` {
				t.Errorf("not cancelled: %s", e)
			}
		}
	})
}

func TestNestingUnderLoadKeepsCallsApart(t *testing.T) {
	const callers, calls = 48, 3
	each(t, ways, []raw.Kind{stateless, {Transport: raw.Stdio}}, func(t *testing.T, w way, kind raw.Kind) {
		// The innermost calls end only in sixes, so no outer call can run alone.
		r := start(t, w, kind, "", meeting(6))
		for round := range calls {
			var group sync.WaitGroup
			for caller := range callers {
				group.Go(func() {
					args := rawjson.Value(fmt.Sprintf(`{"n":"<%d-%d>"}`, round, caller))
					response := r.Call(r.deep(2, args, 3))
					if own := args.Get("n").Text(); strings.Count(string(response), own) != 3 {
						t.Errorf("caller %s got %s", own, response)
					}
				})
			}
			group.Wait()
		}
		sessions, events := map[rawjson.Value]rawjson.Value{}, r.events(t)
		for _, e := range events {
			sessions[e.Get("call_id")] = e.Get("session_id")
		}
		outermost := 0
		for _, e := range events {
			if parent := e.Get("parent_id"); !parent.Exists() {
				outermost++
			} else if sessions[parent] != e.Get("session_id") {
				t.Errorf("not in its parent's session: %s", e)
			}
		}
		if outermost != callers*calls {
			t.Errorf("%d events are outermost, want %d", outermost, callers*calls)
		}
	})
}

package codemode_test

import (
	"context"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// wantEndsAlone runs the scripts while another is open, which must outlive them.
func wantEndsAlone(t *testing.T, settings string, scripts map[string]string) {
	t.Helper()
	arrived, leave := make(chan struct{}), make(chan struct{})
	h := plugintest.Start(t, agent(settings), mirror(), tool("hold", func(rawjson.Value) rawjson.Value {
		close(arrived)
		<-leave
		return sdk.TextResult("alive")
	}))
	bystander := make(chan plugintest.Result)
	go func() { bystander <- execute(h, `return callTool("hold")`) }()
	<-arrived
	for code, limit := range scripts {
		result := execute(h, code)
		wantFailure(t, result, limit)
		if len(result.JSON) > 16<<10 {
			t.Errorf("%s fails with %d bytes", code, len(result.JSON))
		}
	}
	close(leave)
	wantText(t, <-bystander, "alive")
}

func TestTimeLimitEndsAScriptAlone(t *testing.T) {
	const limit = "time_limit (200ms)"
	wantEndsAlone(t, "time_limit = \"200ms\"\nmax_calls = 100000", map[string]string{
		`for (;;) try { for (;;); } catch {}`: limit,
		`for (;;) await null`:                 limit,
		`/(a+)+$/.test("a".repeat(60) + "b")`: limit,
		`return { toJSON() { for (;;); } }`:   limit,
		// The time adds up over the calls.
		`for (;;) { await callTool("mirror"); for (const end = Date.now() + 50; Date.now() < end;); }`: limit,
	})
}

func TestOtherLimitsEndAScriptAlone(t *testing.T) {
	const memory, stack, output = "memory_mb (8)", "stack limit", "output limit of 1 MiB"
	wantEndsAlone(t, `memory_mb = 8`, map[string]string{
		`const a = []; for (;;) a.push({})`:                         memory,
		`globalThis.a = null; for (;;) a = {a}`:                     memory,
		`let s = "x"; for (;;) s += s`:                              memory,
		`new ArrayBuffer(1e9)`:                                      memory,
		`const s = "x".repeat(1e6); for (;;) callTool("no", {s})`:   memory,
		`(function f() { f() })()`:                                  stack,
		`await (async function f() { await f() })()`:                stack,
		`JSON.parse("[".repeat(1e6))`:                               stack,
		strings.Repeat("(", 1e5):                                    stack,
		`await new Promise(() => {})`:                               "nothing can settle",
		`await callTool("mirror"); await new Promise(() => {})`:     "time_limit (30s)",
		`for (;;) try { await callTool("mirror") } catch {}`:        "max_calls (50)",
		`return "x".repeat(2 ** 20 + 1)`:                            output,
		`for (;;) try { console.log("x".repeat(1000)) } catch {}`:   output,
		`console.log("x".repeat(6e5)); return "x".repeat(6e5)`:      output,
		`throw new Error("the start of it " + "x".repeat(2 ** 20))`: "the start of it",
	})
}

func TestMaxCallsIsExact(t *testing.T) {
	h := plugintest.Start(t, agent(`max_calls = 300`), mirror())
	calls := func(n string) plugintest.Result {
		return execute(h, `return (await Promise.all(Array.from({length: `+n+`}, () => callTool("mirror")))).length`)
	}
	wantFailure(t, calls("10000"), "max_calls (300)")
	wantFailure(t, calls("301"), "max_calls (300)")
	wantText(t, calls("300"), "300")
	if got := len(h.Server.Calls()); got != 300 {
		t.Errorf("the server got %d calls, want only the 300 of the last script", got)
	}
}

func TestWaitingForAPersonIsNotCounted(t *testing.T) {
	h := plugintest.Start(t, `
		mcp "crm" {
			url     = var.server
			confirm = ["refund"]
		}
		plugin "codemode" { time_limit = "200ms" }`, fixed("refund", sdk.TextResult("paid")))
	person := h.Client(plugintest.ClientOptions{Approve: func(string) bool {
		// The person answers only once a later script has used up all of time_limit.
		wantFailure(t, execute(h, `for (;;);`), "time_limit")
		return true
	}})
	wantText(t, execute(person, `return callTool("refund")`), "paid")
}

func TestEndlessLoopsStarveNothingAndEndWhenCancelled(t *testing.T) {
	const loops = 4
	arrived := make(chan struct{})
	h := plugintest.Start(t, agent(`time_limit = "1h"`), tool("arrive", func(rawjson.Value) rawjson.Value {
		arrived <- struct{}{}
		return sdk.TextResult("")
	}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results := make(chan plugintest.Result)
	for range loops {
		go func() { results <- h.CallContext(ctx, "execute", `{"code":"await callTool('arrive'); for (;;);"}`) }()
		<-arrived
	}
	wantText(t, execute(h, `return 1`), "1")
	cancel()
	for range loops {
		if result := <-results; result.Err == nil && !result.IsError() {
			t.Errorf("a cancelled script gives %s", result.JSON)
		}
	}
}

func TestAScriptStuckInABuiltInFunctionIsAnswered(t *testing.T) {
	wantEndsAlone(t, `time_limit = "200ms"`, map[string]string{
		`Array.prototype.includes.call({length: 2 ** 53 - 1}, 1)`: "time_limit (200ms)",
	})
}

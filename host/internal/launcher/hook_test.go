package launcher_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/belay-mcp/belay/host/internal/launcher"
	"github.com/belay-mcp/belay/sdk/cores"
	"github.com/belay-mcp/belay/sdk/protocol"
)

func TestVerdicts(t *testing.T) {
	p := setup{}.launch(t)
	for _, test := range []struct{ name, exchange, want string }{
		{"a pass", `tool: "other"`, ``},
		{"a denial with invalid UTF-8", `tool: "deny"`, `deny: "not today\uFFFD"`},
		{"a question", `tool: "ask"`, `ask: "sure?" carry: "1"`},
		{"two questions", `tool: "ask twice"`, `ask: "sure?"`},
		{"a question does not hide a failure", `tool: "ask and fail"`, `failure: "checks: sure?\nno database"`},
		{"an error drops the edits", `tool: "fail"`, `failure: "no database"`},
		{"a panic", `tool: "panic"`, `failure: "panic: SetResult needs a response hook and a result; to answer in the server's place, use Answer"`},
		{"a hook reads its own edits", `tool: "edit" params: '{"arguments":{"n":1.10,"drop":0}}'`, `
			edits { path: ["arguments", "filter", "owner"] value: '"acme"' } edits { path: ["arguments", "drop"] }
			labels { key: "session" value: "ses_label" } carry: '[{"n":1.10,"filter":{"owner":"acme"}},"ses_label"]'`},
		{"a late value", `tool: "resolve" late { id: 4 value: '"acme"' }`, `answer: '[1.10,"acme"]'`},
		{"a late value that fails", `tool: "resolve" late { id: 4 error: "no such claim" }`, `failure: "no such claim"`},
		{"a result", `result: "{}" carry: "5"`, `edits { path: "carried" value: "5" }`},
		{"a listing", `method: "tools/list" result: "{}" tools: [{definition: "{}"}, {definition: "{}"}, {definition: "{}"}, {definition: "{}"}]`, `
			tools { index: 1 definition: '{"title":"B"}' note: "7" late: 4 } tools { index: 2 withhold: "no tenant" }
			tools { index: 3 hide: true } tools { definition: '{"name":"own"}' }`},
	} {
		t.Run(test.name, func(t *testing.T) {
			ex := parse(t, new(protocol.Exchange), test.exchange)
			ex.Method = cmp.Or(ex.Method, "tools/call")
			got, err := p.Hook(t.Context(), ex, ex.Result != nil, nil)
			if want := parse(t, new(protocol.Verdict), test.want); err != nil || !proto.Equal(got, want) {
				t.Errorf("got %v, %v\nwant %v", got, err, want)
			}
		})
	}
	if p.Restarts() != 0 {
		t.Error("the plugin was restarted")
	}
}

func TestAFailureThatIsAllowedDoesNotHideAQuestion(t *testing.T) {
	verdict, err := setup{allowOnFailure: true}.launch(t).Hook(t.Context(), call("ask and fail"), false, nil)
	if verdict.GetAsk() != "sure?" {
		t.Errorf("got %v, %v", verdict, err)
	}
}

func TestConcurrentCallersGetTheirOwnAnswersOfAnySize(t *testing.T) {
	p := setup{timeout: time.Minute}.launch(t)
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			size := i
			if i == 100 {
				size = 8 << 20
			}
			args := `{"text":"` + strings.Repeat("x", size) + `"}`
			ex := &protocol.Exchange{Method: "tools/call", Tool: "echo", Server: "\xff", Params: []byte(`{"arguments":` + args + `}`)}
			if got, err := p.Hook(t.Context(), ex, false, nil); string(got.GetAnswer()) != args {
				t.Errorf("caller %d got %d bytes, %v", i, len(got.GetAnswer()), err)
			}
		})
	}
	callers.Wait()
}

func TestASlowHookHoldsUpNoOtherAndIsCancelled(t *testing.T) {
	findings := make(lines, 9)
	p := setup{host: findings.findings, timeout: time.Minute}.launch(t)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := p.Hook(ctx, call("hang"), false, nil)
		ended <- err
	}()
	findings.await(t, "hanging")
	answer(t, p, "echo", nil)
	cancel()
	wantError(t, <-ended, "canceled")
	findings.await(t, "cancelled")
}

func TestAHookThatComputesHoldsUpNoOtherEvenOnOneCore(t *testing.T) {
	findings := make(lines, 9)
	p := setup{spec: spec("one-core"), host: findings.findings, timeout: 20 * time.Second}.launch(t)
	for range 10 {
		ended := make(chan error)
		go func() {
			_, err := p.Hook(t.Context(), call("compute"), false, nil)
			ended <- err
		}()
		findings.await(t, "computing")
		answer(t, p, "greeting", nil) // by then the other hook has had its reply
		answer(t, p, "release", nil)
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheClockRunsOutButStopsForNestedCalls(t *testing.T) {
	t.Parallel()
	p := setup{timeout: 500 * time.Millisecond}.launch(t)
	// The nested call lasts until a hook that began later has timed out.
	got := answer(t, p, "nest", func(ctx context.Context, _ *protocol.Request) *protocol.Reply {
		_, err := p.Hook(ctx, call("hang"), false, nil)
		return &protocol.Reply{Result: []byte(fmt.Sprint(err))}
	})
	if got != `plugin "probe" did not answer within 500ms` || p.Restarts() != 0 {
		t.Errorf("got %s after %d restarts", got, p.Restarts())
	}
}

func TestNestedWorkEndsWithItsHook(t *testing.T) {
	begun, cancelled := make(chan struct{}), make(chan struct{})
	p := setup{host: func(context.Context, *protocol.Request) *protocol.Reply {
		<-begun
		return &protocol.Reply{}
	}}.launch(t)
	_, err := p.Hook(t.Context(), call("abandon"), false, func(ctx context.Context, _ *protocol.Request) *protocol.Reply {
		close(begun)
		<-ctx.Done()
		close(cancelled)
		return &protocol.Reply{}
	})
	if err != nil {
		t.Fatal(err)
	}
	<-cancelled
}

func TestAnUnchangedCatalogIsSentOnce(t *testing.T) {
	p := setup{}.launch(t)
	var sent atomic.Int32
	for range 3 {
		got := answer(t, p, "list", func(_ context.Context, request *protocol.Request) *protocol.Reply {
			if request.GetList().UnlessVersion == "v1" {
				return &protocol.Reply{Version: "v1"}
			}
			sent.Add(1)
			return &protocol.Reply{Version: "v1", Tools: []*protocol.Tool{{Name: "lookup"}}}
		})
		if got != `"lookup"` || sent.Load() != 1 {
			t.Errorf("got %s, with the catalog sent %d times", got, sent.Load())
		}
	}
}

func TestStateTellsAnEmptyValueFromNone(t *testing.T) {
	for _, entries := range [][]*protocol.Reply_Entry{nil, {{Key: "k"}}} {
		p := setup{host: func(_ context.Context, request *protocol.Request) *protocol.Reply {
			state := request.GetState()
			return &protocol.Reply{Entries: entries, Swapped: (state.Old == nil) == (entries == nil) && state.TtlMs == 1}
		}}.launch(t)
		if got := answer(t, p, "swap", nil); got != `"true"` {
			t.Errorf("with the entries %v, the swap gave %s", entries, got)
		}
	}
}

func TestCommands(t *testing.T) {
	p := setup{}.launch(t)
	if d := p.Description(); d.Version != "1.2.3" || d.Commands[0].Usage != "NAME" {
		t.Errorf("described as %v", d)
	}
	for args, want := range map[string]string{"Ada": "7|hello Ada true\n|", "": "2||Error: greet takes one name\n"} {
		var stdout, stderr strings.Builder
		status, err := p.Run(t.Context(), &protocol.Run{Command: "greet", Args: strings.Fields(args)}, &stdout, &stderr,
			func(_ context.Context, request *protocol.Request) *protocol.Reply {
				return &protocol.Reply{Version: fmt.Sprint(request.GetList().Here)}
			})
		if got := fmt.Sprintf("%d|%s|%s", status, &stdout, &stderr); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

// BenchmarkHop measures a call's trip to a plugin process and back: one that keeps
// to one core, as those of the default chain do, and one that does not.
func BenchmarkHop(b *testing.B) {
	defer cores.HeapFloor(16 << 20)() // as under serve
	for _, kind := range []string{"one-core", "plugin"} {
		b.Run(kind, func(b *testing.B) { hop(b, setup{spec: spec(kind)}.launch(b)) })
	}
}

func hop(b *testing.B, p *launcher.Plugin) {
	for _, callers := range []int{1, 32} {
		b.Run(fmt.Sprint("callers=", callers), func(b *testing.B) {
			b.ReportAllocs()
			var all sync.WaitGroup
			var started atomic.Int64
			for range callers {
				all.Go(func() {
					ex := call("lookup")
					ex.Frame = &protocol.Frame{Id: "call_0123456789", Subject: "local", Origin: "connection", OriginId: "0123456789", Audience: "client"}
					for started.Add(1) <= int64(b.N) {
						if _, err := p.Hook(b.Context(), ex, false, nil); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			all.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "hops/s")
		})
	}
}

package protocol_test

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
)

// listening connects a client that hears of changes to the tools.
func listening(t *testing.T, kind raw.Kind, body ...string) (*raw.Client, *e2e.Process) {
	c, belay := connect(t, kind, body...)
	if kind.Modern {
		c.Listen(`{"toolsListChanged":true}`)
	}
	return c, belay
}

func TestAChangeOfTheListIsHeardAndDropsTheCatalog(t *testing.T) {
	pairs(t, func(t *testing.T, client, server raw.Kind) {
		s := raw.Serve(t, server)
		s.Tool("old", says("old"))
		c, _ := listening(t, client, bare, s.Block("s", ""))
		names(t, c.List(wire.ListTools), "old")
		s.Tool("new", says("new"))
		s.Notify(wire.ToolsChanged, "")
		c.Wait(wire.ToolsChanged, 1)
		expect.Is(t, "a call with no listing before it", text(c.Call("new", "")), "new")
	})
}

func TestASlowServerDelaysOnlyItsOwnTools(t *testing.T) {
	each(t, []raw.Kind{legacyHTTP, modernStdio}, func(t *testing.T, kind raw.Kind) {
		slow, quick, gate := raw.Serve(t, legacyStdio), raw.Serve(t, modernHTTP), make(chan struct{})
		slow.Tool("slow", says("slow"))
		quick.Tool("quick", says("quick"))
		slow.Handle(wire.Initialize, gated(gate, slow.Default))
		c, _ := listening(t, kind, slow.Block("slow", `timeout = "10m"`), quick.Block("quick", ""))
		names(t, c.List(wire.ListTools), "quick")
		waiting := c.Start(wire.CallTool, raw.Call("slow", ""))
		expect.Is(t, "the other's call", text(c.Call("quick", "")), "quick")
		close(gate)
		expect.Is(t, "the call that waited", text(waiting.Wait()), "slow")
		c.Wait(wire.ToolsChanged, 1)
		names(t, c.List(wire.ListTools), "slow", "quick")
	})
}

func TestADeadServerTakesOnlyItsOwnToolsAndComesBack(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernHTTP}, func(t *testing.T, kind raw.Kind) {
		dead, good := raw.Serve(t, legacyHTTP), raw.Serve(t, modernHTTP)
		dead.Tool("dead", says("back"))
		good.Tool("good", says("good"))
		dead.Intercept(unavailable)
		c, belay := listening(t, kind, dead.Block("dead", `allow = ["dead"]`), good.Block("good", ""), "mcp \"missing\" {\ncommand = [\"./missing\"]\n}")
		names(t, c.List(wire.ListTools), "good")
		expect.Is(t, "the other's call", text(c.Call("good", "")), "good")
		fails(t, c.Call("dead", ""), wire.InternalError, `"dead" is unavailable`, "503")
		belay.WaitLog("server=missing", 1)
		dead.Intercept(available)
		c.Wait(wire.ToolsChanged, 1)
		expect.Is(t, "its call", text(c.Call("dead", "")), "back")
	})
}

func TestAServerThatExitsDuringACallIsRestarted(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernStdio, {Transport: raw.SSE}}, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, kind)
		s.Tool("echo", raw.Echo)
		s.Tool("crash", func(r *raw.Request) value { r.Conn.Close(); return "" })
		c, _ := connect(t, legacyStdio, s.Block("crm", `timeout = "10m"`))
		fails(t, c.Call("crash", ""), wire.InternalError, `"crm"`, "may have run")
		expect.Is(t, "the next call", echoed(c.Call("echo", "{}")), "{}")
		expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 2)
	})
}

func TestAFlappingServerBreaksNoOtherAndIsLeftOut(t *testing.T) {
	t.Parallel()
	flapping, good := raw.Serve(t, legacyStdio), raw.Serve(t, legacyStdio)
	flapping.Handle(wire.Initialized, func(r *raw.Request) value { r.Conn.Close(); return "" })
	good.Tool(lookup, raw.Echo)
	c, belay := connect(t, legacyStdio, flapping.Block("flapping", ""), good.Block("good", pinned))
	e2e.Eventually(t, "its delay has grown too long to wait for", func() bool {
		expect.Is(t, "the other's call", echoed(c.Call("lookup", "")), `{"tenant":"`+secret+`"}`)
		return strings.Contains(belay.Log(), "server is unavailable")
	})
	expect.Is(t, "the number of the other's processes", len(good.Conns()), 1)
	flapping.Tool("steady", says("steady"))
	flapping.Answer(wire.Initialized, "")
	e2e.Eventually(t, "it is back", func() bool { return text(c.Call("steady", "")) == "steady" })
}

func TestProgressAndQuestionsStopTheTimeout(t *testing.T) {
	t.Parallel()
	const timeout = time.Second
	s := raw.Serve(t, legacyHTTP)
	s.Tool("silent", hangs)
	s.Tool("ask", asks(s, wire.Elicit))
	gate := make(chan struct{})
	s.Tool("busy", func(r *raw.Request) value {
		for {
			select {
			case <-gate:
				return sdk.TextResult("done")
			case <-r.Context().Done():
				return ""
			case <-time.After(timeout / 20):
				r.Notify(wire.Progress, `{"progress":1,"progressToken":`+r.Params.Get("_meta", "progressToken")+`}`)
			}
		}
	})
	belay := e2e.Serve(t, agent(t, bare, s.Block("s", fmt.Sprintf("timeout = %q", timeout))))
	c := raw.Dial(t, belay.URL, raw.Options{Capabilities: askable, Answer: func(string, value) value { <-gate; return accept }})
	busy, ask := c.Start(wire.CallTool, wire.WithMeta(raw.Call("busy", ""), wire.MetaProgress, "1")), c.Start(wire.CallTool, raw.Call("ask", ""))
	s.Wait(wire.CallTool, 2)
	fails(t, raw.Dial(t, belay.URL, raw.Options{}).Call("silent", ""), wire.InternalError, "timeout of 1s", "may have run")
	s.Wait(wire.Cancelled, 1)
	close(gate)
	expect.Is(t, "the call with progress", text(busy.Wait()), "done")
	expect.Is(t, "the call that asked", echoed(ask.Wait()), accept)
}

func TestAMebibyteOfStderrHoldsUpNoCall(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("t", says("done"))
	c, _ := connect(t, legacyStdio, bare, shell(s, "s", `head -c 1048576 /dev/zero >&2; exec "$@"`, ""))
	expect.Is(t, "the result", text(c.Call("t", "")), "done")
}

func TestSIGTERMDrainsTheCallsInFlight(t *testing.T) {
	each(t, raw.ClientKinds, func(t *testing.T, kind raw.Kind) {
		s, gate := raw.Serve(t, legacyStdio), make(chan struct{})
		s.Tool(lookup, gated(gate, raw.Echo))
		dir := agent(t, s.Block("s", pinned), probe(`stamp = ["tools/call"]`))
		c, belay := raw.Connect(t, dir, kind.Transport, raw.Options{Modern: kind.Modern})
		var stream *raw.Pending
		if kind.Modern {
			stream = c.Listen(`{"toolsListChanged":true}`)
		}
		p := c.Start(wire.CallTool, raw.Call("lookup", ""))
		s.Wait(wire.CallTool, 1)
		if err := belay.Process.Signal(syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		if stream != nil {
			expect.Is(t, "the end of the stream", stream.Wait().Get("result", "resultType"), `"complete"`)
		}
		close(gate)
		expect.Holds(t, p.Wait(), secret, `"stamped":true`)
		<-belay.Done
		expect.Is(t, "the exit status", belay.ProcessState.ExitCode(), 0)
		names(t, outcomes(t, dir), "ok")
	})
}

func TestAServerThatAnswers400ForAForgottenSessionGetsANewOne(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyHTTP)
	s.Tool("echo", raw.Echo)
	c, _ := listening(t, legacyStdio, s.Block("s", ""))
	expect.Is(t, "the first call", echoed(c.Call("echo", "{}")), "{}")
	forgotten := s.Received(wire.CallTool)[0].Header.Get(wire.HeaderSession)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get(wire.HeaderSession) != forgotten {
			next.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no valid session"}}`)
	})
	fails(t, c.Call("echo", "{}"), -32000, "no valid session")
	c.Wait(wire.ToolsChanged, 1)
	expect.Is(t, "the next call", echoed(c.Call("echo", "{}")), "{}")
}

func TestClientsStopSharingWhenAServerComesBackWithState(t *testing.T) {
	t.Parallel()
	before, after := raw.Serve(t, modernHTTP), raw.Serve(t, legacyHTTP)
	before.Tool("which", says("before"))
	after.Tool("which", says("after"))
	belay := e2e.Serve(t, e2e.Dir(t, "agent \"a\" {\n"+before.Block("s", "")+"}\n"))
	var clients []*raw.Client
	for range 2 {
		c := raw.Dial(t, belay.URL, raw.Options{Capabilities: `{"elicitation":{}}`})
		expect.Is(t, "the first call", text(c.Call("which", "")), "before")
		clients = append(clients, c)
	}
	target, _ := url.Parse(after.URL)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL = target }}
	before.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { proxy.ServeHTTP(w, r) })
	for _, c := range clients {
		e2e.Eventually(t, "the call reaches the new server", func() bool { return text(c.Call("which", "")) == "after" })
	}
	calls := after.Received(wire.CallTool)
	if calls[0].Conn == calls[len(calls)-1].Conn {
		t.Error("two clients that can be asked have one session")
	}
}

func TestACallWaitsForItsServersChangedList(t *testing.T) {
	t.Parallel()
	changing, other, gate := raw.Serve(t, legacyStdio), raw.Serve(t, modernHTTP), make(chan struct{})
	changing.Tool(lookup, raw.Echo)
	other.Tool("other", says("other"))
	c, _ := connect(t, legacyStdio, changing.Block("changing", strings.Replace(pinned, `["lookup"]`, `["lookup", "new"]`, 1)), other.Block("other", ""))
	e2e.Eventually(t, "both have listed", func() bool { return len(c.List(wire.ListTools)) == 2 })
	changing.Handle(wire.ListTools, gated(gate, changing.Default))
	changing.Tool(value(strings.Replace(lookup, "tenant", "account", 1)), raw.Echo)
	changing.Tool("new", says("new"))
	changing.Notify(wire.ToolsChanged, `{"_meta":{"own":true}}`)
	e2e.Eventually(t, "the client has heard", func() bool { return strings.Contains(fmt.Sprint(c.Received(wire.ToolsChanged)), "own") })

	// This call makes a catalog without waiting for the server that has changed.
	expect.Is(t, "the other's call", text(c.Call("other", "")), "other")
	unpinned, added := c.Start(wire.CallTool, raw.Call("lookup", `{"account":"any"}`)), c.Start(wire.CallTool, raw.Call("new", ""))
	expect.Is(t, "the other's next call", text(c.Call("other", "")), "other")
	close(gate)
	fails(t, unpinned.Wait(), wire.InvalidParams, "unknown tool")
	expect.Is(t, "the call of the new tool", text(added.Wait()), "new")
}

func TestAServersPingsDoNotStopTheTimeout(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, legacyHTTP}, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, kind)
		s.Tool("stuck", func(r *raw.Request) value {
			for r.Ask(wire.Ping, "") != "" {
				<-time.After(50 * time.Millisecond)
			}
			return ""
		})
		c, _ := connect(t, legacyStdio, bare, s.Block("s", `timeout = "2s"`))
		fails(t, c.Call("stuck", ""), wire.InternalError, "timeout of 2s")
	})
}

func TestAServerThatIgnoresTheLogLevelIsToldOnce(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("t", says("ran"))
	s.Handle(wire.SetLevel, hangs)
	c, _ := connect(t, legacyStdio, s.Block("s", `timeout = "3s"`))
	c.Do(wire.SetLevel, `{"level":"debug"}`)
	for range 2 {
		expect.Is(t, "a call", text(c.Call("t", "")), "ran")
	}
	expect.Is(t, "the number of times that it was told", len(s.Received(wire.SetLevel)), 1)
}

package protocol_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestAPinnedCallPassesBetweenAllKinds(t *testing.T) {
	pairs(t, func(t *testing.T, client, server raw.Kind) {
		s := raw.Serve(t, server)
		s.Tool(lookup, func(r *raw.Request) value {
			return raw.Echo(r).With("unknown", `[1.10,9007199254740995]`)
		})
		c, _ := connect(t, client, s.Block("s", pinned))
		expect.Lacks(t, c.Do(wire.ListTools, ""), "tenant")

		large := rawjson.String(strings.Repeat("x", 70<<10))
		got := c.Do(wire.CallTool, `{"name":"lookup","novel":1.10,"arguments":{"q":[9007199254740995,1.10,`+large+`],"tenant":"other"},"_meta":{"x/trace":"t"}}`)
		expect.Is(t, "the arguments", echoed(got), `{"q":[9007199254740995,1.10,`+large+`],"tenant":"`+secret+`"}`)
		expect.Is(t, "an unknown member of the result", got.Get("result", "unknown"), `[1.10,9007199254740995]`)
		params := s.Wait(wire.CallTool, 1)[0].Params
		expect.Is(t, "an unknown member of the params", params.Get("novel"), "1.10")
		expect.Is(t, "the client's _meta", params.Get("_meta", "x/trace"), `"t"`)
		expect.Is(t, "the era at the server", params.Get("_meta", wire.MetaVersion).Exists(), server.Modern)
		expect.Is(t, "the era at the client", got.Get("result", "resultType").Exists(), client.Modern)
	})
}

func TestWhatAServerPrintsIsLoggedAndSkipped(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool(lookup, func(r *raw.Request) value {
		r.Write(`{"level":"info","id":` + r.ID + `,"msg":"a line of its log","args":` + r.Args() + `}`)
		return sdk.TextResult("done")
	})
	dir := agent(t, shell(s, "s", `echo ready; exec "$@"`, pinned))
	c, belay := raw.Connect(t, dir, raw.Stdio, raw.Options{})
	expect.Is(t, "the result", text(c.Call("lookup", "")), "done")
	belay.Stop()
	expect.Holds(t, belay.Log(), "text=ready", "--log-level debug")
	expect.Lacks(t, belay.Log(), secret)

	c, belay = raw.Connect(t, dir, raw.Stdio, raw.Options{}, "--log-level", "debug")
	c.Call("lookup", "")
	belay.WaitLog("a line of its log", 1)
}

// shell returns the block of a stdio server that a script starts as "$@".
func shell(s *raw.Server, name, script, settings string) string {
	return fmt.Sprintf("mcp %q {\ncommand = [\"sh\", \"-c\", %q, \"sh\", %q, %q]\n%s\n}\n", name, script, s.Command[0], s.Command[1], settings)
}

func TestFiveMiBArriveWhole(t *testing.T) {
	large := `{"q":` + rawjson.String("é\n"+strings.Repeat("x", 5<<20)) + `}`
	each(t, []raw.Kind{legacyStdio, modernHTTP, {Transport: raw.SSE}}, func(t *testing.T, server raw.Kind) {
		s, client := raw.Serve(t, server), legacyHTTP
		if server.Transport == raw.Stdio {
			client = legacyStdio
		}
		s.Tool(lookup, func(r *raw.Request) value {
			r.Notify(wire.Log, `{"level":"info","data":"so that the reply is a stream"}`)
			return raw.Echo(r)
		})
		c, _ := connect(t, client, bare, s.Block("s", ""))
		expect.Is(t, "the result", echoed(c.Call("lookup", large)), large)
	})
}

func TestEachClientGetsItsOwnIDsAndTokensBack(t *testing.T) {
	t.Parallel()
	s, gate := raw.Serve(t, legacyStdio), make(chan struct{})
	s.Tool("echo", gated(gate, func(r *raw.Request) value {
		r.Notify(wire.Progress, `{"progressToken":`+r.Params.Get("_meta", "progressToken")+`,"progress":1,"message":`+rawjson.String(string(r.Args()))+`}`)
		return raw.Echo(r)
	}))
	belay := e2e.Serve(t, agent(t, bare, s.Block("s", "")))
	ids := []value{`7`, `"7"`, `"a-1"`, `9007199254740995`}
	var checks []func()
	for n, modern := range []bool{false, false, true, true} {
		c := raw.Dial(t, belay.URL, raw.Options{Modern: modern})
		for _, id := range ids {
			args := `{"client":` + rawjson.Int(int64(n)) + `,"id":` + id + `}`
			p := c.Begin(c.Request(id, wire.CallTool, wire.WithMeta(raw.Call("echo", args), wire.MetaProgress, id)))
			checks = append(checks, func() {
				expect.Is(t, "the result", echoed(p.Wait()), args)
				own := slices.DeleteFunc(c.Received(wire.Progress), func(m value) bool { return m.Get("params", "progressToken") != id })
				if len(own) != 1 || own[0].Get("params", "message").Text() != string(args) {
					t.Errorf("the progress of %s is %s", args, own)
				}
			})
		}
	}
	s.Wait(wire.CallTool, len(checks))
	close(gate)
	for _, check := range checks {
		check()
	}
}

// onCall lets a test write the HTTP reply to each call itself.
func onCall(s *raw.Server, reply func(w http.ResponseWriter, id value)) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		if m := rawjson.Own(body); m.Get("method").Text() == wire.CallTool {
			reply(w, m.Get("id"))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func TestEventsAreReadAsTheStandardSays(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyHTTP)
	s.Tool("t", nil)
	onCall(s, func(w http.ResponseWriter, id value) {
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		fmt.Fprintf(w, ": hello\r\n\r\nid: 1\r\ndata:\r\n\r\nevent: other\r\ndata: x\r\n\r\n"+
			"data:{\"jsonrpc\":\"2.0\",\"id\":%s,\r\n: between\r\ndata: \"result\":%s}\r\n\r\n", id, sdk.TextResult("whole"))
	})
	c, _ := connect(t, legacyStdio, bare, s.Block("s", ""))
	expect.Is(t, "the result", text(c.Call("t", "")), "whole")
}

func TestABrokenStreamIsResumedAndTheCallIsNotRepeated(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyHTTP)
	s.Tool("t", nil)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.Header().Set("Content-Type", "text/event-stream")
		if m := rawjson.Own(body); m.Get("method").Text() == wire.CallTool {
			fmt.Fprintf(w, "id: %s\nretry: 1\ndata:\n\n", m.Get("id"))
		} else if id := r.Header.Get("Last-Event-ID"); id != "" {
			fmt.Fprintf(w, "data: {\"jsonrpc\":\"2.0\",\"id\":%s,\"result\":%s}\n\n", id, sdk.TextResult("resumed"))
		} else {
			next.ServeHTTP(w, r)
		}
	})
	c, _ := connect(t, legacyStdio, bare, s.Block("s", ""))
	expect.Is(t, "the result", text(c.Call("t", "")), "resumed")
}

func TestOnlyACallWhoseOwnPostGot404IsSentAgain(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyHTTP)
	s.Tool("echo", raw.Echo)
	c, _ := connect(t, legacyStdio, bare, s.Block("s", ""))
	c.Call("echo", "")

	// The server takes a call and promises its response on another stream.
	taken := make(chan struct{}, 2)
	onCall(s, func(w http.ResponseWriter, _ value) {
		w.Header().Set("Content-Length", "0")
		w.WriteHeader(http.StatusAccepted)
		_ = http.NewResponseController(w).Flush()
		taken <- struct{}{}
	})
	first := c.Start(wire.CallTool, raw.Call("echo", `{"n":1}`))
	<-taken
	s.Intercept(available)
	s.Conns()[0].Close()

	expect.Is(t, "the call after the restart", echoed(c.Call("echo", `{"n":2}`)), `{"n":2}`)
	fails(t, first.Wait(), wire.InternalError, `"s"`, "may have run")
	expect.Is(t, "the number of calls that ran", len(s.Received(wire.CallTool)), 2)
	expect.Is(t, "the number of sessions", len(s.Conns()), 2)
}

func TestRedirectsAreFollowedWithoutCredentialsForAnotherOrigin(t *testing.T) {
	t.Parallel()
	moved, other := raw.Serve(t, modernHTTP), raw.Serve(t, modernHTTP)
	near := raw.Serve(t, legacyHTTP)
	other.Tool("far", says("far"))
	near.Tool("near", says("near"))
	moved.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	near.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/mcp" {
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
			return
		}
		next.ServeHTTP(w, r)
	})
	moved.URL += "?key=hush"
	const headers = `headers = { Authorization = "Bearer hush", X-Api-Key = "hush" }`
	c, _ := connect(t, legacyStdio, bare, moved.Block("moved", headers), near.Block("near", headers))
	expect.Is(t, "the result from the same origin", text(c.Call("near", "")), "near")
	expect.Is(t, "the result from another origin", text(c.Call("far", "")), "far")
	expect.Is(t, "the key at the same origin", near.Wait(wire.CallTool, 1)[0].Header.Get("X-Api-Key"), "hush")
	expect.Lacks(t, fmt.Sprint(other.Wait(wire.CallTool, 1)[0].Header), "hush")
}

func TestACatalogInPagesHasEveryToolOnce(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	tool := func(name value) value { return `{"name":"` + name + `","inputSchema":{}}` }
	s.Handle(wire.ListTools, func(r *raw.Request) value {
		return map[string]value{
			"":  `{"tools":[` + tool("a") + `,` + tool("b") + `],"nextCursor":"1"}`,
			"1": `{"tools":[],"nextCursor":"2"}`,
			"2": `{"tools":[` + tool("b") + `,` + tool("c") + `],"nextCursor":null}`,
		}[r.Params.Get("cursor").Text()]
	})
	c, _ := connect(t, legacyStdio, bare, s.Block("s", ""))
	names(t, c.List(wire.ListTools), "a", "b", "c")
	expect.Lacks(t, c.Do(wire.ListTools, ""), "nextCursor")
	fails(t, c.Do(wire.ListTools, `{"cursor":"1"}`), wire.InvalidParams, "cursor")
}

func TestProgressComesBackAndACancellationReachesTheServer(t *testing.T) {
	pairs(t, func(t *testing.T, client, server raw.Kind) {
		s := raw.Serve(t, server)
		s.Tool("echo", raw.Echo)
		s.Tool("slow", func(r *raw.Request) value {
			r.Notify(wire.Progress, `{"progressToken":`+r.Params.Get("_meta", "progressToken")+`,"progress":0.50}`)
			return hangs(r)
		})
		c, _ := connect(t, client, bare, s.Block("s", ""))
		p := c.Begin(c.Request(`"mine"`, wire.CallTool, wire.WithMeta(raw.Call("slow", ""), wire.MetaProgress, `"token"`)))
		expect.Is(t, "the progress", c.Wait(wire.Progress, 1)[0].Get("params"), `{"progressToken":"token","progress":0.50}`)
		p.Cancel()
		call := s.Wait(wire.CallTool, 1)[0]
		e2e.Eventually(t, "the server's call is cancelled", func() bool { return call.Context().Err() != nil })
		expect.Is(t, "the next call", echoed(c.Call("echo", "{}")), "{}")
		expect.Lacks(t, fmt.Sprint(c.Received("")), `"mine"`)
	})
}

func TestAnOlderServerIsFoundHoweverItTakesTheProbe(t *testing.T) {
	t.Parallel()
	for name, probed := range map[string]raw.Handler{
		"exits":   func(r *raw.Request) value { r.Conn.Close(); return "" },
		"ignores": hangs,
		"answers": func(*raw.Request) value { return "{}" },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := raw.Serve(t, legacyStdio)
			s.Tool("t", says("found"))
			s.Handle(wire.Discover, probed)
			c, _ := connect(t, modernStdio, bare, s.Block("s", ""))
			expect.Is(t, "the result", text(c.Call("t", "")), "found")
			expect.Is(t, "whether it was started again", len(s.Conns()) > 1, name == "exits")
		})
	}
}

func TestPrettyJSONIsRelayedAsOneMessage(t *testing.T) {
	t.Parallel()
	pretty := value(`{"a":[1,{"b":"x\ny"}]}`).Indent()
	lines, web := raw.Serve(t, legacyStdio), raw.Serve(t, legacyHTTP)
	lines.Tool("echo", raw.Echo)
	web.Tool("pretty", func(r *raw.Request) value {
		r.Notify(wire.Log, `{"level":"info","data":`+pretty+`}`)
		return `{"content":[],"structuredContent":` + pretty + `}`
	})
	for _, kind := range []raw.Kind{legacyStdio, legacyHTTP} {
		c, _ := connect(t, kind, bare, lines.Block("lines", ""), web.Block("web", ""))
		expect.Is(t, "a result", echoed(c.Call("pretty", "")).Compact(), pretty.Compact())
		if kind == legacyHTTP {
			expect.Is(t, "the arguments", echoed(c.Call("echo", value(strings.ReplaceAll(string(pretty), "\n", "\r\n")))).Compact(), pretty.Compact())
		}
	}
}

func TestEachMemberOfABatchIsCheckedAndAnswered(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, legacyHTTP}, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, legacyHTTP)
		s.Tool(lookup, raw.Echo)
		s.Tool("hidden", raw.Echo)
		c, _ := raw.Connect(t, agent(t, s.Block("s", pinned)), kind.Transport, raw.Options{Version: "2025-03-26"})
		expect.Is(t, "the version", c.Greeting.Get("protocolVersion"), `"2025-03-26"`)
		c.Send(rawjson.Array(
			raw.Message("1", wire.CallTool, raw.Call("lookup", `{"tenant":"other"}`)),
			raw.Message("2", wire.CallTool, raw.Call("hidden", "")),
			raw.Message("3", wire.CallTool, raw.Call("lookup", `{"q":1,"q":2}`)),
			raw.Message("", wire.CallTool, raw.Call("lookup", `{"tenant":"other"}`)),
			"5",
		))
		got := slices.Collect(c.Wait("", 2)[1].Elements())
		if len(got) != 4 {
			t.Fatalf("the responses are %s", got)
		}
		expect.Is(t, "the first", echoed(got[0]), `{"tenant":"`+secret+`"}`)
		fails(t, got[1], wire.InvalidParams, "unknown tool")
		fails(t, got[2], wire.InvalidParams, "/q")
		fails(t, got[3], wire.InvalidRequest)
		expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 1)
	})
}

func TestADisconnectionCancelsNothingInTheOlderEra(t *testing.T) {
	t.Parallel()
	s, gate := raw.Serve(t, legacyStdio), make(chan struct{})
	s.Tool("slow", gated(gate, raw.Echo))
	dir := agent(t, s.Block("s", ""))
	c, belay := raw.Connect(t, dir, raw.HTTP, raw.Options{})
	p := c.Start(wire.CallTool, raw.Call("slow", ""))
	s.Wait(wire.CallTool, 1)
	p.Disconnect()
	p.Wait()

	// A modern client's later disconnection has its effect first.
	later := raw.Dial(t, belay.URL, raw.Options{Modern: true}).Start(wire.CallTool, raw.Call("slow", ""))
	id := s.Wait(wire.CallTool, 2)[1].ID
	later.Disconnect()
	expect.Is(t, "the cancelled request", s.Wait(wire.Cancelled, 1)[0].Params.Get("requestId"), id)
	close(gate)
	belay.Stop()
	names(t, outcomes(t, dir), "cancelled", "ok")
}

// outcomes returns those of the events of calls, sorted.
func outcomes(t *testing.T, dir string) (all []string) {
	for _, event := range e2e.Events(t, filepath.Join(dir, ".belay")) {
		if event.Get("method").Text() == wire.CallTool {
			all = append(all, event.Get("outcome").Text())
		}
	}
	slices.Sort(all)
	return all
}

func TestRequestsAreAnsweredAfterTheEndOfInput(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernStdio}, func(t *testing.T, kind raw.Kind) {
		s, gate := raw.Serve(t, legacyStdio), make(chan struct{})
		s.Tool("slow", gated(gate, raw.Echo))
		c, belay := connect(t, kind, s.Block("s", ""))
		var calls []*raw.Pending
		for range 20 {
			calls = append(calls, c.Start(wire.CallTool, raw.Call("slow", "{}")))
		}
		c.Close()
		s.Wait(wire.CallTool, len(calls))
		close(gate)
		for _, p := range calls {
			expect.Is(t, "a result", echoed(p.Wait()), "{}")
		}
		<-belay.Done
		expect.Is(t, "the exit status", belay.ProcessState.ExitCode(), 0)
	})
}

func TestAMalformedMessageGetsAnErrorAndTheConnectionLives(t *testing.T) {
	each(t, raw.ClientKinds, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, modernHTTP)
		s.Tool("t", says("alive"))
		c, _ := connect(t, kind, bare, s.Block("s", ""))
		for message, code := range map[value]int64{
			`hello`: wire.ParseError,
			`{"jsonrpc":"2.0","id":1,"method":"ping"`:                        wire.ParseError,
			"{\"jsonrpc\":\"2.0\",\"id\":1,\"x\":\"\xff\",\"method\":\"a\"}": wire.ParseError,
			`{"id":1,"method":"ping"}`:                                       wire.InvalidRequest,
			`{"jsonrpc":"2.0","id":null,"method":"ping"}`:                    wire.InvalidRequest,
			`{"jsonrpc":"2.0","id":1,"method":7}`:                            wire.InvalidRequest,
			`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":[]}`:     wire.InvalidParams,
			`[]`: wire.InvalidRequest,
			`42`: wire.InvalidRequest,
		} {
			before := len(c.Received(""))
			c.Send(message)
			fails(t, c.Wait("", before+1)[before], code)
		}
		expect.Is(t, "the next call", text(c.Call("t", "")), "alive")
	})
}

func TestProgressOnTheStandaloneStreamReachesItsCall(t *testing.T) {
	t.Parallel()
	s, heard := raw.Serve(t, legacyHTTP), make(chan struct{})
	s.Tool("t", func(r *raw.Request) value {
		r.Conn.Write(raw.Message("", wire.Progress, `{"progress":1,"progressToken":`+r.Params.Get("_meta", "progressToken")+`}`))
		return gated(heard, says("done"))(r)
	})
	c, _ := connect(t, modernHTTP, bare, s.Block("s", ""))
	p := c.Start(wire.CallTool, wire.WithMeta(raw.Call("t", ""), wire.MetaProgress, `"mine"`))
	expect.Is(t, "the token", c.Wait(wire.Progress, 1)[0].Get("params", "progressToken"), `"mine"`)
	close(heard)
	expect.Is(t, "the result", text(p.Wait()), "done")
}

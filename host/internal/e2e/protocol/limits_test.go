package protocol_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestAMessagePastTheLimitIsRefusedAndTheConnectionLives(t *testing.T) {
	t.Parallel()
	huge := `{"q":"` + value(strings.Repeat("x", limit.Message)) + `"}`
	for _, kind := range []raw.Kind{legacyStdio, legacyHTTP} {
		s := raw.Serve(t, kind)
		s.Tool("echo", raw.Echo)
		s.Tool("huge", func(*raw.Request) value { return huge })
		c, _ := connect(t, kind, bare, s.Block("s", ""))
		if kind.Transport == raw.Stdio {
			fails(t, c.Call("echo", huge), wire.InvalidRequest, "limit of 64 MiB")
		} else {
			r := c.HTTPRequest(http.MethodPost, huge)
			r.Header.Set("Expect", "100-continue")
			status, body := post(t, r)
			expect.Is(t, "the status", status, http.StatusRequestEntityTooLarge)
			fails(t, body, wire.InvalidRequest, "limit of 64 MiB")
		}
		fails(t, c.Call("huge", ""), wire.InternalError, "ran the request", "limit of 64 MiB")
		expect.Is(t, "the next call", echoed(c.Call("echo", "{}")), "{}")
		expect.Is(t, "the number of connections", len(s.Conns()), 1)
	}
}

func TestLimitsOfOneRequest(t *testing.T) {
	t.Parallel()
	deep := func(levels int) value {
		return value(`{"q":` + strings.Repeat("[", levels) + strings.Repeat("]", levels) + `}`)
	}
	s := raw.Serve(t, modernStdio)
	s.Tool("echo", raw.Echo)
	s.Tool("deep", func(*raw.Request) value { return deep(1 << 20) })
	s.Tool("endless", func(*raw.Request) value {
		return `{"resultType":"input_required","inputRequests":{"it":{"method":"elicitation/create","params":{}}}}`
	})
	s.Tool("curious", func(*raw.Request) value {
		var all rawjson.Object
		for i := range limit.Asks + 1 {
			all.Add(strconv.Itoa(i), `{"method":"elicitation/create"}`)
		}
		return `{"resultType":"input_required","inputRequests":` + all.Value() + `}`
	})
	belay := e2e.Serve(t, agent(t, s.Block("s", ""), probe("")))
	eras(t, belay, person("ann", false), func(t *testing.T, c *raw.Client) {
		expect.Is(t, "arguments at the limit", echoed(c.Call("echo", deep(rawjson.MaxDepth-3))), deep(rawjson.MaxDepth-3))
		fails(t, c.Call("echo", deep(rawjson.MaxDepth-2)), wire.InvalidRequest, "limit of 1000 levels")
		fails(t, c.Call("deep", ""), wire.InternalError, "limit of 1000 levels")
		fails(t, c.Call("endless", ""), wire.InternalError, "limit of 32 times")
		expect.Holds(t, text(c.Call("echo", `{"probe":"recurse"}`)), "limit of 8 levels")
		if !c.Modern {
			fails(t, c.Call("curious", ""), wire.InternalError, "limit of 256 questions")
			before := len(c.Received(""))
			c.Send(rawjson.Array(slices.Repeat([]value{raw.Message("1", wire.Ping, "")}, limit.Batch+1)...))
			fails(t, c.Wait("", before+1)[before], wire.InvalidRequest, "limit of 1000 messages")
		}
	})
}

func TestAListPastALimitCostsOnlyItsServer(t *testing.T) {
	t.Parallel()
	for said, list := range map[string]raw.Handler{
		"limit of 50000 tools": func(*raw.Request) value {
			return `{"tools":` + rawjson.Array(slices.Repeat([]value{"{}"}, limit.Items+1)...) + `}`
		},
		"limit of 5000 pages": func(r *raw.Request) value { return `{"tools":[],"nextCursor":"` + r.ID + `"}` },
	} {
		good, bad := raw.Serve(t, modernHTTP), raw.Serve(t, modernHTTP)
		good.Tool("good", raw.Echo)
		bad.Handle(wire.ListTools, list)
		c, belay := connect(t, legacyStdio, bare, bad.Block("bad", ""), good.Block("good", ""))
		names(t, c.List(wire.ListTools), "good")
		belay.WaitLog(said, 1)
	}
}

func TestTheLimitOfCallsInFlight(t *testing.T) {
	t.Parallel()
	s, gate := raw.Serve(t, modernStdio), make(chan struct{})
	s.Tool("slow", gated(gate, raw.Echo))
	c, _ := connect(t, modernStdio, bare, s.Block("s", ""))
	c.List(wire.ListTools)
	for range limit.Calls {
		c.Start(wire.CallTool, raw.Call("slow", "{}"))
	}
	s.Wait(wire.CallTool, limit.Calls)
	fails(t, c.Call("slow", ""), wire.InternalError, "limit of 4096 requests")
	close(gate)
	c.Wait("", limit.Calls+2)
	expect.Is(t, "the next call", echoed(c.Call("slow", "{}")), "{}")
}

// fill makes n requests, many at a time, and returns the last of the responses.
func fill(t *testing.T, c *raw.Client, n int, method string, params func(i int) value) (last value) {
	t.Helper()
	for done := 0; done < n; {
		before, batch := len(c.Received("")), min(n-done, 1000)
		for range batch {
			c.Start(method, params(done))
			done++
		}
		for _, last = range c.Wait("", before+batch)[before:] {
			if !last.Get("result").Exists() {
				t.Fatalf("a request within the limit got %s", last)
			}
		}
	}
	return last
}

func TestTheLimitsOfSubscriptionsAndTasks(t *testing.T) {
	t.Parallel()
	s := full(t, legacyStdio, "a")
	s.Tool("task", func(r *raw.Request) value { return `{"task":{"taskId":"` + r.ID + `"}}` })
	c, _ := connect(t, legacyStdio, bare, s.Block("s", ""))
	resource := func(i int) value { return value(fmt.Sprintf(`{"uri":"doc://%d"}`, i)) }
	fill(t, c, limit.Subscriptions, wire.Subscribe, resource)
	fails(t, c.Do(wire.Subscribe, resource(-1)), wire.InternalError, "limit of 1024 subscriptions")
	fill(t, c, limit.Tasks, wire.CallTool, func(int) value { return raw.Call("task", "") })
	fails(t, c.Call("task", ""), wire.InternalError, "limit of 10000 tasks")
}

func TestTheLimitOfParkedCalls(t *testing.T) {
	t.Parallel()
	s, params := raw.Serve(t, modernStdio), raw.Call("ask", "")
	s.Tool("ask", asks(s, wire.Elicit))
	// A question that a plugin wants to see is put to the client by parked work.
	dir := agent(t, `chain = ["probe"]`, s.Block("s", ""), probe("timeout = \"1m\"\nstamp = [\"elicitation/create\"]"))
	c, _ := raw.Connect(t, dir, raw.Stdio, raw.Options{Modern: true, Capabilities: askable})
	last := fill(t, c, limit.Parked, wire.CallTool, func(int) value { return params })
	fails(t, c.Do(wire.CallTool, params), wire.InternalError, "limit of 1024 calls")
	expect.Holds(t, c.Do(wire.CallTool, next(params, last, accept)), "accept")
}

func TestTheLimitOfProcesses(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("t", says("ran"))
	belay := e2e.Serve(t, agent(t, bare, s.Block("s", "")))
	var last *raw.Client
	for range limit.Processes - 1 { // one is there for the clients that share
		last = raw.Dial(t, belay.URL, person("ann", false))
	}
	expect.Is(t, "the last client's call", text(last.Call("t", "")), "ran")
	extra := raw.Dial(t, belay.URL, person("bob", false))
	fails(t, extra.Call("t", ""), wire.InternalError, "limit of 128 connections", "shared = true")
	last.Close()
	e2e.Eventually(t, "the next client has the place", func() bool { return text(extra.Call("t", "")) == "ran" })
}

func TestASlowReaderHoldsUpNobodyElse(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("echo", raw.Echo)
	flooded := make(chan struct{})
	s.Tool("flood", func(r *raw.Request) value {
		note := raw.Message("", wire.Progress, `{"progress":1,"progressToken":`+r.Params.Get("_meta", "progressToken")+`,"message":"`+value(strings.Repeat("x", 1<<20))+`"}`)
		for range 3 * limit.Backlog >> 20 {
			r.Write(note)
		}
		close(flooded)
		return hangs(r)
	})
	c, _ := connect(t, modernHTTP, bare, s.Block("s", ""))
	unread, err := http.DefaultClient.Do(c.HTTPRequest(http.MethodPost, c.Request("", wire.CallTool, wire.WithMeta(raw.Call("flood", ""), wire.MetaProgress, "1"))))
	if err != nil {
		t.Fatal(err)
	}
	defer unread.Body.Close()
	<-flooded
	expect.Is(t, "a call behind the flood", echoed(c.Call("echo", "{}")), "{}")
	if rest, err := io.ReadAll(unread.Body); err == nil { // else the limit on a write came first
		expect.Holds(t, string(rest[max(len(rest)-500, 0):]), "limit of 16 MiB")
	}
	s.Wait(wire.Cancelled, 1)
}

func TestTasksThatAreOverLeaveRoomForOthers(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("task", func(r *raw.Request) value { return `{"task":{"taskId":"` + r.ID + `"}}` })
	s.Answer("tasks/cancel", `{"status":"cancelled"}`)
	c, belay := connect(t, legacyHTTP, bare, s.Block("s", ""))
	id := c.Call("task", "").Get("result", "task", "taskId")
	batch := slices.Repeat([]value{""}, limit.Batch)
	for range limit.Tasks / limit.Batch {
		for i := range batch {
			batch[i] = c.Request("", wire.CallTool, raw.Call("task", ""))
		}
		c.Send(rawjson.Array(batch...))
	}
	fails(t, c.Call("task", ""), wire.InternalError, "limit of 10000 tasks")
	c.Do("tasks/cancel", `{"taskId":`+id+`}`)
	expect.Holds(t, c.Call("task", ""), "taskId")
	c.Close()
	expect.Holds(t, raw.Dial(t, belay.URL, raw.Options{}).Call("task", ""), "taskId")
}

func TestAModernServersProcessCountsOnce(t *testing.T) {
	t.Parallel()
	s, tokens := raw.Serve(t, modernStdio), make([]string, limit.Processes/2+1)
	s.Tool("t", says("ran"))
	source := "agent \"a\" {\n" + bare + s.Block("s", "") + "}\nauth {\n"
	for i := range tokens {
		tokens[i] = rand.Text() + rand.Text()
		source += fmt.Sprintf("token \"caller-%d\" { value = %q }\n", i, tokens[i])
	}
	belay := e2e.Serve(t, e2e.Dir(t, source+"}\n"))
	for _, token := range tokens {
		c := raw.Dial(t, belay.URL, raw.Options{Modern: true, Header: http.Header{"Authorization": {"Bearer " + token}}})
		expect.Is(t, "the call", text(c.Call("t", "")), "ran")
	}
}

func TestOpenListensDoNotFillAStdioConnection(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool("t", says("ran"))
	c, _ := connect(t, modernStdio, bare, s.Block("s", ""))
	for range limit.Subscriptions {
		c.Start(wire.Listen, `{"notifications":{}}`)
	}
	c.Wait(wire.Acknowledged, limit.Subscriptions)
	fails(t, c.Do(wire.Listen, `{"notifications":{}}`), wire.InternalError, "limit of 1024")
	expect.Is(t, "a call", text(c.Call("t", "")), "ran")
}

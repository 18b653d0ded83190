package protocol_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestAServersRequestReachesOnlyTheClientThatCausedIt(t *testing.T) {
	each(t, raw.ServerKinds, func(t *testing.T, kind raw.Kind) {
		s, gate := raw.Serve(t, kind), make(chan struct{})
		s.Tool("ask", gated(gate, asks(s, wire.Elicit)))
		belay := e2e.Serve(t, agent(t, bare, s.Block("s", "")))
		const clients = 6
		var calls sync.WaitGroup
		for i := range clients {
			name := strconv.Itoa(i)
			c := raw.Dial(t, belay.URL, person(name, i%2 == 0))
			calls.Go(func() {
				expect.Is(t, "the answer", echoed(c.Call("ask", value(`{"q":`+name+`}`))), answerOf(name, wire.Elicit, name))
			})
		}
		want := clients
		if kind == modernStdio {
			want = clients/2 + 1 // between stateless sides, one process serves all
		}
		expect.Is(t, "the number of connections", connections(s.Wait(wire.CallTool, clients)), want)
		close(gate)
		calls.Wait()
	})
}

func connections(requests []*raw.Request) int {
	seen := map[*raw.Conn]bool{}
	for _, r := range requests {
		seen[r.Conn] = true
	}
	return len(seen)
}

func TestProcessesAreReusedAndClosedWithTheirClient(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("t", raw.Echo)
	belay := e2e.Serve(t, agent(t, bare, s.Block("s", "")))
	process := func(c *raw.Client) *raw.Conn {
		c.Call("t", "")
		calls := s.Received(wire.CallTool)
		return calls[len(calls)-1].Conn
	}
	dial := func(options raw.Options) *raw.Client { return raw.Dial(t, belay.URL, options) }
	common, leased := process(dial(raw.Options{})), process(dial(person("ann", true)))
	expect.Is(t, "whether clients that cannot be asked share", process(dial(raw.Options{Modern: true})) == common, true)
	expect.Is(t, "whether stateless clients take turns", process(dial(person("bob", true))) == leased && leased != common, true)

	c := dial(person("eve", false))
	own := process(c)
	expect.Is(t, "whether a client that can be asked keeps its own", own == process(c) && own != common && own != leased, true)
	c.Close()
	e2e.Eventually(t, "its process ends", own.Closed)
}

func TestACancelledCallCostsTheNextClientNothing(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("slow", hangs)
	s.Tool("ask", asks(s, wire.Elicit))
	c, _ := raw.Connect(t, agent(t, bare, s.Block("s", "")), raw.HTTP, person("ann", true))
	p := c.Start(wire.CallTool, raw.Call("slow", ""))
	s.Wait(wire.CallTool, 1)
	p.Cancel()
	s.Wait(wire.Cancelled, 1)
	expect.Is(t, "the answer", echoed(c.Call("ask", "")), answerOf("ann", wire.Elicit, ""))
}

func TestOnASharedProcessARequestIsRefusedUnlessItsClientIsKnown(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("slow", hangs)
	s.Tool("ask", func(r *raw.Request) value {
		r.Notify(wire.Log, `{"level":"error","data":"private"}`)
		return asks(s, wire.Elicit)(r)
	})
	belay := e2e.Serve(t, agent(t, bare, s.Block("s", "shared = true")))
	ann, bob := raw.Dial(t, belay.URL, person("ann", false)), raw.Dial(t, belay.URL, person("bob", false))
	expect.Is(t, "the answer", echoed(ann.Call("ask", "")), answerOf("ann", wire.Elicit, ""))

	p := bob.Start(wire.CallTool, raw.Call("slow", ""))
	s.Wait(wire.CallTool, 2)
	fails(t, echoed(ann.Call("ask", "")), wire.InvalidRequest, "cannot tell which client")
	p.Cancel()
	s.Wait(wire.Cancelled, 1)
	// The server may still be at the cancelled call.
	fails(t, echoed(ann.Call("ask", "")), wire.InvalidRequest, "cannot tell which client")
	expect.Is(t, "what reached the other client", len(bob.Received(wire.Elicit))+len(bob.Received(wire.Log)), 0)
	expect.Is(t, "the number of processes", len(s.Conns()), 1)
}

func TestClientsThatShareKeepTheirOwnLogLevels(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernStdio}, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, kind)
		s.Tool("log", func(r *raw.Request) value {
			least := r.Params.Get("_meta", wire.MetaLogLevel)
			for _, set := range s.Received(wire.SetLevel) {
				least = set.Params.Get("level")
			}
			for _, level := range []string{"debug", "warning", "error"} {
				if wire.Severity(level) >= wire.Severity(least.Text()) {
					r.Notify(wire.Log, `{"data":0,"level":`+rawjson.String(level)+`}`)
				}
			}
			return raw.Echo(r)
		})
		belay := e2e.Serve(t, agent(t, bare, s.Block("s", "")))
		for _, test := range []struct {
			modern bool
			level  value
			want   int
		}{{false, `"error"`, 1}, {true, `"warning"`, 2}, {false, `"debug"`, 3}, {false, `"error"`, 1}, {true, "", 0}} {
			c, params := raw.Dial(t, belay.URL, raw.Options{Modern: test.modern}), raw.Call("log", "")
			if test.modern {
				params = wire.WithMeta(params, wire.MetaLogLevel, test.level)
			} else {
				c.Do(wire.SetLevel, `{"level":`+test.level+`}`)
			}
			c.Do(wire.CallTool, params)
			expect.Is(t, "the number of messages at "+string(test.level), len(c.Received(wire.Log)), test.want)
		}
		expect.Is(t, "the number of processes", len(s.Conns()), 1)
	})
}

// subscribe subscribes in the client's era, and returns what undoes that.
func subscribe(t *testing.T, c *raw.Client, uri value) (undo func()) {
	if c.Modern {
		return c.Listen(`{"resourceSubscriptions":["` + uri + `"]}`).Cancel
	}
	expect.Is(t, "the result of subscribing", c.Do(wire.Subscribe, `{"uri":"`+uri+`"}`).Get("result"), "{}")
	return func() { c.Do(wire.Unsubscribe, `{"uri":"`+uri+`"}`) }
}

// subscribed returns how many subscriptions to a resource the server's live connections have.
func subscribed(s *raw.Server, uri string) (n int) {
	for method, adds := range map[string]int{wire.Subscribe: 1, wire.Unsubscribe: -1, wire.Listen: 1} {
		for _, r := range s.Received(method) {
			if strings.Contains(string(r.Params), uri) && !r.Conn.Closed() && (method != wire.Listen || r.Context().Err() == nil) {
				n += adds
			}
		}
	}
	return n
}

func TestClientsThatShareKeepTheirOwnSubscriptions(t *testing.T) {
	each(t, raw.ServerKinds, func(t *testing.T, kind raw.Kind) {
		s := full(t, kind, "a")
		belay := e2e.Serve(t, agent(t, bare, s.Block("s", "")))
		old, modern := raw.Dial(t, belay.URL, raw.Options{}), raw.Dial(t, belay.URL, raw.Options{Modern: true})
		update := func(uri string) {
			if !kind.Modern {
				s.Notify(wire.Updated, `{"uri":`+rawjson.String(uri)+`}`)
			}
			for _, r := range s.Received(wire.Listen) {
				if strings.Contains(string(r.Params), uri) && r.Context().Err() == nil {
					r.Notify(wire.Updated, wire.WithMeta(`{"uri":`+rawjson.String(uri)+`}`, wire.MetaSubscription, r.ID))
				}
			}
		}
		heard := func(c *raw.Client, uris ...string) {
			t.Helper()
			var got []string
			for _, m := range c.Wait(wire.Updated, len(uris)) {
				got = append(got, m.Get("params", "uri").Text())
			}
			names(t, got, uris...)
		}
		subscribe(t, old, "doc://old")
		undoOld, undoModern := subscribe(t, old, "doc://both"), subscribe(t, modern, "doc://both")
		update("doc://old")
		heard(old, "doc://old")
		update("doc://both")
		heard(old, "doc://old", "doc://both")
		heard(modern, "doc://both")

		undoOld()
		update("doc://both")
		heard(modern, "doc://both", "doc://both")
		update("doc://old")
		heard(old, "doc://old", "doc://both", "doc://old")
		undoModern()
		e2e.Eventually(t, "the server is unsubscribed", func() bool { return subscribed(s, "doc://both") == 0 })

		for _, conn := range s.Conns() {
			conn.Close()
		}
		e2e.Eventually(t, "a server that is back is subscribed again", func() bool { return subscribed(s, "doc://old") == 1 })
		old.Close()
		e2e.Eventually(t, "a client that has left is unsubscribed", func() bool { return subscribed(s, "doc://old") == 0 })
	})
}

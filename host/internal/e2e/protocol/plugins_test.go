package protocol_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
)

func TestAPluginSeesAndEditsAnyMethodInBothDirections(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernHTTP}, func(t *testing.T, kind raw.Kind) {
		s, trail := full(t, kind, "a"), filepath.Join(t.TempDir(), "trail")
		s.Tool("ask", func(r *raw.Request) value {
			r.Notify(wire.Progress, `{"progress":1,"progressToken":`+r.Params.Get("_meta", "progressToken")+`}`)
			r.Notify("notifications/novel", "{}")
			return asks(s, wire.Elicit)(r)
		})
		s.Tool("sample", asks(s, wire.Sample))
		belay := e2e.Serve(t, agent(t, s.Block("s", ""), probe(fmt.Sprintf(`trail = %q
			stamp = ["prompts/get", "prompts/list", "a/novel", "elicitation/create", "notifications/progress"]
			deny  = ["resources/read", "sampling/createMessage", "notifications/novel"]`, trail))))
		eras(t, belay, raw.Options{Capabilities: askable, Answer: func(_ string, params value) value { return `{"asked":` + params + `}` }}, func(t *testing.T, c *raw.Client) {
			for _, method := range []string{wire.GetPrompt, "a/novel"} {
				expect.Holds(t, c.Do(method, `{"name":"a"}`), `"params":{"name":"a","stamped":true},"stamped":true`)
			}
			expect.Holds(t, c.Do(wire.ListPrompts, ""), `"stamped":true`)
			fails(t, c.Do(wire.Read, `{"uri":"doc://a"}`), wire.InternalError, "the probe says no")

			got := c.Do(wire.CallTool, wire.WithMeta(raw.Call("ask", ""), wire.MetaProgress, "1"))
			expect.Is(t, "the answer", echoed(got), `{"asked":{"message":"","stamped":true},"stamped":true}`)
			expect.Holds(t, c.Wait(wire.Progress, 1)[0], `"stamped":true`)
			expect.Is(t, "the number of denied notifications", len(c.Received("notifications/novel")), 0)
			expect.Holds(t, c.Call("sample", ""), "the probe says no")

			c.Do(wire.Ping, "")
			c.Do(wire.Complete, `{"ref":{"type":"ref/prompt","name":"a"}}`)
			subscribe(t, c, "doc://a")
			s.Notify(wire.Updated, `{"uri":"doc://a"}`)
			c.Wait(wire.Updated, 1)
		})
		belay.Stop()
		expect.Is(t, "the number of denied reads at the server", len(s.Received(wire.Read)), 0)
		seen, _ := os.ReadFile(trail)
		expect.Holds(t, string(seen), "client initialize ok", "client notifications/initialized", "client ping ok", "client tools/list ok",
			"client completion/complete ok", "client resources/subscribe ok", "client resources/read denied", "client a/novel ok",
			"server elicitation/create ok", "server sampling/createMessage denied", "server notifications/resources/updated")
	})
}

func TestACheckThatCannotRunDenies(t *testing.T) {
	t.Parallel()
	s, gate := raw.Serve(t, modernHTTP), make(chan struct{})
	s.Tool(lookup, gated(gate, raw.Echo))
	s.Tool("hidden", raw.Echo)
	c, _ := connect(t, legacyStdio, s.Block("s", pinned), probe(`timeout = "2s"`))
	inFlight := c.Start(wire.CallTool, raw.Call("lookup", ""))
	s.Wait(wire.CallTool, 1)
	for act, reason := range map[value]string{
		"panic": "probe check could not run", "hang": "2s", "redirect": "changed the request's name", "respell": "two readings",
	} {
		expect.Holds(t, text(c.Call("lookup", `{"probe":"`+act+`"}`)), "Denied", reason)
	}
	close(gate)
	expect.Is(t, "the call in flight", echoed(inFlight.Wait()), `{"tenant":"`+secret+`"}`)
	expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 1)
}

func TestOnFailureAllowsFailuresButNotDenials(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool(lookup, raw.Echo)
	c, belay := connect(t, legacyStdio, s.Block("s", pinned), probe("on_failure = \"allow\"\ndeny = [\"tools/call\"]"))
	expect.Is(t, "the arguments", echoed(c.Call("lookup", `{"probe":"panic"}`)), `{"probe":"panic","tenant":"`+secret+`"}`)
	belay.WaitLog("a check could not run, and the exchange passes", 1)
	expect.Holds(t, text(c.Call("lookup", "")), "the probe says no")
}

func TestInAuditModeAVerdictIsLoggedAndNotApplied(t *testing.T) {
	t.Parallel()
	for setting, logged := range map[string]string{"deny": "would deny", "withhold": "would deny", "ask": "would ask", "stamp": "would edit"} {
		t.Run(setting, func(t *testing.T) {
			s := raw.Serve(t, modernHTTP)
			s.Tool("t", says("untouched"))
			c, belay := connect(t, legacyStdio, `chain = ["probe"]`, s.Block("s", ""), probe("mode = \"audit\"\n"+setting+` = ["tools/call"]`))
			for _, args := range []value{"", `{"probe":"panic"}`} {
				expect.Is(t, "the result", c.Call("t", args).Get("result"), sdk.TextResult("untouched"))
			}
			expect.Lacks(t, s.Wait(wire.CallTool, 1)[0].Text, "stamped")
			belay.WaitLog(logged, 1)
		})
	}
}

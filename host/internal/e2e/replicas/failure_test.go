//go:build integration && unix

package replicas_test

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestKillingAReplicaLosesOnlyItsCallsInFlight(t *testing.T) {
	server, gate := crm(t), make(chan struct{})
	server.Tool("refund", finds)
	server.Tool("slow", func(r *raw.Request) value {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
		return sdk.TextResult("done")
	})
	c := start(t, server.Block("crm", `confirm = ["refund"]`), handles, blocking)
	doomed := raw.Dial(t, c.replicas[0].URL, raw.Options{Modern: true, Capabilities: forms})
	minted := handle.FindString(string(doomed.Call("lookup", "{}")))
	refund := raw.Call("refund", "{}")
	approved := accepted(refund, doomed.Do(wire.CallTool, refund))
	older := raw.Dial(t, c.url, raw.Options{})
	e2e.Eventually(t, "the first events are written", func() bool { return len(c.events(0, wire.CallTool)) == 2 })

	lost, kept := doomed.Start(wire.CallTool, raw.Call("slow", "{}")), c.at(1).Start(wire.CallTool, raw.Call("slow", "{}"))
	server.Wait(wire.CallTool, 3)
	if err := c.replicas[0].Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-c.replicas[0].Done
	close(gate)
	expect.Is(t, "whether its call has a result", lost.Wait().Get("result").Exists(), false)
	expect.Holds(t, kept.Wait(), "done")

	client := c.client(forms)
	expect.Holds(t, client.Call("lookup", linked), "its result was blocked")
	expect.Lacks(t, client.Call("lookup", `{"session_id":`+rawjson.String(minted)+`}`), "ses_")
	expect.Holds(t, client.Do(wire.CallTool, approved), "found")
	expect.Holds(t, older.Call("lookup", "{}"), "found")
	expect.Is(t, "the calls at the server, none of them repeated", len(server.Received(wire.CallTool)), 7)
	c.stop()
	expect.Is(t, "the calls in the handle's session", c.sessions()[minted], 2)
}

var outages = map[string]func(*link){"cut": (*link).cut, "frozen": (*link).freeze}

func TestTheDatabaseGoesAwayAndComesBack(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			server := crm(t)
			server.Tool("refund", finds)
			c := start(t, server.Block("crm", `confirm = ["refund"]`), handles, blocking)
			client, refund := c.client(forms), raw.Call("refund", "{}")
			for range c.replicas {
				client.Call("lookup", "{}")
				client.Call("lookup", "{}")
			}
			approved := accepted(refund, client.Do(wire.CallTool, refund))

			outage(c.link)
			checked, approving := client.Start(wire.CallTool, raw.Call("lookup", linked)), client.Start(wire.CallTool, approved)
			for range 4 {
				expect.Holds(t, client.Call("lookup", "{}"), "found", "ses_")
			}
			expect.Holds(t, checked.Wait(), "the drift check could not run", "state store")
			expect.Holds(t, approving.Wait().Get("error", "message"), "state store")

			c.link.mend()
			e2e.Eventually(t, "the check runs again", func() bool {
				return strings.Contains(string(client.Call("lookup", linked)), "its result was blocked")
			})
			e2e.Eventually(t, "approvals work again", func() bool {
				return strings.Contains(string(client.Do(wire.CallTool, accepted(refund, client.Do(wire.CallTool, refund)))), "found")
			})

			outage(c.link)
			for _, replica := range c.replicas {
				expect.Is(t, "the exit status without a database", replica.Stop(), 0)
			}
			expect.Is(t, "the number of warnings", strings.Count(c.stop(), drift), 1)
		})
	}
}

func TestWithoutTheDatabaseACheckFailsAsOnFailureSays(t *testing.T) {
	c := start(t, crm(t).Block("crm", ""), "plugin \"drift\" {\non_result = \"block\"\non_failure = \"allow\"\n}")
	c.at(0).Call("lookup", "{}")
	c.link.cut()
	expect.Holds(t, c.at(0).Call("lookup", linked), "resource_link")
	c.replicas[0].WaitLog("a check could not run, and the exchange passes", 1)
}

func TestWithoutTheDatabaseOnlyAContestedNewNameWaits(t *testing.T) {
	first, second := crm(t), raw.Serve(t, modernHTTP)
	c := start(t, first.Block("first", ""), second.Block("second", `allow = ["both"]`))
	client := c.at(0)
	client.List(wire.ListTools)
	c.link.cut()
	first.Tool("own", finds)
	first.Tool("both", finds)
	expect.Is(t, "the catalog", strings.Join(client.List(wire.ListTools), " "), "lookup own")
	expect.Holds(t, client.Call("own", "{}"), "found")
	expect.Holds(t, client.Call("both", "{}"), "withheld for now", "state store")
	c.link.mend()
	expect.Holds(t, client.Call("both", "{}"), "found")
}

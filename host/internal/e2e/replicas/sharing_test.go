//go:build integration && unix

package replicas_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	handles        = `plugin "session" { handles = true }`
	blocking       = `plugin "drift" { on_result = "block" }`
	forms    value = `{"elicitation":{"form":{}}}`
)

// accepted returns the next round of a call, in which every question is answered yes.
func accepted(call, asking value) value {
	for key := range asking.Get("result", "inputRequests").Members() {
		call = call.WithPath([]string{"inputResponses", key}, `{"action":"accept","content":{}}`)
	}
	return call.With("requestState", asking.Get("result", "requestState"))
}

func TestAHandleMintedOnOneJoinsOnTheOther(t *testing.T) {
	c := start(t, crm(t).Block("crm", ""), handles)
	client := c.client("")
	minted := handle.FindString(string(client.Call("lookup", "{}")))
	expect.Is(t, "the result with a handle", sdk.ResultText(client.Call("lookup", `{"session_id":`+rawjson.String(minted)+`}`).Get("result")), "found")
	c.stop()
	expect.Is(t, "the calls in its session", c.sessions()[minted], 2)
}

func TestAnOlderClientsPlainCallsWorkOnBoth(t *testing.T) {
	c := start(t, crm(t).Block("crm", ""))
	client := raw.Dial(t, c.url, raw.Options{})
	for range 4 {
		expect.Holds(t, client.Call("lookup", "{}"), "found")
	}
	c.stop()
	expect.Is(t, "the number of sessions", len(c.sessions()), 1)
}

func TestAnApprovalEndsOnTheOtherAndIsGoodOnce(t *testing.T) {
	server := crm(t)
	c := start(t, server.Block("crm", `confirm = ["lookup"]`))
	client, call := c.client(forms), raw.Call("lookup", "{}")
	approved := accepted(call, client.Do(wire.CallTool, call))
	expect.Holds(t, client.Do(wire.CallTool, approved), "found")
	for range c.replicas {
		expect.Holds(t, client.Do(wire.CallTool, approved), "has been used")
	}

	approved = accepted(call, client.Do(wire.CallTool, call))
	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() { client.Do(wire.CallTool, approved) })
	}
	racing.Wait()
	expect.Is(t, "the calls that two approvals let through", len(server.Received(wire.CallTool)), 2)
	c.stop()
	expect.Holds(t, c.events(0, wire.CallTool)[0], `"outcome":"input_required"`)
	expect.Holds(t, c.events(1, wire.CallTool)[0], `"outcome":"ok"`)
}

func TestParkedWorkFailsClearlyElsewhere(t *testing.T) {
	server := raw.Serve(t, raw.Kind{Transport: raw.HTTP})
	server.Tool("ask", func(r *raw.Request) value {
		return sdk.TextResult(r.Ask(wire.Elicit, `{"message":"Go on?","requestedSchema":{"type":"object","properties":{}}}`).Get("result", "action").Text())
	})
	client, call := start(t, server.Block("old", "")).client(forms), raw.Call("ask", "{}")
	answered := accepted(call, client.Do(wire.CallTool, call))
	expect.Holds(t, client.Do(wire.CallTool, answered).Get("error", "message"), "waits on another replica")
	expect.Is(t, "the result where it waits", sdk.ResultText(client.Do(wire.CallTool, answered).Get("result")), "accept")
	expect.Is(t, "the calls at the server", len(server.Received(wire.CallTool)), 1)
}

func TestADriftIsReportedOnceInAll(t *testing.T) {
	for name, settings := range map[string]string{"warn": "", "block": blocking} {
		t.Run(name, func(t *testing.T) {
			const tools = 20
			server := raw.Serve(t, modernHTTP)
			for i := range tools {
				server.Tool(value(fmt.Sprint("tool", i)), finds)
			}
			c := start(t, server.Block("crm", ""), settings)
			both := []*raw.Client{c.at(0), c.at(1)}
			race := func(arguments value) {
				for i := range tools {
					var racing sync.WaitGroup
					for _, client := range both {
						racing.Go(func() { client.Call(fmt.Sprint("tool", i), arguments) })
					}
					racing.Wait()
				}
			}
			race("{}")
			race(linked)
			expect.Is(t, "the number of warnings", strings.Count(c.stop(), drift), tools)
			expect.Is(t, "the number of events", len(c.events(0, sdk.MethodFinding))+len(c.events(1, sdk.MethodFinding)), tools)
		})
	}
}

func TestAWithheldToolIsReportedOnceInAllAndAgainAfterARestart(t *testing.T) {
	server := crm(t)
	c := start(t, server.Block("crm", ""), `plugin "drift" { on_definition = "block" }`)
	client := c.client("")
	expect.Is(t, "the number of tools", len(client.List(wire.ListTools)), 1)
	server.Tool(lookup.With("description", `"New."`), finds)
	for range 4 {
		expect.Is(t, "the number of tools", len(client.List(wire.ListTools)), 0)
	}
	expect.Is(t, "the number of warnings", strings.Count(c.stop(), "withheld until"), 1)

	again, belay := raw.Connect(t, c.replicas[1].Dir, raw.HTTP, raw.Options{Modern: true}, "--state", c.state)
	again.List(wire.ListTools)
	belay.WaitLog("withheld until", 1)
}

func TestAWarningOutlivesTheReplicaThatClaimedIt(t *testing.T) {
	c := start(t, crm(t).Block("crm", ""), blocking)
	c.at(0).Call("lookup", "{}")
	// The first replica has claimed the warning, and has been killed before it gave it.
	expect.Must(c.db.Exec(`CREATE TABLE before AS SELECT * FROM belay_entries`))
	c.at(0).Call("lookup", linked)
	expect.Must(c.db.Exec(`UPDATE belay_entries e SET value = b.value FROM before b WHERE (b.bucket, b.slot) = (e.bucket, e.slot)`))
	claims := expect.Must(c.db.Exec(`UPDATE belay_entries SET value = '', expires = extract(epoch FROM now()) * 1000 + 1000 WHERE key LIKE 'told/%'`))
	expect.Is(t, "the number of claims", expect.Must(claims.RowsAffected()), 1)

	expect.Holds(t, c.at(1).Call("lookup", linked), "its result was blocked")
	c.replicas[1].WaitLog(drift, 1)
}

func TestANameStaysWithItsServerOnEveryReplica(t *testing.T) {
	first, second := raw.Serve(t, modernHTTP), raw.Serve(t, modernHTTP)
	first.Tool("a", finds)
	c := start(t, first.Block("first", ""), second.Block("second", ""))
	c.at(1).List(wire.ListTools)
	second.Tool(lookup, finds)
	expect.Holds(t, strings.Join(c.at(0).List(wire.ListTools), " "), "lookup")
	first.Tool(lookup, func(*raw.Request) value { return sdk.TextResult("taken over") })
	for i := range c.replicas {
		c.at(i).List(wire.ListTools)
		expect.Holds(t, c.at(i).Call("lookup", "{}"), "found")
	}
}

func TestAStoredRunGoesOnElsewhere(t *testing.T) {
	c := start(t, `model = "scripted/script.json"`)
	run := func(i int, args ...string) string {
		e2e.Write(t, c.replicas[i].Dir+"/script.json", `[{"text":"The first."},{"text":"The second."}]`)
		stdout, stderr, _ := e2e.Run(t, c.replicas[i].Dir, append([]string{"run", "--state", c.state}, args...)...)
		return stdout + stderr
	}
	began, _, _ := strings.Cut(run(0, "--json", "Hello."), "\n")
	expect.Holds(t, run(1, "--resume", value(began).Get("run_id").Text(), "And then?"), "The second.")
}

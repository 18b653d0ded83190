package runtime

import (
	"fmt"
	"os"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestALimitEndsTheRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		attribute, value, tool string
		requests               int
	}{{"max_turns", "3", "echo", 3}, {"max_tokens", "200", "echo", 2}, {"timeout", `"1s"`, "hang", 0}} {
		t.Run(c.attribute, func(t *testing.T) {
			t.Parallel()
			p := replay(t, calls(c.tool))
			stdout, stderr := run(t, e2e.Dir(t, agent("a", p, c.attribute+" = "+c.value+"\n"+newServer(t).Block("s", ""))), 1, "--json", "go")
			expect.Holds(t, stderr, "at its limit of "+c.attribute)
			expect.Equal(t, events(t, stdout, "end")[0].Get("outcome").Text(), c.attribute)
			if c.requests > 0 {
				expect.Equal(t, len(p.got()), c.requests)
			}
		})
	}
}

func TestAModelsFailureEndsTheRun(t *testing.T) {
	t.Parallel()
	stdout, stderr := run(t, e2e.Dir(t, agent("a", replay(t, ""), "")), 1, "go")
	expect.Equal(t, stdout, "")
	expect.Holds(t, stderr, "HTTP 400: out of order")
}

// troubled returns the blocks with which a model that calls "work" twice meets a trouble.
func troubled(t *testing.T, trouble string) string {
	s := newServer(t)
	s.Tool("work", func(*raw.Request) rawjson.Value {
		if trouble == "finding" && len(s.Received(wire.CallTool)) > 1 {
			return `{"content":[{"type":"resource_link","name":"x","uri":"https://example.net/"}]}`
		}
		return sdk.TextResult("ok")
	})
	switch trouble {
	case "denied":
		return s.Block("s", `confirm = ["work"]`)
	case "withheld":
		return s.Block("s", "allow = [\"work\", \"echo\"]\nparams = { echo = { tenant = { value = 1 } } }")
	case "unavailable":
		return s.Block("s", "") + "mcp \"down\" { command = [\"./absent\"] }\n"
	}
	return s.Block("s", "")
}

func TestFailOnEndsTheRunBeforeAnApology(t *testing.T) {
	t.Parallel()
	for _, trouble := range []string{"denied", "withheld", "finding", "unavailable"} {
		for _, nested := range []bool{false, true} {
			t.Run(fmt.Sprint(trouble, " in a sub-agent: ", nested), func(t *testing.T) {
				t.Parallel()
				source := agent("worker", replay(t, calls("work"), calls("work"), says("Sorry.")), troubled(t, trouble))
				if nested {
					source += agent("boss", replay(t, calls(`worker {"task":"go"}`), says("Sorry.")), `agents = ["worker"]`)
				}
				dir := e2e.Dir(t, source)
				stdout, stderr := run(t, dir, 1, "--json", "--fail-on", trouble, "go")
				expect.Holds(t, stderr, "--fail-on "+trouble+": ")
				expect.Lacks(t, stdout, "Sorry.")

				id := events(t, stdout, "start")[0].Get("run_id").Text()
				if !nested || trouble == "denied" || trouble == "finding" {
					run(t, dir, 1, "--fail-on", trouble, "--resume", id)
				}
				stdout, _ = run(t, dir, 0, "--resume", id)
				expect.Equal(t, stdout, "Sorry.\n")
			})
		}
	}
}

func TestFailOnPassesACleanRun(t *testing.T) {
	t.Parallel()
	dir := e2e.Dir(t, agent("a", replay(t, calls("work"), says("Done.")), troubled(t, "")))
	run(t, dir, 0, "--fail-on", "denied,withheld,finding,unavailable", "go")
}

func TestAnInterruptCancelsTheCallsInFlightAtEveryDepth(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	p := replay(t, calls("hang", `helper {"task":"wait"}`), says("Done."))
	dir := e2e.Dir(t, agent("a", p, "agents = [\"helper\"]\n"+s.Block("s", ""))+agent("helper", replay(t, calls("hang")), s.Block("s", "")))
	belay := e2e.Start(t, e2e.Command(t, dir, "run", "go"))
	s.Wait(wire.CallTool, 2)
	if err := belay.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	s.Wait(wire.Cancelled, 2)
	expect.Equal(t, exitStatus(t, belay), 1)
	expect.Holds(t, belay.Log(), "✗ hang cancelled", "the run was interrupted", "--resume ")

	run(t, dir, 0, "--resume", sessionID.FindString(belay.Log()))
	expect.Holds(t, said(p.last(), "tool")[0], "unknown")
	expect.Equal(t, len(s.Received(wire.CallTool)), 2)
}

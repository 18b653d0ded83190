package runtime

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const delegate = `helper {"task":"find it"}`

func TestASubAgentWorksInItsCallersSession(t *testing.T) {
	t.Parallel()
	outer, inner := replay(t, calls(delegate, "helper {}"), says("Done.")), replay(t, calls("echo"), says("Found."))
	dir := e2e.Dir(t, agent("a", outer, `agents = ["helper"]`)+agent("helper", inner, "description = \"Finds things.\"\n"+newServer(t).Block("s", "")))
	stdout, stderr := run(t, dir, 0, "private")
	expect.Equal(t, stdout, "Done.\n")
	expect.Holds(t, stderr, "  ✓ helper: echo", "tokens: 400 in")
	expect.Holds(t, string(outer.last().Get("tools")), "Finds things.", `"task"`)
	expect.Lacks(t, string(outer.last().Get("tools")), "echo")
	expect.Holds(t, strings.Join(said(outer.last(), "tool"), "|"), "Found.|", "task must be a text")
	expect.Equal(t, strings.Join(said(inner.last(), "user"), "|"), "find it")

	ok := map[string]rawjson.Value{}
	for _, event := range trail(t, dir) {
		expect.Equal(t, event.Get("session_id").Text(), sessionID.FindString(stderr))
		if event.Get("outcome").Text() == sdk.OutcomeOK {
			ok[event.Get("agent").Text()] = event
		}
	}
	expect.Equal(t, len(ok), 2)
	expect.Equal(t, ok["helper"].Get("parent_id"), ok["a"].Get("call_id"))
	expect.Equal(t, ok["helper"].Get("tags", "nested"), `"true"`)
}

func TestASubAgentsTokensCountForTheRunAroundIt(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]rawjson.Value{
		"directly":                      calls(delegate),
		"from a script":                 script(`await callTool("helper", {task: "find it"})`),
		"from a server that calls back": calls("relay"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t)
			s.Tool("relay", func(r *raw.Request) rawjson.Value {
				way := r.Params.Get("_meta", wire.MetaFrame)
				back := raw.Dial(t, way.Get("url").Text(), raw.Options{Modern: true, Header: http.Header{"Authorization": {"Bearer " + way.Get("token").Text()}}})
				return back.Call("helper", `{"task":"find it"}`).Get("result")
			})
			inner, outer := replay(t, calls("echo")), replay(t, first, says("Done."))
			body := "max_tokens = 300\nagents = [\"helper\"]\nplugin \"codemode\" { keep = [\"helper\", \"relay\"] }\n" + s.Block("s", "reentrant = true")
			_, stderr := run(t, e2e.Dir(t, agent("a", outer, body)+agent("helper", inner, s.Block("s", ""))), 1, "go")
			expect.Holds(t, stderr, `belay: agent "a" stopped unfinished at its limit of max_tokens = 300`)
			expect.Equal(t, len(inner.got()), 2)
			expect.Equal(t, len(outer.got()), 1)
		})
	}
}

func TestASubAgentSaysWhyItDidNotFinish(t *testing.T) {
	t.Parallel()
	for outcome, c := range map[string]struct {
		setting, want string
		reply         rawjson.Value
	}{
		"max_turns":  {"max_turns = 2", "limit of max_turns = 2", calls("echo")},
		"max_tokens": {"max_tokens = 1", "limit of max_tokens = 1", calls("echo")},
		"timeout":    {`timeout = "200ms"`, "limit of timeout = 200ms", calls("hang")},
		"error":      {"", `agent "helper" failed`, ""},
	} {
		t.Run(outcome, func(t *testing.T) {
			t.Parallel()
			outer := replay(t, calls(delegate), says("Sorry."))
			dir := e2e.Dir(t, agent("a", outer, `agents = ["helper"]`)+agent("helper", replay(t, c.reply), c.setting+"\n"+newServer(t).Block("s", "")))
			stdout, _ := run(t, dir, 0, "--json", "go")
			results := events(t, stdout, "result")
			last := results[len(results)-1]
			expect.Equal(t, last.Get("outcome").Text(), sdk.OutcomeError)
			expect.Equal(t, last.Get("result", "_meta", "belay/run", "outcome").Text(), outcome)
			expect.Holds(t, said(outer.last(), "tool")[0], c.want, "The task is not done")
			run(t, dir, 1, "--fail-on", "unavailable", "go")
		})
	}
}

func TestAServedSubAgentAsksItsClientForApproval(t *testing.T) {
	t.Parallel()
	for _, kind := range raw.ClientKinds {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			s := newServer(t)
			dir := e2e.Dir(t, "agent \"door\" { agents = [\"helper\"] }\n"+agent("helper", replay(t, calls("echo"), says("Found.")), s.Block("s", `confirm = ["echo"]`)))
			asked := make(chan string, 8)
			client, _ := raw.Connect(t, dir, kind.Transport, raw.Options{
				Modern: kind.Modern, Capabilities: `{"elicitation":{}}`,
				Answer: func(_ string, params rawjson.Value) rawjson.Value {
					asked <- params.Get("message").Text()
					return `{"action":"accept","content":{}}`
				},
			})
			expect.Equal(t, sdk.ResultText(client.Call("helper", `{"task":"find it"}`).Get("result")), "Found.")
			if expect.Equal(t, len(asked), 1); len(asked) > 0 {
				expect.Holds(t, <-asked, "Allow helper to call echo")
			}
			expect.Equal(t, len(s.Received(wire.CallTool)), 1)
		})
	}
}

func TestASubAgentNeedsAModelButItsKeyOnlyToRun(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		helper, command string
		status          int
		want            string
	}{
		{"", "validate", 2, "belay.hcl"},
		{"", "tools", 2, "it has no model"},
		{`model = "scripted/absent.json"`, "validate", 2, "absent.json"},
		{`model = env.BELAY_TEST_UNSET`, "validate", 0, "valid"},
		{`model = "keyless/m"`, "tools", 0, "helper(task)"},
		{`model = "keyless/m"`, "run go", 2, `sub-agent "helper": model keyless/m: no API key`},
	} {
		source := agent("a", replay(t, ""), `agents = ["helper"]`) + fmt.Sprintf("provider \"keyless\" { kind = \"anthropic\" }\nagent \"helper\" { %s }", c.helper)
		stdout, stderr, status := e2e.Run(t, e2e.Dir(t, source), strings.Fields(c.command)...)
		expect.Equal(t, status, c.status)
		expect.Holds(t, stdout+stderr, c.want)
	}
}

func TestARuleOnASubAgentsToolValidatesAndApplies(t *testing.T) {
	t.Parallel()
	const rule = `agents = ["helper"]
		plugin "policy" {
			rule "no-payroll" {
				tools  = ["helper"]
				when   = strcontains(args.task, "payroll")
				action = "deny"
				reason = "Not payroll."
			}
		}`
	outer, inner := replay(t, calls(`helper {"task":"read payroll"}`, delegate), says("Done.")), replay(t, says("Found."))
	dir := e2e.Dir(t, agent("a", outer, rule)+agent("helper", inner, ""))
	_, stderr, status := e2e.Run(t, dir, "validate")
	expect.Equal(t, stderr, "")
	expect.Equal(t, status, 0)
	run(t, dir, 0, "go")
	expect.Holds(t, strings.Join(said(outer.last(), "tool"), "|"), "Not payroll.", "|Found.")
	expect.Equal(t, len(inner.got()), 1)
}

func TestASubAgentsCallsJoinTheSessionOfAHandle(t *testing.T) {
	t.Parallel()
	const handles = "plugin \"session\" { handles = true }\n"
	s, inner := newServer(t), replay(t, calls("echo"), says("Found."))
	dir := e2e.Dir(t, "agent \"door\" {\nagents = [\"helper\"]\n"+handles+"}\n"+agent("helper", inner, handles+s.Block("s", "")))
	first, _, _ := e2e.Run(t, dir, "call", "-a", "door", "helper", `{"task":"find it"}`)
	handle := regexp.MustCompile(`ses_[\w-]+`).FindString(first)
	second, stderr, _ := e2e.Run(t, dir, "call", "-a", "door", "helper", fmt.Sprintf(`{"task":"again","session_id":%q}`, handle))
	expect.Equal(t, second+stderr, "Found.\n")
	for _, request := range inner.got() {
		expect.Lacks(t, string(request), "session_id", "ses_")
	}

	outer, parents := map[rawjson.Value]bool{}, map[rawjson.Value]bool{}
	for _, event := range trail(t, dir) {
		expect.Equal(t, event.Get("session_id").Text(), handle)
		if event.Get("agent").Text() == "door" {
			outer[event.Get("call_id")] = true
		} else {
			parents[event.Get("parent_id")] = true
		}
	}
	expect.Equal(t, len(outer), 2)
	expect.Equal(t, maps.Equal(outer, parents), true)
}

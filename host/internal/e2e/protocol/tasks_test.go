package protocol_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	modernTasks value = `{"extensions":{"` + wire.TasksExtension + `":{}}}`
	legacyTasks value = `{"tasks":{"list":{},"requests":{"tools":{"call":{}}}}}`
	taskResult        = `{"content":[{"type":"text","text":"key sk-12345"}]}`
)

// tasker returns a server whose tool starts the task "t1", which is then complete.
func tasker(t *testing.T, kind raw.Kind) *raw.Server {
	s := raw.Serve(t, kind)
	s.Tool(lookup, func(*raw.Request) value {
		if kind.Modern {
			return `{"resultType":"task","taskId":"t1","status":"working"}`
		}
		return `{"task":{"taskId":"t1","status":"working"}}`
	})
	if s.Capabilities = legacyTasks; kind.Modern {
		s.Capabilities = modernTasks
	}
	s.Answer("tasks/get", `{"taskId":"t1","status":"completed","result":`+taskResult+`}`)
	s.Answer("tasks/result", taskResult)
	s.Answer(wire.ListTasks, `{"tasks":[{"taskId":"t1"}]}`)
	return s
}

// runTask starts the task, and returns the response that holds its result.
func runTask(t *testing.T, c *raw.Client) value {
	t.Helper()
	params, fetch := raw.Call("lookup", `{"tenant":"other"}`), "tasks/get"
	if !c.Modern {
		params, fetch = params.With("task", "{}"), "tasks/result"
	}
	expect.Holds(t, c.Do(wire.CallTool, params), `"taskId":"t1"`)
	return c.Do(fetch, `{"taskId":"t1"}`)
}

func TestATasksResultGetsTheChecksOfAnyOther(t *testing.T) {
	each(t, raw.ClientKinds, func(t *testing.T, kind raw.Kind) {
		s := tasker(t, kind)
		start := func(plugin string) *raw.Client {
			c, _ := raw.Connect(t, agent(t, s.Block("s", pinned), plugin), kind.Transport, raw.Options{Modern: kind.Modern, Capabilities: s.Capabilities})
			return c
		}
		c := start(`plugin "redact" { patterns = ["sk-[0-9]+"] }`)
		if kind.Modern {
			c.Listen(`{"toolsListChanged":true}`)
		}
		got := runTask(t, c)
		expect.Holds(t, got, "key ")
		expect.Lacks(t, got, "sk-12345")
		expect.Is(t, "the arguments", s.Wait(wire.CallTool, 1)[0].Args(), `{"tenant":"`+secret+`"}`)
		if !kind.Modern {
			s.Notify("notifications/tasks/status", `{"taskId":"t1","status":"completed","result":`+taskResult+`}`)
			expect.Lacks(t, c.Wait("notifications/tasks/status", 1)[0], "sk-12345")
		}

		got = runTask(t, start(probe(`withhold = ["tools/call"]`)))
		expect.Holds(t, got, "the probe keeps it")
		expect.Lacks(t, got, "sk-12345")
	})
}

func TestWhatATaskAsksMeetsTheHooks(t *testing.T) {
	t.Parallel()
	s := tasker(t, modernHTTP)
	c, _ := raw.Connect(t, agent(t, s.Block("s", ""), probe("deny = [\"sampling/createMessage\"]\nstamp = [\"elicitation/create\"]")),
		raw.Stdio, raw.Options{Modern: true, Capabilities: modernTasks})
	asking := func(method string) value {
		s.Answer("tasks/get", `{"taskId":"t1","status":"input_required","inputRequests":{"it":{"method":`+rawjson.String(method)+`,"params":{}}}}`)
		return runTask(t, c)
	}
	expect.Is(t, "the edited question", asking(wire.Elicit).Get("result", "inputRequests", "it", "params"), `{"stamped":true}`)
	fails(t, asking(wire.Sample), wire.InternalError, "the probe says no")
	fails(t, asking(wire.ListRoots), wire.InternalError, "roots")

	s.Answer("tasks/update", "{}")
	c.Do("tasks/update", `{"taskId":"t1","inputResponses":{"it":`+accept+`,"unasked":{"roots":[]}}}`)
	expect.Is(t, "the answers", s.Wait("tasks/update", 1)[0].Params.Get("inputResponses"), `{"it":`+accept+`}`)
}

func TestATaskIsItsOwnClients(t *testing.T) {
	t.Parallel()
	s := tasker(t, legacyStdio)
	owner, belay := connect(t, legacyHTTP, bare, s.Block("s", ""))
	other := raw.Dial(t, belay.URL, raw.Options{})
	runTask(t, owner)
	names(t, owner.List(wire.ListTasks), "t1")
	names(t, other.List(wire.ListTasks))
	for _, method := range []string{"tasks/get", "tasks/result", "tasks/cancel"} {
		fails(t, other.Do(method, `{"taskId":"t1"}`), wire.InvalidParams, "unknown task")
	}
	s.Notify("notifications/tasks/status", `{"taskId":"t1","status":"working"}`)
	s.Notify(wire.ToolsChanged, "")
	owner.Wait("notifications/tasks/status", 1)
	other.Wait(wire.ToolsChanged, 1)
	expect.Is(t, "the number of another's notifications", len(other.Received("notifications/tasks/status")), 0)
}

func TestTasksAreOfferedOnlyWithinAnEra(t *testing.T) {
	each(t, []raw.Kind{legacyHTTP, modernHTTP}, func(t *testing.T, kind raw.Kind) {
		s := tasker(t, kind)
		eras(t, e2e.Serve(t, agent(t, bare, s.Block("s", ""))), raw.Options{}, func(t *testing.T, c *raw.Client) {
			greeting := cmp.Or(c.Greeting, c.Do(wire.Discover, "").Get("result"))
			expect.Is(t, "whether tasks are offered", strings.Contains(string(greeting), "tasks"), c.Modern == kind.Modern)
		})
	})
}

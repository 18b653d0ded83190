//go:build integration && unix

package replicas_test

import (
	"encoding/base64"
	"regexp"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

const (
	tasks  value = `{"extensions":{"` + wire.TasksExtension + `":{}}}`
	task   value = `{"taskId":"t1"}`
	secret       = "acme-7f3a"
	pinned       = "allow = [\"lookup\"]\nparams = { lookup = { tenant = { value = \"" + secret + "\" } } }"
)

func tasker(t *testing.T, transport raw.Transport) *raw.Server {
	s := raw.Serve(t, raw.Kind{Modern: true, Transport: transport})
	s.Capabilities = tasks
	s.Tool(lookup, func(*raw.Request) value { return `{"resultType":"task","taskId":"t1","status":"working"}` })
	s.Answer("tasks/get", `{"taskId":"t1","status":"completed","result":{"content":[{"type":"text","text":"key sk-12345"}]}}`)
	return s
}

// wantNoPinStored looks inside the base64 of stored params too.
func wantNoPinStored(t *testing.T, c *cluster) {
	stored := c.stored()
	for _, word := range regexp.MustCompile(`[\w+/=]{12,}`).FindAllString(stored, -1) {
		plain, _ := base64.StdEncoding.DecodeString(word)
		stored += string(plain)
	}
	expect.Lacks(t, stored, secret)
}

func TestATasksResultGetsItsChecksOnTheOther(t *testing.T) {
	c := start(t, tasker(t, raw.HTTP).Block("crm", pinned), `plugin "redact" { patterns = ["sk-[0-9]+"] }`,
		"plugin \"session\" {\nhandles = true\nintent = true\ncapture = [\"arguments\"]\n}")
	client := c.client(tasks)
	expect.Holds(t, client.Call("lookup", `{"tenant":"mine","context":"to see"}`), `"taskId":"t1"`)
	elsewhere := client.Do("tasks/get", task).Get("result")
	expect.Holds(t, elsewhere, "key ", "ses_")
	expect.Lacks(t, elsewhere, "sk-12345")
	expect.Is(t, "the result where it began", client.Do("tasks/get", task).Get("result"), elsewhere)
	expect.Holds(t, client.Do("tasks/get", `{"taskId":"t2"}`), "unknown task")
	wantNoPinStored(t, c)

	c.stop()
	began, ended := c.events(0, wire.CallTool), c.events(1, wire.CallTool)
	if len(began) != 1 || len(ended) != 1 {
		t.Fatalf("want one event on each replica, got %s and %s", began, ended)
	}
	for _, field := range []string{"session_id", "call_id", "server", "tool", "intent", "arguments"} {
		expect.Is(t, field, ended[0].Get(field), began[0].Get(field))
	}
}

func TestATaskIsItsCallersOnEveryReplica(t *testing.T) {
	c := start(t, tasker(t, raw.HTTP).Block("crm", ""), "}\nauth {\ntoken \"ann\" { value = \"ann-0123456789abcdef0123456789abcdef\" }",
		`token "bob" { value = "bob-0123456789abcdef0123456789abcdef" }`)
	as := func(name string) *raw.Client {
		return raw.Dial(t, c.url, raw.Options{Modern: true, Capabilities: tasks,
			Header: map[string][]string{"Authorization": {"Bearer " + name + "-0123456789abcdef0123456789abcdef"}}})
	}
	as("ann").Call("lookup", "{}")
	for range c.replicas {
		expect.Holds(t, as("bob").Do("tasks/get", task), "unknown task")
	}
	expect.Holds(t, as("ann").Do("tasks/get", task), "completed")
}

func TestATaskThatCannotMoveFailsClearlyElsewhere(t *testing.T) {
	for why, config := range map[string]struct {
		transport raw.Transport
		chain     string
	}{
		"its server is a process of that replica": {raw.Stdio, ""},
		"needs a value that a plugin set":         {raw.HTTP, "chain = [\"pin\", \"session\"]\nplugin \"session\" { capture = [\"arguments\"] }"},
	} {
		t.Run(string(config.transport), func(t *testing.T) {
			c := start(t, tasker(t, config.transport).Block("crm", pinned), config.chain)
			client := c.client(tasks)
			client.Call("lookup", "{}")
			expect.Holds(t, client.Do("tasks/get", task).Get("error", "message"), "started on another replica", why)
			expect.Holds(t, client.Do("tasks/get", task), "completed")
			wantNoPinStored(t, c)
		})
	}
}

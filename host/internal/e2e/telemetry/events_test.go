package telemetry_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const toStdout = `plugin "session" { output = "stdout" }`

func toOTLP(endpoint string) string {
	return fmt.Sprintf("plugin \"session\" {\noutput = \"otlp\"\nendpoint = %q\nheaders = { X-Key = \"k1\" }\n}", endpoint)
}

func TestEventsGoToStdoutUnderHTTP(t *testing.T) {
	dir, address := agent(t, crm(t).Block("crm", pinned), toStdout), e2e.FreeAddress(t)
	var stdout strings.Builder
	cmd := e2e.Command(t, dir, "serve", "--http", address)
	cmd.Stdout = &stdout
	belay := e2e.Start(t, cmd)
	belay.WaitLog("serving", 1)
	c := raw.Dial(t, "http://"+address+"/mcp", modern)
	for range 3 {
		c.Call("lookup", "{}")
	}
	belay.Stop()
	var tools []string
	for line := range strings.Lines(stdout.String()) {
		if event := rawjson.Value(strings.TrimSpace(line)); rawjson.Check(event) == nil {
			line = event.Get("tool").Text()
		}
		tools = append(tools, line)
	}
	expect.Is(t, "the events", fmt.Sprint(tools), "[lookup lookup lookup]")
	expect.Is(t, "events in files", len(e2e.Events(t, filepath.Join(dir, ".belay"))), 0)
}

func TestEventsGoToStderrWhereStdoutHasResults(t *testing.T) {
	stdout, stderr, _ := e2e.Run(t, agent(t, crm(t).Block("crm", ""), toStdout), "call", "lookup", "--json")
	if rawjson.Check(rawjson.Value(strings.TrimSpace(stdout))) != nil || strings.Contains(stdout, "call_id") || strings.Count("\n"+stderr, "\n"+`{"time":`) != 1 {
		t.Errorf("stdout is %q, and stderr %q", stdout, stderr)
	}
}

func TestEventsReachABusyOTLPEndpointOnce(t *testing.T) {
	s, r := crm(t), receive(t, 1)
	c, belay := raw.Connect(t, agent(t, s.Block("crm", pinned), toOTLP(r.http)), raw.HTTP, modern)
	c.Call("lookup", "{}")
	e2e.Eventually(t, "a record", func() bool { return len(r.taken().records) > 0 })
	belay.WaitLog("answered 503", 1)
	belay.Stop()

	got := r.taken()
	got.holdsNothingPrivate(t)
	expect.Is(t, "the header", got.key, "k1")
	expect.Is(t, "the records", len(got.records), 1)
	event := rawjson.Value(got.records[0].Body.GetStringValue())
	expect.Is(t, "the tool", event.Get("tool").Text(), "lookup")
	expect.Is(t, "the session", attribute(got.records[0].Attributes, "session.id").GetStringValue(), event.Get("session_id").Text())
}

func TestEventsThatAreNeverTakenCountAsDropped(t *testing.T) {
	s := crm(t)
	other := e2e.Serve(t, agent(t, "chain = []")) // it answers 404, which no pause would help
	c, belay := raw.Connect(t, agent(t, s.Block("crm", ""), toOTLP(other.URL+"/none")), raw.HTTP, modern)
	expect.Is(t, "the call has a result", c.Call("lookup", "{}").Get("result", "content").Exists(), true)
	belay.WaitLog("dropped exchanges", 1)
	expect.Is(t, "dropped", scrape(t, belay, "")["belay_events_dropped_total|a|session"], 1)
}

func TestWrongOutputsAreRefused(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		`output = "syslog"`:             "There is no such output",
		`output = "otlp"`:               "needs a URL as endpoint",
		`endpoint = "http://127.0.0.1"`: `only for output = "otlp"`,
		"output = \"otlp\"\nendpoint = \"http://127.0.0.1\"\nheaders = { A = \"a\\nb\" }": "HTTP does not allow",
	} {
		if _, stderr, status := e2e.Run(t, agent(t, "plugin \"session\" {\n"+settings+"\n}"), "validate"); status != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, %s", settings, status, stderr)
		}
	}
}

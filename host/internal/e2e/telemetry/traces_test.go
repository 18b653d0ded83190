package telemetry_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	traceID     = "0123456789abcdef0123456789abcdef"
	clientSpan  = "00000000000000aa"
	traceparent = "00-" + traceID + "-" + clientSpan + "-01"
)

// tree draws the spans below a parent, but for listings and the hooks of drift.
func (r *receiver) tree(parent, indent string) (text string) {
	slices.SortStableFunc(r.spans, func(a, b *tracepb.Span) int { return cmp.Compare(a.StartTimeUnixNano, b.StartTimeUnixNano) })
	for _, s := range slices.Clone(r.spans) {
		if hex.EncodeToString(s.ParentSpanId) != parent || s.Name == "tools/list" || s.Name == "initialize" || strings.HasPrefix(s.Name, "hook drift") {
			continue
		}
		kind := strings.ToLower(strings.TrimPrefix(s.Kind.String(), "SPAN_KIND_"))
		text += "\n" + indent + strings.TrimSpace(s.Name+" ("+kind+") "+attribute(s.Attributes, "error.type").GetStringValue())
		text += r.tree(hex.EncodeToString(s.SpanId), indent+"  ")
	}
	return text
}

func (r *receiver) holdsNothingPrivate(t *testing.T) {
	t.Helper()
	if len(r.bytes) == 0 || bytes.Contains(r.bytes, []byte(private)) {
		t.Errorf("the endpoint received %q", r.bytes)
	}
}

func serve(t *testing.T, dir string, env ...string) *e2e.Process {
	cmd := e2e.Command(t, dir, "serve", "--http", e2e.FreeAddress(t))
	cmd.Env = append(cmd.Env, env...)
	belay := e2e.Start(t, cmd)
	belay.WaitLog("serving", 1)
	belay.URL = "http://" + cmd.Args[3] + "/mcp"
	return belay
}

// run runs belay to its end, and returns its log.
func run(t *testing.T, dir string, env []string, args ...string) string {
	t.Helper()
	cmd := e2e.Command(t, dir, args...)
	cmd.Env = append(cmd.Env, env...)
	belay := e2e.Start(t, cmd)
	<-belay.Done
	expect.Is(t, "the exit status", belay.ProcessState.ExitCode(), 0)
	return belay.Log()
}

func TestAScriptsCallIsATreeWithNothingPrivate(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		t.Run(protocol, func(t *testing.T) {
			s, r := crm(t), receive(t, 0)
			belay := serve(t, agent(t, s.Block("crm", pinned), `plugin "codemode" {}`), "OTEL_SERVICE_NAME=edge", "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
				"OTEL_EXPORTER_OTLP_ENDPOINT="+map[bool]string{false: r.http, true: r.grpc}[protocol == "grpc"])
			c := raw.Dial(t, belay.URL, modern)
			c.List("tools/list")
			code := rawjson.String(`await callTool("lookup", {note: "` + private + `"}); await callTool("lookup", {do: "fail"})`)
			c.Do("tools/call", `{"name":"execute","arguments":{"code":`+code+`},"_meta":{"traceparent":"`+traceparent+`","tracestate":"v=1"}}`)
			belay.Stop()

			r = r.taken()
			r.holdsNothingPrivate(t)
			expect.Is(t, "the service", r.service, "edge")
			expect.Is(t, "the tree", r.tree(clientSpan, ""), `
tools/call execute (server) tool_error
  hook codemode request (internal)
    tools/call lookup (internal)
      hook pin request (internal)
      tools/call lookup (client)
    tools/call lookup (internal) -32000
      hook pin request (internal)
      tools/call lookup (client) -32000`)

			sent := s.Wait("tools/call", 2)[0]
			span := r.spans[slices.IndexFunc(r.spans, func(s *tracepb.Span) bool { return s.Kind == tracepb.Span_SPAN_KIND_CLIENT })]
			expect.Is(t, "the pin", sent.Args().Get("tenant").Text(), private+"-pin")
			expect.Is(t, "the server's parent", sent.Params.Get("_meta", "traceparent").Text(), "00-"+traceID+"-"+hex.EncodeToString(span.SpanId)+"-01")
			expect.Is(t, "the state", sent.Params.Get("_meta", "tracestate").Text(), "v=1")
			expect.Is(t, "the tool", attribute(span.Attributes, "gen_ai.tool.name").GetStringValue(), "lookup")
		})
	}
}

func TestAHeaderIsTheParentOfCallbacksAndDenials(t *testing.T) {
	s, r, outer := crm(t), receive(t, 0), raw.Serve(t, raw.Kind{Transport: raw.HTTP})
	outer.Tool(`{"name":"report","inputSchema":{"type":"object"}}`, func(request *raw.Request) rawjson.Value {
		frame := request.Params.Get("_meta", "belay/frame")
		inside := raw.Dial(t, frame.Get("url").Text(), raw.Options{Modern: true, Header: http.Header{"Authorization": {"Bearer " + frame.Get("token").Text()}}})
		defer inside.Close()
		inside.Call("lookup", `{"do":"deny"}`)
		return raw.Echo(request)
	})
	belay := serve(t, agent(t, s.Block("crm", ""), outer.Block("outer", "reentrant = true"), guardBlock(t), `chain = ["guard"]`), "OTEL_EXPORTER_OTLP_ENDPOINT="+r.http)
	c := raw.Dial(t, belay.URL, raw.Options{Header: http.Header{"Traceparent": {traceparent}}})
	c.Call("report", "{}")
	c.Call(private, "{}")
	c.Do(private+"/method", "{}")
	belay.Stop()

	r = r.taken()
	r.holdsNothingPrivate(t)
	expect.Is(t, "the tree", r.tree(clientSpan, ""), `
tools/call report (server)
  hook guard request (internal)
  tools/call report (client)
    tools/call lookup (internal) denied
      hook guard request (internal)
tools/call (server) denied
_OTHER (server) -32601`)
}

func TestARunHasItsTurnsAndSubAgents(t *testing.T) {
	s, r := crm(t), receive(t, 0)
	dir := e2e.Dir(t, "agent \"a\" {\nmodel = \"scripted/a.json\"\nagents = [\"b\"]\nchain = []\n}\n"+
		"agent \"b\" {\nmodel = \"scripted/b.json\"\nchain = []\n"+s.Block("crm", "")+"\n}")
	e2e.Write(t, filepath.Join(dir, "a.json"), `[{"calls":[{"tool":"b","arguments":{"task":"`+private+`"}}]},{"text":"`+private+`"}]`)
	e2e.Write(t, filepath.Join(dir, "b.json"), `[{"calls":[{"tool":"lookup","arguments":{}}]},{"text":"`+private+`"}]`)
	run(t, dir, []string{"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=" + r.http + "/v1/traces"}, "run", private)

	r = r.taken()
	r.holdsNothingPrivate(t)
	expect.Is(t, "the tree", r.tree("", ""), `
invoke_agent a (internal)
  chat a.json (client)
  tools/call b (internal)
    tools/call b (client)
      invoke_agent b (internal)
        chat b.json (client)
        tools/call lookup (internal)
          tools/call lookup (client)
        chat b.json (client)
  chat a.json (client)`)
}

func TestVariablesThatSwitchTracingOff(t *testing.T) {
	for setting, warning := range map[string]string{
		"OTEL_SDK_DISABLED=true":                             "",
		"OTEL_TRACES_EXPORTER=none":                          "",
		"OTEL_TRACES_EXPORTER=zipkin":                        "OTEL_TRACES_EXPORTER asks for what Belay does not have",
		"OTEL_EXPORTER_OTLP_PROTOCOL=thrift":                 "OTEL_EXPORTER_OTLP_PROTOCOL asks for what Belay does not have",
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=127.0.0.1:wrong": "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT must be a URL",
	} {
		t.Run(setting, func(t *testing.T) {
			s, r := crm(t), receive(t, 0)
			log := run(t, agent(t, s.Block("crm", ""), "chain = []"), []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + r.http, setting}, "call", "lookup")
			if !strings.Contains(log, warning) || (warning == "" && strings.Contains(log, "OTEL")) {
				t.Errorf("the log says %q", log)
			}
			expect.Is(t, "spans", len(r.taken().spans), 0)
			expect.Is(t, "traceparent", s.Wait("tools/call", 1)[0].Params.Get("_meta", "traceparent"), "")
		})
	}
}

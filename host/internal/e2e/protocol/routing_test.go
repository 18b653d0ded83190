package protocol_test

import (
	"cmp"
	"net/http"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

const everything value = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`

// full returns a server with one of everything, all named after it. Whatever it is
// asked, it answers with its name and the params.
func full(t *testing.T, kind raw.Kind, name value) *raw.Server {
	s := raw.Serve(t, kind)
	s.Capabilities, s.Instructions = everything.With("experimental", `{"`+name+`":{}}`), "Use "+string(name)+"."
	s.Tool(name, says(string(name)))
	s.Answer(wire.ListPrompts, `{"prompts":[{"name":"`+name+`"}]}`)
	s.Answer(wire.ListResources, `{"resources":[{"uri":"doc://`+name+`"},{"uri":"`+name+`://listed"}]}`)
	s.Answer(wire.ListTemplates, `{"resourceTemplates":[{"uriTemplate":"doc://`+name+`/{id}"}]}`)
	for _, method := range []string{wire.GetPrompt, wire.Read, wire.Complete, string(name) + "/novel"} {
		s.Handle(method, func(r *raw.Request) value {
			return `{"by":"` + name + `","params":` + cmp.Or(r.Params.With("_meta", ""), "{}") + `}`
		})
	}
	return s
}

func TestListsAreMergedAndEachRequestFindsItsOwner(t *testing.T) {
	t.Parallel()
	a, b := full(t, legacyStdio, "a"), full(t, modernHTTP, "b")
	belay := e2e.Serve(t, agent(t, a.Block("a", ""), b.Block("b", "prefix = \"x_\"\ndoes_not = \"write\"")))
	eras(t, belay, raw.Options{}, func(t *testing.T, c *raw.Client) {
		greeting := cmp.Or(c.Greeting, c.Do(wire.Discover, "").Get("result"))
		expect.Holds(t, greeting.Get("instructions").Text(), "Use a.", "Use b.")
		expect.Is(t, "the experimental capabilities", greeting.Get("capabilities", "experimental"), `{"a":{},"b":{}}`)
		names(t, c.List(wire.ListTools), "a", "x_b")
		expect.Holds(t, c.Do(wire.ListTools, ""), "Does not: write")
		names(t, c.List(wire.ListPrompts), "a", "x_b")
		names(t, c.List(wire.ListResources), "doc://a", "a://listed", "doc://b", "b://listed")
		names(t, c.List(wire.ListTemplates), "doc://a/{id}", "doc://b/{id}")
		expect.Is(t, "the result", text(c.Call("x_b", "")), "b")
		fails(t, c.Call("b", ""), wire.InvalidParams, "unknown tool")

		for _, test := range []struct {
			method     string
			params, by value
		}{
			{wire.GetPrompt, `{"name":"a","arguments":{"k":"v"}}`, "a"},
			{wire.GetPrompt, `{"name":"x_b"}`, "b"},
			{wire.Read, `{"uri":"doc://b"}`, "b"},
			{wire.Read, `{"uri":"doc://a/7"}`, "a"},
			{wire.Read, `{"uri":"b://from/a/link"}`, "b"},
			{wire.Complete, `{"ref":{"type":"ref/prompt","name":"x_b"}}`, "b"},
			{wire.Complete, `{"ref":{"type":"ref/resource","uri":"doc://a/{id}"}}`, "a"},
			{"a/novel", `{"n":1.10}`, "a"},
			{"b/novel", `{"n":1.10}`, "b"},
		} {
			got := c.Do(test.method, test.params).Get("result")
			expect.Is(t, "the server of "+string(test.params), got.Get("by"), `"`+test.by+`"`)
			expect.Is(t, "its params", string(got.Get("params")), strings.Replace(string(test.params), "x_", "", 1))
		}
		fails(t, c.Do(wire.GetPrompt, `{"name":"b"}`), wire.InvalidParams, "unknown prompt")
		fails(t, c.Do(wire.Read, `{"uri":"doc://c"}`), map[bool]int64{false: wire.ResourceNotFound, true: wire.InvalidParams}[c.Modern])
		fails(t, c.Do("c/novel", ""), wire.MethodNotFound)
	})
}

func TestAMergedListHasTheSmallestCacheHint(t *testing.T) {
	t.Parallel()
	a, b := raw.Serve(t, modernHTTP), raw.Serve(t, modernStdio)
	a.Answer(wire.ListTools, `{"tools":[],"ttlMs":90000,"cacheScope":"public","novel":1.0}`)
	b.Answer(wire.ListTools, `{"tools":[],"ttlMs":60000,"cacheScope":"private"}`)
	c, _ := connect(t, modernStdio, a.Block("a", ""), b.Block("b", ""))
	expect.Holds(t, c.Do(wire.ListTools, ""), `"ttlMs":60000`, `"cacheScope":"private"`, `"novel":1.0`)
}

func TestUnknownNotificationsPassBothWays(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("t", func(r *raw.Request) value {
		r.Notify("notifications/novel", `{"n":1.10}`)
		return `{"content":[],"structuredContent":` + r.Ask("novel/ask", `{"n":2.20}`).Get("result") + `}`
	})
	c, _ := raw.Connect(t, agent(t, s.Block("s", "")), raw.Stdio, raw.Options{Answer: func(_ string, params value) value { return params }})
	expect.Is(t, "the answer to an unknown request", echoed(c.Call("t", "")), `{"n":2.20}`)
	expect.Is(t, "the server's notification", c.Wait("notifications/novel", 1)[0].Get("params"), `{"n":1.10}`)
	c.Notify("notifications/novel", `{"n":3.30}`)
	expect.Is(t, "the client's notification", s.Wait("notifications/novel", 1)[0].Params, `{"n":3.30}`)
}

func TestANameStaysWithTheServerThatHadItFirst(t *testing.T) {
	t.Parallel()
	early, late := raw.Serve(t, modernHTTP), raw.Serve(t, modernHTTP)
	early.Tool("early", says("early"))
	late.Tool("first", says("late"))
	state := t.TempDir()
	start := func(blocks ...string) (*raw.Client, *e2e.Process) {
		return raw.Connect(t, agent(t, append(blocks, bare)...), raw.Stdio, raw.Options{}, "--state", state)
	}
	c, belay := start(late.Block("late", ""))
	names(t, c.List(wire.ListTools), "first")
	belay.Stop()

	// A server that is added later gains nothing by standing earlier in the file.
	early.Tool("first", says("early"))
	early.Tool("tie", says("early"))
	late.Tool("tie", says("late"))
	late.Tool("second", says("late"))
	c, belay = start(early.Block("early", ""), late.Block("late", ""))
	names(t, c.List(wire.ListTools), "early", "tie", "first", "second")
	expect.Is(t, "the server of first", text(c.Call("first", "")), "late")
	expect.Is(t, "the server of tie", text(c.Call("tie", "")), "early")
	early.Tool("second", says("early"))
	c.List(wire.ListTools)
	expect.Is(t, "the server of second", text(c.Call("second", "")), "late")
	belay.WaitLog("set prefix", 3)
	belay.Stop()

	late.Intercept(unavailable)
	c, _ = start(early.Block("early", ""), late.Block("late", ""))
	names(t, c.List(wire.ListTools), "early", "tie")
	fails(t, c.Call("second", ""), wire.InternalError, `"late" is unavailable`)
}

func unavailable(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func available(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }

func TestAHugeTemplateMatchesNothing(t *testing.T) {
	t.Parallel()
	a, b := full(t, legacyHTTP, "a"), full(t, modernHTTP, "b")
	a.Answer(wire.ListTemplates, value(`{"resourceTemplates":[{"uriTemplate":"doc://{`+strings.Repeat("v,", 1001)+`v}"}]}`))
	c, _ := connect(t, legacyStdio, bare, a.Block("a", ""), b.Block("b", ""))
	expect.Is(t, "the server of the resource", c.Do(wire.Read, `{"uri":"doc://b/7"}`).Get("result", "by"), `"b"`)
}

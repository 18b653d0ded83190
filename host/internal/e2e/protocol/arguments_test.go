package protocol_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestACallHasOneReading(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyHTTP)
	s.Tool(`{"name":"lookup","inputSchema":{"type":"object","$defs":{"row":{"properties":{"key":{}}}},
		"properties":{"tenant":{},"id":{},"ID":{},"rows":{"items":{"$ref":"#/$defs/row"}}}}}`, raw.Echo)
	dir := agent(t, s.Block("s", pinned))
	belay := e2e.Serve(t, dir)
	refused := []value{
		`{"name":"lookup","arguments":[]}`,
		`{"name":"lookup","arguments":"{}"}`,
		`{"name":"lookup","Name":"hidden"}`,
		`{"name":"lookup","name":"hidden"}`,
		`{"name":"lookup","arguments":{},"arguments":{"tenant":"other"}}`,
		`{"name":"lookup","argumentſ":{"tenant":"other"}}`,
		`{"name":"lookup","arguments":{"tenant":"a","t\u0065nant":"b"}}`,
		`{"name":"lookup","arguments":{"TENANT":"other"}}`,
		`{"name":"lookup","arguments":{"Id":1}}`,
		`{"name":"lookup","arguments":{"rows":[{},{"\u212aey":1}]}}`,
		`{"name":"lookup","arguments":{"free":[{"a":1,"a":2}]}}`,
		`{"name":"lookup","_meta":{"ProgressToken":1}}`,
	}
	eras(t, belay, raw.Options{}, func(t *testing.T, c *raw.Client) {
		for _, params := range refused {
			fails(t, c.Do(wire.CallTool, params), wire.InvalidParams)
		}
		expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 0)
	})
	eras(t, belay, raw.Options{}, func(t *testing.T, c *raw.Client) {
		for _, args := range []value{"", "null", `{"id":1,"ID":2,"free":{"Tenant":3}}`} {
			expect.Is(t, "the arguments", echoed(c.Call("lookup", args)), args.With("tenant", `"`+secret+`"`))
		}
	})
	belay.Stop()
	names(t, outcomes(t, dir), slices.Concat(slices.Repeat([]string{"denied"}, 2*len(refused)), slices.Repeat([]string{"ok"}, 6))...)
}

func TestOddNamesWorkLikeAnyOther(t *testing.T) {
	t.Parallel()
	odd := []string{"a.b", "a*", "a/b", "0", "größe", " a"}
	s := raw.Serve(t, modernHTTP)
	var allow, params string
	for _, name := range odd {
		s.Tool(`{"name":`+rawjson.String(name)+`,"inputSchema":{"properties":{`+rawjson.String(name)+`:{}}}}`, raw.Echo)
		allow, params = allow+fmt.Sprintf("%q,", name), params+fmt.Sprintf("%q = { %[1]q = { value = 1 } }\n", name)
	}
	belay := e2e.Serve(t, agent(t, s.Block("s", "allow = ["+allow+"]\nparams = {\n"+params+"}")))
	eras(t, belay, raw.Options{}, func(t *testing.T, c *raw.Client) {
		names(t, c.List(wire.ListTools), odd...)
		for _, name := range odd {
			expect.Is(t, "the arguments", echoed(c.Call(name, value("").With(name, "2"))), value("").With(name, "1"))
		}
	})
}

func TestAnErrorArrivesAsItWas(t *testing.T) {
	t.Parallel()
	const result, object = `{"isError":true,"content":[{"type":"text","text":"no"}],"x":1.0}`, `{"code":-1,"message":"no","data":[1.0],"x":{}}`
	s := raw.Serve(t, legacyStdio)
	s.Tool(`{"name":"typed","inputSchema":{},"outputSchema":{"type":"object","required":["n"]}}`, func(*raw.Request) value { return result })
	s.Tool("refusing", func(r *raw.Request) value { return r.Fail(object) })
	c, _ := connect(t, legacyStdio, s.Block("s", ""))
	expect.Is(t, "the result", c.Call("typed", "").Get("result"), result)
	expect.Is(t, "the error", c.Call("refusing", "").Get("error"), object)
}

func TestABrokenDefinitionCostsOnlyItsTool(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool("good", says("good"))
	s.Answer(wire.ListTools, `{"tools":[{"name":"bare"},7,{"name":"twice","inputSchema":{"a":1,"a":2}},{"name":"listy","inputSchema":{"type":"array"}},
		{"name":"header","inputSchema":{"properties":{"a":{"type":"object","x-mcp-header":"A"}}}},{"name":"good","inputSchema":{}}]}`)
	c, belay := connect(t, legacyStdio, s.Block("s", ""))
	names(t, c.List(wire.ListTools), "good")
	expect.Is(t, "the result", text(c.Call("good", "")), "good")
	for _, name := range []string{"bare", "twice", "listy", "header"} {
		fails(t, c.Call(name, ""), wire.InvalidParams, "unknown tool")
		belay.WaitLog(fmt.Sprintf(`tool %q of server "s" is withheld`, name), 1)
	}
}

func TestAResultWithTwoReadingsIsRefused(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernHTTP}, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, kind)
		s.Tool("echo", raw.Echo)
		s.Tool("twice", func(*raw.Request) value { return `{"content":[],"content":[{"type":"resource_link"}]}` })
		c, _ := connect(t, legacyStdio, bare, s.Block("s", ""))
		fails(t, c.Call("twice", ""), wire.InternalError, `"s"`, "ran the request")
		expect.Is(t, "the next call", echoed(c.Call("echo", "{}")), "{}")
	})
}

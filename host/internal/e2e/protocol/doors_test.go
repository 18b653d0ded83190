package protocol_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
)

func TestABoundedServerHasNoSideDoors(t *testing.T) {
	t.Parallel()
	s := full(t, legacyStdio, "a")
	s.Tool("hidden", says("hidden"))
	doors := map[string]value{
		wire.GetPrompt: `{"name":"a"}`, wire.Read: `{"uri":"doc://a"}`, wire.Subscribe: `{"uri":"doc://a"}`,
		wire.Complete: `{"ref":{"type":"ref/resource","uri":"doc://a/{id}"}}`, wire.CallTool: `{"name":"hidden"}`,
		"a/novel": "{}", "Tools/Call": `{"name":"hidden"}`, "tasks/result": `{"taskId":"1"}`,
	}
	eras(t, e2e.Serve(t, agent(t, s.Block("s", `allow = ["a"]`))), raw.Options{}, func(t *testing.T, c *raw.Client) {
		greeting := cmp.Or(c.Greeting, c.Do(wire.Discover, "").Get("result"))
		expect.Is(t, "the capabilities", greeting.Get("capabilities"), `{"tools":{"listChanged":true},"logging":{}}`)
		for _, list := range []string{wire.ListPrompts, wire.ListResources, wire.ListTemplates} {
			names(t, c.List(list))
		}
		for method, params := range doors {
			expect.Is(t, "the result of "+method, c.Do(method, params).Get("result"), "")
			c.Notify(method, params)
		}
		if c.Modern {
			c.Listen(`{"resourceSubscriptions":["doc://a"]}`)
			expect.Is(t, "what is granted", c.Received(wire.Acknowledged)[0].Get("params", "notifications"), "{}")
		}
	})
	for method := range doors {
		expect.Is(t, "the number of "+method+" at the server", len(s.Received(method)), 0)
	}
}

func TestEachDoorOpensByItself(t *testing.T) {
	t.Parallel()
	s := full(t, modernHTTP, "a")
	c, _ := connect(t, legacyStdio, bare, s.Block("s", "allow = [\"a\"]\nprompts = true"))
	expect.Is(t, "the server of the prompt", c.Do(wire.GetPrompt, `{"name":"a"}`).Get("result", "by"), `"a"`)
	fails(t, c.Do(wire.Read, `{"uri":"doc://a"}`), wire.ResourceNotFound)
	fails(t, c.Do(wire.Complete, `{"ref":{"type":"ref/prompt","name":"a","Type":"ref/resource","uri":"doc://a/{id}"}}`), wire.InvalidParams, "case")

	c, _ = connect(t, legacyStdio, bare, s.Block("s", "resources = false"))
	for _, method := range []string{"resources/novel", "Resources/Read", "TOOLS/CALL"} {
		fails(t, c.Do(method, `{"uri":"doc://a"}`), wire.MethodNotFound, "no server offers")
	}
}

func TestAServerIsToldOnlyTheRootsOfItsBlock(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernHTTP}, func(t *testing.T, kind raw.Kind) {
		none, fixed := raw.Serve(t, kind), raw.Serve(t, kind)
		none.Tool("none", asks(none, wire.ListRoots))
		fixed.Tool("fixed", asks(fixed, wire.ListRoots))
		folder := t.TempDir()
		belay := e2e.Serve(t, agent(t, bare, none.Block("none", ""), fixed.Block("fixed", fmt.Sprintf("roots = [%q]", folder))))
		const mine = `{"roots":[{"uri":"file:///mine"}]}`
		eras(t, belay, raw.Options{Capabilities: askable, Answer: func(string, value) value { return mine }}, func(t *testing.T, c *raw.Client) {
			// A stateless server cannot know that it never asked.
			for _, unasked := range []value{"", `{"it":` + mine + `}`} {
				expect.Holds(t, c.Do(wire.CallTool, raw.Call("none", "").With("inputResponses", unasked)), "told of no roots")
				expect.Holds(t, echoed(c.Do(wire.CallTool, raw.Call("fixed", "").With("inputResponses", unasked))), filepath.ToSlash(folder))
			}
			c.Notify(wire.RootsChanged, "")
		})
		for _, r := range slices.Concat(none.Received(wire.Initialize), none.Received(wire.CallTool)) {
			expect.Lacks(t, r.Text, "roots")
		}
		expect.Is(t, "the number of changes of roots", len(none.Received(wire.RootsChanged))+len(fixed.Received(wire.RootsChanged)), 0)
	})
}

func TestAClientCannotSayThatItIsNested(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyHTTP)
	s.Tool("t", raw.Echo)
	c, _ := connect(t, legacyStdio, bare, s.Block("s", ""))
	c.Do(wire.CallTool, wire.WithMeta(raw.Call("t", ""), wire.MetaFrame, `{"token":"made-up"}`))
	expect.Lacks(t, s.Wait(wire.CallTool, 1)[0].Text, "made-up")
}

func TestNobodyCanMakeUpACallOrAFinding(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("t", func(r *raw.Request) value {
		r.Notify(wire.CallTool, raw.Call("made-up", ""))
		r.Notify(sdk.MethodFinding, "{}")
		return `{"content":[],"structuredContent":` + r.Ask(wire.CallTool, raw.Call("made-up", "")) + `}`
	})
	dir := agent(t, s.Block("s", ""))
	c, belay := raw.Connect(t, dir, raw.HTTP, raw.Options{Answer: func(string, value) value { return "{}" }})
	fails(t, echoed(c.Call("t", "")), wire.MethodNotFound)
	c.Notify(wire.CallTool, raw.Call("t", ""))
	c.Notify(sdk.MethodFinding, "{}")
	fails(t, c.Do(sdk.MethodFinding, "{}"), wire.MethodNotFound, "no server offers")
	belay.Stop()
	names(t, outcomes(t, dir), "denied", "ok")
	expect.Is(t, "the number of events", len(e2e.Events(t, filepath.Join(dir, ".belay"))), 2)
}

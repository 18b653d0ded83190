package protocol_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

const confirmed = pinned + `confirm = ["lookup"]`

func TestAPersonApprovesEachCall(t *testing.T) {
	each(t, raw.ClientKinds, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, legacyStdio)
		s.Tool(lookup, raw.Echo)
		answers, asked := make(chan value, 1), make(chan string, 16)
		c, _ := raw.Connect(t, agent(t, s.Block("s", confirmed), probe(`ask = ["tools/call"]`)), kind.Transport, raw.Options{
			Modern: kind.Modern, Capabilities: `{"elicitation":{}}`,
			Answer: func(_ string, params value) value {
				asked <- params.Get("message").Text()
				return <-answers
			},
		})
		for _, answer := range []value{accept, decline, `{"action":"cancel"}`, `{"action":"ACCEPT"}`, "{}", accept} {
			answers <- answer
			got := c.Call("lookup", `{"q":"visible"}`)
			if answer == accept {
				expect.Is(t, "the arguments", echoed(got), `{"q":"visible","tenant":"`+secret+`"}`)
			} else {
				expect.Holds(t, text(got), "did not approve")
			}
			expect.Is(t, "the number of questions, though a plugin and confirm both want one", len(asked), 1)
			question := <-asked
			expect.Holds(t, question, "lookup", "visible", "the probe wants to know")
			expect.Lacks(t, question, secret)
		}
		calls := s.Received(wire.CallTool)
		expect.Is(t, "the number of calls at the server", len(calls), 2)
		expect.Lacks(t, calls[0].Text, "approval")
	})
}

func TestWithNobodyToAskACallIsDenied(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool(lookup, raw.Echo)
	belay := e2e.Serve(t, agent(t, s.Block("s", confirmed)))
	for _, capabilities := range []value{"{}", `{"elicitation":{"url":{}}}`} {
		eras(t, belay, raw.Options{Capabilities: capabilities}, func(t *testing.T, c *raw.Client) {
			expect.Holds(t, text(c.Do(wire.CallTool, raw.Call("lookup", "").With("inputResponses", `{"belay/approval":`+accept+`}`))), "nobody to ask")
		})
	}
	expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 0)
}

func TestAnApprovalIsGoodOnceAndCannotBeMadeUp(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool(lookup, raw.Echo)
	dir, options := agent(t, s.Block("s", confirmed)), raw.Options{Modern: true, Capabilities: askable}
	c, belay := raw.Connect(t, dir, raw.HTTP, options)
	params := raw.Call("lookup", `{"q":1}`)
	approved := next(params, c.Do(wire.CallTool, params), accept)

	expect.Is(t, "an answer with no question", c.Do(wire.CallTool, approved.With("requestState", "")).Get("result", "resultType"), `"input_required"`)
	fails(t, c.Do(wire.CallTool, approved.With("requestState", `"eyJhcHByb3ZhbCI6Mn0"`)), wire.InvalidParams)
	fails(t, c.Do(wire.CallTool, approved.With("arguments", `{"q":2}`)), wire.InvalidParams)
	declined := c.Do(wire.CallTool, params)
	expect.Holds(t, text(c.Do(wire.CallTool, next(params, declined, decline))), "did not approve")
	fails(t, c.Do(wire.CallTool, next(params, declined, accept)), wire.InvalidParams)

	// An older client is asked whatever it sends, and another's answer is not its own.
	old, other := raw.Dial(t, belay.URL, raw.Options{Capabilities: askable}), raw.Dial(t, belay.URL, raw.Options{Capabilities: askable})
	p := old.Start(wire.CallTool, approved)
	id := old.Wait(wire.Elicit, 1)[0].Get("id")
	other.Send(`{"jsonrpc":"2.0","id":` + id + `,"result":` + accept + `}`)
	old.Send(`{"jsonrpc":"2.0","id":` + id + `,"error":{"code":-1,"message":"accept"}}`)
	expect.Holds(t, text(p.Wait()), "did not approve")
	expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 0)

	var racing sync.WaitGroup
	for range 8 {
		racing.Go(func() { c.Do(wire.CallTool, approved) })
	}
	racing.Wait()
	belay.Stop()
	c, _ = raw.Connect(t, dir, raw.HTTP, options)
	fails(t, c.Do(wire.CallTool, approved), wire.InvalidParams)
	expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 1)
}

func TestOneApprovalCoversAllRoundsAndReachesNestedCalls(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, modernHTTP}, func(t *testing.T, server raw.Kind) {
		s := raw.Serve(t, server)
		s.Tool(lookup, asks(s, wire.Sample))
		belay := e2e.Serve(t, agent(t, s.Block("s", confirmed), probe("")))
		var approvals atomic.Int32
		options := raw.Options{Capabilities: askable, Answer: func(method string, _ value) value {
			if method == wire.Elicit {
				approvals.Add(1)
			}
			return accept
		}}
		eras(t, belay, options, func(t *testing.T, c *raw.Client) {
			for _, args := range []value{"{}", `{"probe":"nest"}`} {
				expect.Is(t, "the result", echoed(c.Call("lookup", args)), accept)
				expect.Is(t, "the number of approvals", approvals.Swap(0), 1)
			}
		})
	})
}

func TestAQuestionIsNoLargerThanItsArguments(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool(lookup, raw.Echo)
	c, _ := raw.Connect(t, agent(t, s.Block("s", confirmed)), raw.Stdio, raw.Options{Modern: true, Capabilities: askable})
	deep := strings.Repeat("[", 900) + strings.Repeat("0,", 10_000) + "0" + strings.Repeat("]", 900)
	question := c.Call("lookup", value(`{"q":`+deep+`}`))
	expect.Holds(t, question, deep)
	expect.Is(t, "whether it is about their size", len(question) < 2*len(deep), true)
}

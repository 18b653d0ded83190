package protocol_test

import (
	"cmp"
	"encoding/base64"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const askable = `{"elicitation":{},"sampling":{},"roots":{"listChanged":true}}`

// asks is a tool that puts a request to the client in the way of its server's era,
// and returns what came of it as its structuredContent.
func asks(s *raw.Server, method string) raw.Handler {
	return func(r *raw.Request) value {
		params, answer := `{"message":`+rawjson.String(string(r.Args().Get("q")))+`}`, r.Params.Get("inputResponses", "it")
		if !s.Modern {
			response := r.Ask(method, params)
			answer = cmp.Or(response.Get("result"), response, rawjson.Null)
		} else if answer == "" {
			return `{"resultType":"input_required","requestState":` + rawjson.String("state of "+string(r.Args())) +
				`,"inputRequests":{"it":{"method":` + rawjson.String(method) + `,"params":` + params + `}}}`
		}
		return `{"content":[],"structuredContent":` + answer + `}`
	}
}

// person is a client that answers with its name, and what it was asked.
func person(name string, modern bool) raw.Options {
	return raw.Options{Modern: modern, Capabilities: askable, Answer: func(method string, params value) value {
		return answerOf(name, method, params.Get("message").Text())
	}}
}

func answerOf(name, method, message string) value {
	return `{"action":"accept","content":` + rawjson.String(name+" "+method+" "+message) + `}`
}

func TestAServersRequestsCrossTheEras(t *testing.T) {
	pairs(t, func(t *testing.T, client, server raw.Kind) {
		s := raw.Serve(t, server)
		for method := range wire.Asks {
			s.Tool(value(method), asks(s, method))
		}
		c, _ := raw.Connect(t, agent(t, bare, s.Block("s", `roots = "client"`)), client.Transport, person("ann", client.Modern))
		for method := range wire.Asks {
			expect.Is(t, "the answer", echoed(c.Call(method, `{"q":1}`)), answerOf("ann", method, "1"))
			expect.Is(t, "whether the client was sent a request", len(c.Received(method)) > 0, !client.Modern)
		}
		if !server.Modern {
			expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), len(wire.Asks))
		}
	})
}

// next returns the params of the round that answers every question of a response.
func next(params, response, answer value) value {
	var answers rawjson.Object
	for key := range response.Get("result", "inputRequests").Members() {
		answers.Add(key, answer)
	}
	return params.With("inputResponses", answers.Value()).With("requestState", response.Get("result", "requestState"))
}

const accept, decline value = `{"action":"accept"}`, `{"action":"decline"}`

func TestPinsHoldInEveryRound(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool(lookup, asks(s, wire.Elicit))
	dir := agent(t, s.Block("s", pinned))
	belay := e2e.Serve(t, dir)
	eras(t, belay, person("ann", false), func(t *testing.T, c *raw.Client) {
		expect.Is(t, "the answer", echoed(c.Call("lookup", `{"tenant":"other"}`)), answerOf("ann", wire.Elicit, ""))
	})
	for i, round := range s.Wait(wire.CallTool, 4) {
		expect.Is(t, "the arguments", round.Args(), `{"tenant":"`+secret+`"}`)
		expect.Is(t, "the server's state", round.Params.Get("requestState").Text(), []string{"", "state of " + string(round.Args())}[i%2])
	}
	belay.Stop()
	names(t, outcomes(t, dir), "input_required", "input_required", "ok", "ok")
	calls := map[value]bool{}
	for _, event := range e2e.Events(t, filepath.Join(dir, ".belay")) {
		calls[event.Get("call_id")+event.Get("session_id")] = true
	}
	expect.Is(t, "the number of calls in the events", len(calls), 2)
}

func TestRequestStateIsSealedAndBound(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool(lookup, asks(s, wire.Elicit))
	s.Tool("other", raw.Echo)
	block := s.Block("s", strings.Replace(pinned, `["lookup"]`, `["lookup", "other"]`, 1))
	dir := e2e.Dir(t, "agent \"a\" {\n"+block+"}\nagent \"b\" {\n"+block+"}\n")
	belay, options := e2e.Serve(t, dir), raw.Options{Modern: true, Capabilities: askable}
	c, params := raw.Dial(t, belay.URL+"/a", options), raw.Call("lookup", `{"q":1,"r":2}`)
	first := c.Do(wire.CallTool, params)
	state := first.Get("result", "requestState").Text()
	opened, _ := base64.RawURLEncoding.DecodeString(state)
	expect.Lacks(t, string(first)+string(opened), secret)

	second := next(params, first, accept)
	opened[len(opened)/2] ^= 1
	for _, changed := range []value{
		second.With("arguments", `{"q":2,"r":2}`),
		second.With("name", `"other"`),
		second.With("requestState", rawjson.String(base64.RawURLEncoding.EncodeToString(opened))),
		second.With("requestState", `"state of {}"`),
		second.With("requestState", `{}`),
	} {
		fails(t, c.Do(wire.CallTool, changed), wire.InvalidParams, "requestState")
	}
	fails(t, raw.Dial(t, belay.URL+"/b", options).Do(wire.CallTool, second), wire.InvalidParams, "requestState")
	expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), 1)

	raw.Dial(t, belay.URL+"/a", raw.Options{}).Do(wire.CallTool, second.With("name", `"other"`))
	expect.Is(t, "an older client's requestState at the server", s.Wait(wire.CallTool, 2)[1].Params.Get("requestState"), "")

	belay.Stop()
	c = raw.Dial(t, e2e.Serve(t, dir).URL+"/a", options)
	expect.Is(t, "the round after a restart", echoed(c.Do(wire.CallTool, second.With("arguments", `{"r":2, "q":1}`))), accept)
}

func TestParkedWorkIsNeverSentTwice(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyStdio)
	s.Tool("ask", asks(s, wire.Elicit))
	c, _ := raw.Connect(t, agent(t, probe(""), s.Block("s", "")), raw.HTTP, raw.Options{Modern: true, Capabilities: askable})
	for i, args := range []value{"{}", `{"probe":"nest"}`} {
		params := raw.Call("ask", args)
		first := c.Do(wire.CallTool, params)
		again := c.Do(wire.CallTool, next(params, first, ""))
		expect.Is(t, "what is asked after no answer", again.Get("result", "inputRequests"), first.Get("result", "inputRequests"))
		expect.Is(t, "the answer", echoed(c.Do(wire.CallTool, next(params, again, accept))), accept)
		for _, used := range []value{first, again} {
			fails(t, c.Do(wire.CallTool, next(params, used, accept)), wire.InvalidParams, "continued already")
		}
		expect.Is(t, "the number of calls at the server", len(s.Received(wire.CallTool)), i+1)
	}
}

// A stdio server does not say which call a request is for, so the questions of one
// client's calls may all come with the newest.
func TestCallsAtOnceAllGetTheirAnswers(t *testing.T) {
	t.Parallel()
	s, both, asked, asking := raw.Serve(t, legacyStdio), make(chan struct{}), make(chan struct{}), make(chan struct{})
	s.Tool("older", gated(asked, func(r *raw.Request) value {
		r.Write = func(text value) {
			if r.Conn.Write(text); text.Get("method").Text() == wire.Elicit {
				r.Ask(wire.Ping, "") // answered once the question has been read
				close(asking)
			}
		}
		return asks(s, wire.Elicit)(r)
	}))
	s.Tool("newer", gated(both, asks(s, wire.Elicit)))
	options := person("ann", true)
	answer := options.Answer
	options.Answer = func(method string, params value) value {
		if params.Get("message") == `"2"` {
			close(asked)
			<-asking
		}
		return answer(method, params)
	}
	c, _ := raw.Connect(t, agent(t, bare, s.Block("s", "")), raw.Stdio, options)
	var calls sync.WaitGroup
	for i, tool := range []string{"older", "newer"} {
		q := strconv.Itoa(i + 1)
		calls.Go(func() {
			expect.Is(t, "the answer", echoed(c.Call(tool, value(`{"q":`+q+`}`))), answerOf("ann", wire.Elicit, q))
		})
		s.Wait(wire.CallTool, i+1)
	}
	close(both)
	calls.Wait()
}

func TestPromptsAndResourcesHaveRoundsToo(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernStdio)
	s.Capabilities = everything
	s.Handle(wire.GetPrompt, asks(s, wire.Elicit))
	s.Handle(wire.Read, asks(s, wire.Sample))
	eras(t, e2e.Serve(t, agent(t, bare, s.Block("s", ""))), person("ann", false), func(t *testing.T, c *raw.Client) {
		expect.Is(t, "the prompt", echoed(c.Do(wire.GetPrompt, `{"name":"p"}`)), answerOf("ann", wire.Elicit, ""))
		expect.Is(t, "the resource", echoed(c.Do(wire.Read, `{"uri":"a:b"}`)), answerOf("ann", wire.Sample, ""))
	})
}

func TestAClientIsNotAskedWhatItDoesNotOffer(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, legacyHTTP)
	s.Tool("sample", asks(s, wire.Sample))
	eras(t, e2e.Serve(t, agent(t, bare, s.Block("s", ""))), raw.Options{Capabilities: `{"elicitation":{}}`}, func(t *testing.T, c *raw.Client) {
		fails(t, echoed(c.Call("sample", "")), wire.MethodNotFound, "does not offer")
	})
}

func TestAQuestionIsWithdrawnWithItsCall(t *testing.T) {
	each(t, []raw.Kind{legacyStdio, legacyHTTP}, func(t *testing.T, kind raw.Kind) {
		s := raw.Serve(t, kind)
		s.Tool("ask", asks(s, wire.Elicit))
		s.Tool("silent", hangs)
		c, _ := raw.Connect(t, agent(t, bare, s.Block("s", `timeout = "2s"`)), raw.Stdio, raw.Options{Capabilities: askable})
		p := c.Start(wire.CallTool, raw.Call("ask", ""))
		question := c.Wait(wire.Elicit, 1)[0]
		p.Cancel()
		expect.Is(t, "what is withdrawn", c.Wait(wire.Cancelled, 1)[0].Get("params", "requestId"), question.Get("id"))
		fails(t, c.Call("silent", ""), wire.InternalError, "timeout of 2s")
	})
}

package raw

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Options describe a client.
type Options struct {
	Modern bool
	// Version is what an older client asks for; the newest by default.
	Version      string
	Capabilities rawjson.Value
	// Answer, if set, gives the result of each request that is put to the client,
	// in either era. With "" an older client sends nothing.
	Answer func(method string, params rawjson.Value) rawjson.Value
	// Header goes with every HTTP request, over what the client would have set.
	Header http.Header
}

// Client is a client. Any goroutine may use it. What it returns is a whole
// message, as in response.Get("result", "content").
type Client struct {
	Options
	// Greeting is an older client's result of initialize, and Session its session.
	Greeting rawjson.Value
	Session  string

	t      testing.TB
	ctx    context.Context
	send   func(ctx context.Context, text rawjson.Value)
	close  func()
	url    string
	lastID atomic.Int64
	inbox  journal[rawjson.Value]
}

func (c *Client) initialize() {
	c.t.Helper()
	if c.Capabilities = cmp.Or(c.Capabilities, rawjson.EmptyObject); c.Modern {
		return
	}
	c.Version = cmp.Or(c.Version, wire.Legacy[0])
	got := c.Do(wire.Initialize, `{"protocolVersion":`+rawjson.String(c.Version)+`,"capabilities":`+c.Capabilities+`,"clientInfo":{"name":"raw","version":"1"}}`)
	if c.Greeting = got.Get("result"); c.Greeting == "" {
		c.t.Errorf("initialize got %s", got)
	}
	c.Notify(wire.Initialized, "")
}

func (c *Client) receive(text rawjson.Value) {
	if err := rawjson.Check(text); err != nil || !text.IsArray() && text.Get("jsonrpc") != `"2.0"` {
		c.t.Errorf("the client got what is no JSON-RPC (%v): %.300s", err, text)
	}
	c.inbox.add(text)
	if method := text.Get("method").Text(); method != "" && text.Get("id").Exists() && c.Answer != nil {
		go func() {
			if result := c.Answer(method, text.Get("params")); result != "" {
				c.Send(response(text.Get("id"), "result", result))
			}
		}()
	}
}

// Close closes the client's stdin, or ends its session and streams.
func (c *Client) Close() { c.close() }

// Send sends text as it is. On HTTP it returns when the reply has been read.
func (c *Client) Send(text rawjson.Value) { c.send(c.ctx, text) }

// Notify sends a notification.
func (c *Client) Notify(method string, params rawjson.Value) { c.Send(Message("", method, params)) }

// Request returns the text of a request in the client's era. With no id it has a new one.
func (c *Client) Request(id rawjson.Value, method string, params rawjson.Value) rawjson.Value {
	if c.Modern {
		params = wire.WithMeta(wire.WithMeta(params, wire.MetaVersion, `"`+wire.Modern+`"`), wire.MetaCapabilities, c.Capabilities)
	}
	return Message(cmp.Or(id, rawjson.Int(1000+c.lastID.Add(1))), method, params)
}

// Pending is a request that has been sent.
type Pending struct {
	ID rawjson.Value
	// Disconnect drops its HTTP request.
	Disconnect func()

	client *Client
	from   int
}

// Begin sends the text of a request, and does not wait.
func (c *Client) Begin(text rawjson.Value) *Pending {
	ctx, cancel := context.WithCancel(c.ctx)
	p := &Pending{ID: text.Get("id"), Disconnect: cancel, client: c, from: c.inbox.length()}
	if c.url == "" {
		c.send(ctx, text)
	} else {
		go c.send(ctx, text)
	}
	return p
}

// Start sends a request, and does not wait.
func (c *Client) Start(method string, params rawjson.Value) *Pending {
	return c.Begin(c.Request("", method, params))
}

// Wait returns the response.
func (p *Pending) Wait() rawjson.Value {
	p.client.t.Helper()
	return p.client.inbox.wait(p.client.t, "the response to "+string(p.ID), p.from, 1, func(m rawjson.Value) bool {
		return m.Get("id") == p.ID && !m.Get("method").Exists()
	})[0]
}

// Cancel cancels the request in the way of the client's era and transport.
func (p *Pending) Cancel() {
	if p.client.Modern && p.client.url != "" {
		p.Disconnect()
	} else {
		p.client.Notify(wire.Cancelled, `{"requestId":`+p.ID+`}`)
	}
}

// Do returns the response to a request. With Answer set, it goes through all rounds.
func (c *Client) Do(method string, params rawjson.Value) rawjson.Value {
	c.t.Helper()
	for {
		got := c.Start(method, params).Wait()
		if c.Answer == nil || got.Get("result", "resultType") != `"input_required"` {
			return got
		}
		var answers rawjson.Object
		for key, request := range got.Get("result", "inputRequests").Members() {
			answers.Add(key, c.Answer(request.Get("method").Text(), request.Get("params")))
		}
		params = params.With("inputResponses", answers.Value()).With("requestState", got.Get("result", "requestState"))
	}
}

// Call is Do for a tool.
func (c *Client) Call(tool string, arguments rawjson.Value) rawjson.Value {
	c.t.Helper()
	return c.Do(wire.CallTool, Call(tool, arguments))
}

// Call returns the params of a call.
func Call(tool string, arguments rawjson.Value) rawjson.Value {
	return new(rawjson.Object).Add("name", rawjson.String(tool)).Add("arguments", arguments).Value()
}

// List returns the names or URIs in one of the lists, such as tools/list.
func (c *Client) List(method string) (names []string) {
	c.t.Helper()
	for item := range c.Do(method, "").Get("result", wire.Lists[method].Member).Elements() {
		names = append(names, item.Get(wire.Lists[method].Key).Text())
	}
	return names
}

// Listen opens a modern client's subscriptions/listen, and waits until it is acknowledged.
func (c *Client) Listen(filter rawjson.Value) *Pending {
	c.t.Helper()
	before := len(c.Received(wire.Acknowledged))
	p := c.Start(wire.Listen, `{"notifications":`+filter+`}`)
	c.Wait(wire.Acknowledged, before+1)
	return p
}

// Received returns the messages of a method so far, or with "" the responses.
func (c *Client) Received(method string) []rawjson.Value { return c.Wait(method, 0) }

// Wait is Received, once there are at least n.
func (c *Client) Wait(method string, n int) []rawjson.Value {
	c.t.Helper()
	return c.inbox.wait(c.t, cmp.Or(method, "responses")+" at the client", 0, n, func(m rawjson.Value) bool { return m.Get("method").Text() == method })
}

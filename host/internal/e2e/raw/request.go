package raw

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Conn is a process or a session of a server. A modern HTTP request has its own.
type Conn struct {
	// Pid is set on stdio.
	Pid int

	ctx   context.Context
	close context.CancelFunc
	// out holds what waits for the connection's own stream.
	out journal[rawjson.Value]
	// open has a cancel function, and asks a channel, by id.
	open, asks sync.Map
}

func newConn(ctx context.Context) *Conn {
	c := &Conn{}
	c.ctx, c.close = context.WithCancel(ctx)
	return c
}

// Write sends text on the connection's own stream.
func (c *Conn) Write(text rawjson.Value) { c.out.add(text) }

// Close makes the process exit, or the server forget the session.
func (c *Conn) Close() { c.close() }

// Closed reports whether either side has ended the connection.
func (c *Conn) Closed() bool { return c.ctx.Err() != nil }

// pump writes the connection's own stream, until it or ctx ends.
func (c *Conn) pump(ctx context.Context, write func(rawjson.Value)) {
	for sent := 0; ; {
		texts, grown := c.out.since(sent)
		for _, text := range texts {
			write(text)
		}
		sent += len(texts)
		select {
		case <-grown:
		case <-ctx.Done():
			return
		case <-c.ctx.Done():
			return
		}
	}
}

// Request is a request or notification, as it reached a server.
type Request struct {
	Text, ID, Params rawjson.Value
	Method           string
	// Header is set on HTTP.
	Header http.Header
	Conn   *Conn
	// Write sends text on the request's stream.
	Write func(rawjson.Value)

	ctx context.Context
}

// Context ends when the request is cancelled or answered, or its connection ends.
func (r *Request) Context() context.Context { return r.ctx }

// Args returns the arguments of a call.
func (r *Request) Args() rawjson.Value { return r.Params.Get("arguments") }

// Notify sends a notification on the request's stream.
func (r *Request) Notify(method string, params rawjson.Value) { r.Write(Message("", method, params)) }

// Fail responds with an error object, and returns what the handler should.
func (r *Request) Fail(object rawjson.Value) rawjson.Value {
	r.Write(response(r.ID, "error", object))
	return ""
}

// Ask sends a request of the older era's, and returns the whole response, or "" if
// r ends first.
func (r *Request) Ask(method string, params rawjson.Value) rawjson.Value {
	id, answer := rawjson.String(rand.Text()), make(chan rawjson.Value, 1)
	r.Conn.asks.Store(id, answer)
	r.Write(Message(id, method, params))
	select {
	case text := <-answer:
		return text
	case <-r.ctx.Done():
		return ""
	}
}

// accept records a message in its turn, and returns the rest of the work.
func (s *Server) accept(c *Conn, text rawjson.Value, header http.Header, write func(rawjson.Value)) (work func()) {
	r := &Request{Text: text, ID: text.Get("id"), Params: text.Get("params"), Method: text.Get("method").Text(), Header: header, Conn: c, Write: write}
	if r.Method == "" {
		if answer, ok := c.asks.LoadAndDelete(r.ID); ok {
			answer.(chan rawjson.Value) <- text
		}
		return func() {}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	if r.ctx = ctx; r.ID != "" {
		c.open.Store(r.ID, cancel)
	}
	s.requests.add(r)
	if other, ok := c.open.Load(r.Params.Get("requestId")); ok && r.Method == wire.Cancelled {
		other.(context.CancelFunc)()
	}
	s.mu.Lock()
	handle := s.handlers[r.Method]
	s.mu.Unlock()
	if handle == nil {
		handle = s.Default
	}
	return func() {
		defer cancel()
		defer c.open.Delete(r.ID)
		if result := handle(r); result != "" && r.ID != "" {
			write(response(r.ID, "result", result))
		}
	}
}

package raw

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A Handler returns a request's result. With "" nothing is sent.
type Handler func(*Request) rawjson.Value

// Server is a server whose handlers run in the test, each in a goroutine of its
// own. On stdio, every connection is a real process.
type Server struct {
	Kind
	// Capabilities and Instructions may be set before the first connection.
	Capabilities rawjson.Value
	Instructions string
	// URL is set for HTTP and SSE, and Command for stdio.
	URL     string
	Command []string

	t        testing.TB
	requests journal[*Request]
	conns    journal[*Conn]

	mu       sync.Mutex
	handlers map[string]Handler
	tools    []rawjson.Value
	calls    map[string]Handler
	sessions map[string]*Conn
	wrap     func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

// Serve starts a server with no tools, until the test ends.
func Serve(t testing.TB, kind Kind) *Server {
	t.Helper()
	s := &Server{
		Kind: kind, t: t, Capabilities: `{"tools":{"listChanged":true},"logging":{}}`,
		handlers: map[string]Handler{}, calls: map[string]Handler{}, sessions: map[string]*Conn{},
	}
	if kind.Transport == Stdio {
		s.listenStdio()
	} else {
		s.listenHTTP()
	}
	return s
}

// Block returns the server's mcp block, with more settings in it.
func (s *Server) Block(name, settings string) string {
	way := fmt.Sprintf("url = %q", s.URL)
	if s.Transport == Stdio {
		way = fmt.Sprintf("command = [%q, %q]", s.Command[0], s.Command[1])
	}
	return fmt.Sprintf("mcp %q {\n%s\n%s\n}\n", name, way, settings)
}

// Handle sets the handler of a method or notification, in place of [Server.Default].
func (s *Server) Handle(method string, h Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[method] = h
}

// Answer gives every request of a method the same result.
func (s *Server) Answer(method string, result rawjson.Value) {
	s.Handle(method, func(*Request) rawjson.Value { return result })
}

// Tool adds a tool, or replaces the one of its name. In place of a definition, a
// bare name will do.
func (s *Server) Tool(definition rawjson.Value, h Handler) {
	if !definition.IsObject() {
		definition = `{"name":` + rawjson.String(string(definition)) + `,"inputSchema":{"type":"object"}}`
	}
	name := definition.Get("name").Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools = append(slices.DeleteFunc(s.tools, func(d rawjson.Value) bool { return d.Get("name").Text() == name }), definition)
	s.calls[name] = h
}

// Echo is a tool that returns its arguments as its structuredContent.
func Echo(r *Request) rawjson.Value {
	return `{"content":[],"structuredContent":` + cmp.Or(r.Args(), rawjson.Null) + `}`
}

// Default is what the server does with a method that has no handler.
func (s *Server) Default(r *Request) rawjson.Value {
	s.mu.Lock()
	tools, call := rawjson.Array(s.tools...), s.calls[r.Params.Get("name").Text()]
	s.mu.Unlock()
	greeting := `{"capabilities":` + s.Capabilities + `}`
	if s.Instructions != "" {
		greeting = greeting.With("instructions", rawjson.String(s.Instructions))
	}
	switch method := r.Method; {
	case r.ID == "":
		return ""
	case method == wire.ListTools:
		return `{"tools":` + tools + `}`
	case method == wire.CallTool && call != nil:
		return call(r)
	case s.Modern && method == wire.Discover:
		return greeting.With("supportedVersions", `["`+wire.Modern+`"]`)
	case s.Modern && method == wire.Listen:
		r.Notify(wire.Acknowledged, wire.WithMeta(r.Params.With("_meta", ""), wire.MetaSubscription, r.ID))
		<-r.Context().Done()
		return ""
	case s.Modern:
	case method == wire.Initialize:
		return greeting.With("protocolVersion", r.Params.Get("protocolVersion")).With("serverInfo", `{"name":"raw","version":"1"}`)
	case method == wire.Ping, method == wire.SetLevel, method == wire.Subscribe, method == wire.Unsubscribe:
		return rawjson.EmptyObject
	}
	return r.Fail(`{"code":-32601,"message":"method not found"}`)
}

// Received returns the requests or notifications of a method so far.
func (s *Server) Received(method string) []*Request { return s.Wait(method, 0) }

// Wait is Received, once there are at least n.
func (s *Server) Wait(method string, n int) []*Request {
	s.t.Helper()
	return s.requests.wait(s.t, method+" at the server", 0, n, func(r *Request) bool { return r.Method == method })
}

// Conns returns every process or session that there has been.
func (s *Server) Conns() []*Conn {
	conns, _ := s.conns.since(0)
	return conns
}

// Notify sends a notification outside any request: on every connection, or in the
// modern era to every subscriptions/listen that asked for its kind.
func (s *Server) Notify(method string, params rawjson.Value) {
	if !s.Modern {
		for _, c := range s.Conns() {
			c.Write(Message("", method, params))
		}
		return
	}
	for _, r := range s.Received(wire.Listen) {
		if r.Params.Get("notifications", "resourceSubscriptions").Exists() == (method == wire.Updated) && r.Context().Err() == nil {
			r.Notify(method, wire.WithMeta(params, wire.MetaSubscription, r.ID))
		}
	}
}

package plugintest

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Tool is a tool of the fake server.
type Tool struct {
	// Definition is its JSON, which is listed as it is.
	Definition string
	// Call returns its result. If that is {"error": …}, it is sent as a JSON-RPC
	// error. Without Call, the result is the arguments as text.
	Call func(arguments rawjson.Value) rawjson.Value
}

// Server is an MCP server that says exactly what a test tells it to. It announces
// no changes, so list again after one.
type Server struct {
	url string

	mu           sync.Mutex
	tools        []Tool
	instructions string
	handlers     map[string]func(params rawjson.Value) rawjson.Value
	calls        []rawjson.Value
}

func newServer(t testing.TB, tools []Tool) *Server {
	s := &Server{tools: tools, handlers: map[string]func(rawjson.Value) rawjson.Value{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// SetTools replaces the tools.
func (s *Server) SetTools(tools ...Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tools = tools
}

// SetInstructions sets what the server says of itself when the host connects,
// which is at the first request after Start or Restart.
func (s *Server) SetInstructions(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instructions = text
}

// Handle answers a method, in the way of [Tool.Call].
func (s *Server) Handle(method string, handle func(params rawjson.Value) rawjson.Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[method] = handle
}

// Calls returns the params of each tools/call that has reached the server.
func (s *Server) Calls() []rawjson.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	text, _ := wire.ReadBody(r.Body, r.ContentLength)
	m, _ := wire.Parse(text)
	if !m.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	response := wire.Message{ID: m.ID, Result: s.answer(m)()}
	response.Error = response.Result.Get("error")
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(response.Encode())
}

// answer returns the work for a request, which may wait and so runs unlocked.
func (s *Server) answer(m wire.Message) func() rawjson.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.Method == wire.CallTool {
		s.calls = append(s.calls, m.Params)
	}
	if handle := s.handlers[m.Method]; handle != nil {
		return func() rawjson.Value { return handle(m.Params) }
	}
	result := `{"error":` + rawjson.Value(wire.Errorf(wire.MethodNotFound, "the fake server has no answer")) + `}`
	switch m.Method {
	case wire.Initialize:
		result = `{"protocolVersion":"2025-11-25","serverInfo":{"name":"fake","version":"1"},` +
			`"capabilities":{"tools":{},"prompts":{},"resources":{}},"instructions":` + rawjson.String(s.instructions) + `}`
	case wire.ListTools:
		var definitions []rawjson.Value
		for _, t := range s.tools {
			definitions = append(definitions, rawjson.Value(t.Definition))
		}
		result = `{"tools":` + rawjson.Array(definitions...) + `}`
	case wire.CallTool:
		name, arguments := m.Params.Get("name").Text(), m.Params.Get("arguments")
		i := slices.IndexFunc(s.tools, func(t Tool) bool { return rawjson.Value(t.Definition).Get("name").Text() == name })
		if i >= 0 && s.tools[i].Call != nil {
			call := s.tools[i].Call
			return func() rawjson.Value { return call(arguments) }
		} else if i >= 0 {
			result = sdk.TextResult(string(arguments))
		}
	}
	return func() rawjson.Value { return result }
}

package raw

import (
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// life returns a context that outlasts what the test starts after the server.
func (s *Server) life() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	s.t.Cleanup(cancel)
	return ctx
}

func (s *Server) listenStdio() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { listener.Close() })
	s.Command = []string{e2e.Build(s.t, "./host/internal/e2e/raw/relay"), listener.Addr().String()}
	ctx := s.life()
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			go s.serveRelay(newConn(ctx), socket)
		}
	}()
}

func (s *Server) serveRelay(c *Conn, socket net.Conn) {
	defer c.Close()
	go func() {
		defer socket.Close()
		c.pump(c.ctx, func(text rawjson.Value) { io.WriteString(socket, string(text)+"\n") })
	}()
	lines(socket, "", func(text rawjson.Value) {
		if c.Pid == 0 {
			c.Pid = int(text.Int())
			s.conns.add(c)
		} else {
			go s.accept(c, text, nil, c.Write)()
		}
	})
}

// Intercept puts a function before the server's HTTP handler.
func (s *Server) Intercept(wrap func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wrap = wrap
}

func (s *Server) listenHTTP() {
	s.wrap = func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }
	var ctx context.Context
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		wrap := s.wrap
		s.mu.Unlock()
		wrap(w, r, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveHTTP(ctx, w, r) }))
	}))
	s.t.Cleanup(server.Close)
	ctx = s.life()
	server.Config.BaseContext = func(net.Listener) context.Context { return ctx }
	server.Start()
	s.URL = server.URL + "/mcp"
}

func (s *Server) serveHTTP(life context.Context, w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	text, out := rawjson.Own(body), &reply{w: w}
	defer out.end()
	id := r.Header.Get(wire.HeaderSession) + r.URL.Query().Get("session")
	s.mu.Lock()
	c := s.sessions[id]
	s.mu.Unlock()
	open := func(ctx context.Context) {
		c, id = newConn(ctx), rand.Text()
		s.conns.add(c)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.sessions[id] = c
	}
	switch old := s.Transport == SSE; {
	case s.Modern && r.Method == http.MethodPost:
		s.accept(newConn(r.Context()), text, r.Header, out.write)()
	case old && r.Method == http.MethodGet:
		open(r.Context())
		out.stream("event: endpoint\ndata: /mcp?session=" + id + "\n\n")
		c.pump(r.Context(), out.event)
	case !old && text.Get("method").Text() == wire.Initialize:
		open(life)
		w.Header().Set(wire.HeaderSession, id)
		s.accept(c, text, r.Header, out.write)()
	case id == "":
		w.WriteHeader(http.StatusBadRequest)
	case c == nil || c.Closed():
		w.WriteHeader(http.StatusNotFound)
	case r.Method == http.MethodDelete:
		c.Close()
	case r.Method == http.MethodGet:
		out.stream("")
		c.pump(r.Context(), out.event)
	case old || !text.Get("method").Exists() || !text.Get("id").Exists():
		go s.accept(c, text, r.Header, c.Write)()
		w.WriteHeader(http.StatusAccepted)
	default:
		s.accept(c, text, r.Header, out.write)()
	}
}

// A reply is plain JSON if the response is all there is, and else a stream.
type reply struct {
	w http.ResponseWriter

	mu               sync.Mutex
	streaming, ended bool
}

func (r *reply) write(text rawjson.Value) {
	r.mu.Lock()
	if !r.streaming && !r.ended && !text.Get("method").Exists() {
		r.ended = true
		r.w.Header().Set("Content-Type", "application/json")
		_, _ = r.w.Write(text.Bytes())
	}
	r.mu.Unlock()
	r.event(text)
}

func (r *reply) event(text rawjson.Value) {
	r.stream("data: " + strings.ReplaceAll(string(text), "\n", "\ndata: ") + "\n\n")
}

func (r *reply) stream(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	r.streaming = true
	r.w.Header().Set("Content-Type", "text/event-stream")
	io.WriteString(r.w, text)
	_ = http.NewResponseController(r.w).Flush()
}

func (r *reply) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
}

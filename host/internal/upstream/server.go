// Package upstream speaks to servers, of either era and on any transport.
//
// A client takes a [Seat] at a [Server]. Seats are on links: a link keeps one
// connection alive, and is shared by the clients whose traffic cannot cross.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/oauth"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A Peer takes the notifications and requests that a server sends.
type Peer interface {
	Notify(ctx context.Context, server, method string, params rawjson.Value)
	Ask(ctx context.Context, server, method string, params rawjson.Value) (rawjson.Value, error)
}

// Server is one server of one agent.
type Server struct {
	// OAuth gives the tokens of a server with an oauth block. It is set before use.
	OAuth *oauth.Client

	name  string
	spec  config.Connection
	local Local
	log   hclog.Logger
	http  *http.Client

	// legacy is set once the server is known to want initialize.
	legacy atomic.Bool

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex // also guards each link's users
	links map[key]*link
}

// A key says which clients a link is for.
type key struct {
	caller config.Caller
	// headers are the values of those that depend on the caller.
	headers      rawjson.Value
	capabilities rawjson.Value
	// owner is the one client connection that may use the link.
	owner string
	// lease numbers, from 1, the links that stateless clients take turns on.
	lease int
	// modern marks the second key of a link whose server keeps no state.
	modern bool
}

// New returns a server that is started when a client first joins it. For an
// OpenAPI description or a sub-agent, local does the work.
func New(name string, spec config.Connection, local Local, log hclog.Logger) *Server {
	s := &Server{name: name, spec: spec, local: local, log: log.With("server", name), links: map[key]*link{}}
	s.ctx, s.stop = context.WithCancel(context.Background())
	if spec.URL != "" && local == nil {
		s.http = NewHTTPClient()
	}
	return s
}

// Close ends every connection and process, and waits for that.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.running.Wait()
	if s.OAuth != nil {
		s.OAuth.Close()
	}
	if s.http != nil {
		s.http.CloseIdleConnections()
	}
}

func (s *Server) stdio() bool { return len(s.spec.Command) > 0 }

// modernKey is for all who can share a link to a server that keeps no state.
// Two callers still never share a process, or a token that is one caller's.
func (s *Server) modernKey(k key) key {
	if s.stdio() || s.spec.OAuth.PerCaller() {
		return key{caller: k.caller, headers: k.headers, modern: true}
	}
	return key{headers: k.headers, modern: true}
}

// use returns the link for k, started if it is new. The caller holds s.mu, and
// must add a user to the link.
func (s *Server) use(k key) (*link, error) {
	if l := s.links[k]; l != nil {
		l.idle.Stop()
		return l, nil
	}
	bound := limit.Connections
	if s.stdio() {
		bound = limit.Processes
	}
	if len(s.links) >= bound && s.count() >= bound && !s.evict() {
		return nil, fmt.Errorf("it has reached the limit of %d connections; shared = true lets clients share one", bound)
	}
	if s.ctx.Err() != nil {
		return nil, errStopped
	}
	l := newLink(s, k)
	s.links[k] = l
	s.running.Go(l.run)
	return l, nil
}

var errStopped = errors.New("its connection was closed")

// count returns the number of links, some of which have a second key.
func (s *Server) count() (n int) {
	for k, l := range s.links {
		if k == l.key {
			n++
		}
	}
	return n
}

// evict closes one link that nobody uses.
func (s *Server) evict() bool {
	for _, l := range s.links {
		if l.unused() {
			s.retire(l)
			return true
		}
	}
	return false
}

// release is called, with s.mu held, when a user has left a link. A link that
// may hold one client's state is closed at once, and others after a while.
func (s *Server) release(l *link) {
	switch {
	case !l.unused():
	case l.private():
		s.retire(l)
	default:
		l.idle.Reset(limit.ServerIdle)
	}
}

func (s *Server) retireUnused(l *link) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.unused() {
		s.retire(l)
	}
}

func (s *Server) retire(l *link) {
	for _, k := range []key{l.key, s.modernKey(l.key)} {
		if s.links[k] == l {
			delete(s.links, k)
		}
	}
	l.idle.Stop()
	l.stop()
}

// learn records the era that a link has found, so that later clients share the
// link if the server keeps no state. If the server has begun to keep some, the
// link is given up: its clients may no longer be on one connection.
func (s *Server) learn(l *link, modern bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.modernKey(l.key)
	switch ownProcess, was := s.stdio() && l.key.owner != "", l.modern.Swap(modern); {
	case modern && !ownProcess && s.links[k] == nil && l.ctx.Err() == nil:
		s.links[k] = l
	case was && !modern:
		s.retire(l)
	}
}

// pause waits for d, and reports whether ctx still lives.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// longer returns the delay that follows d.
func longer(d time.Duration) time.Duration { return min(max(2*d, 50*time.Millisecond), 15*time.Second) }

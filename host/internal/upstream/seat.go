package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/oauth"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Client is what a server needs to know of those who take a seat.
type Client struct {
	// Connection names the client's connection. It is empty for stateless
	// clients, who cannot be told apart and so have one seat together.
	Connection string
	Caller     config.Caller
	// Headers is what [config.Server.HeadersFor] gives for the caller.
	Headers      rawjson.Value
	Capabilities rawjson.Value
	Modern       bool
	// Peer takes what comes outside any request. Its Notify must not wait.
	Peer Peer
}

// Request is a request to a server.
type Request struct {
	Method string
	Params rawjson.Value
	// Origin is the same for the requests that one client caused.
	Origin string
	// Peer takes what the server sends on account of this request.
	Peer Peer
	// LogLevel is the least severe level that the client wants, if it has said.
	LogLevel string
	// Headers are those that the tool's definition asks for.
	Headers []wire.ParamHeader
	// NoTasks is for a caller who needs the result itself.
	NoTasks bool
	// Chosen, if set, reports whether an argument is the caller's own to choose.
	Chosen func(argument string) bool
	// Busy, if set, reports whether the server is waiting for Belay. That does
	// not count against its timeout.
	Busy func() bool
}

// Seat is a client's place at a server.
type Seat struct {
	server *Server
	client Client
	// capabilities are those of the client's that this server may use.
	capabilities rawjson.Value
	key          key
	link         *link
}

// sharedCapabilities are declared on a connection that all clients share.
const sharedCapabilities rawjson.Value = `{"elicitation":{"form":{},"url":{}},"sampling":{}}`

// Join gives a client a seat, and starts connecting if need be.
func (s *Server) Join(client Client) (*Seat, error) {
	capabilities := client.Capabilities
	if !s.RelaysRoots() {
		capabilities = capabilities.With("roots", "")
	}
	if client.Modern {
		capabilities = capabilities.With("tasks", "")
	} else {
		capabilities = withoutTasks(capabilities)
	}
	k := key{caller: client.Caller, headers: client.Headers, capabilities: capabilities}
	switch {
	case s.spec.Shared || s.local != nil:
		k = key{headers: client.Headers, capabilities: sharedCapabilities}
	case !wire.Askable(capabilities):
	case client.Connection != "":
		k.owner = client.Connection
	default:
		k.lease = 1
	}
	seat := &Seat{server: s, client: client, capabilities: s.withRoots(capabilities), key: k}

	s.mu.Lock()
	defer s.mu.Unlock()
	if shared := s.modernKey(k); s.links[shared] != nil && (k.owner == "" || !s.stdio()) {
		k = shared
	}
	var err error
	if seat.link, err = s.use(k); err != nil {
		return nil, s.unavailable(err)
	}
	seat.link.seats[seat] = struct{}{}
	return seat, nil
}

// Lost reports whether the seat's link has been given up, so that the client must
// join again.
func (s *Seat) Lost() bool { return s.link.ctx.Err() != nil }

// Leave gives the seat up, and its subscriptions with it.
func (s *Seat) Leave() {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	delete(s.link.seats, s)
	if s.server.release(s.link); s.link.ctx.Err() == nil {
		s.server.running.Go(func() { s.link.unwatchAll(s) })
	}
}

// Send sends a request and returns its result. It never sends one twice, unless
// the server itself has said that it did not take it. A server's own error is a
// [wire.Error]; any other says whether the request may have run.
func (s *Seat) Send(ctx context.Context, r *Request) (rawjson.Value, error) {
	l := s.link
	if s.leases() && r.Peer != nil {
		var err error
		if l, err = s.lease(r.Origin); err != nil {
			return "", s.server.unavailable(err)
		}
		defer s.unlease(l)
	}
	capabilities := s.capabilities
	if r.NoTasks {
		capabilities = withoutTasks(capabilities)
	}
	for again := true; ; again = false {
		c, err := l.connection(ctx)
		if err != nil {
			return "", s.server.unavailable(err)
		}
		c.lowerLevel(ctx, r.LogLevel)
		result, err := c.request(ctx, r, capabilities)
		if !again || !errors.Is(err, errExpired) {
			return result, s.server.explain(err)
		}
	}
}

// Notify sends a client's notification. The stateless era has none.
func (s *Seat) Notify(ctx context.Context, method string, params rawjson.Value) {
	if c, err := s.link.connection(ctx); err == nil && !c.modern {
		c.tell(wire.Message{Method: method, Params: params})
	}
}

// withoutTasks removes the tasks of 2026-07-28, which are not those of the
// version before it.
func withoutTasks(capabilities rawjson.Value) rawjson.Value {
	return capabilities.WithPath([]string{"extensions", wire.TasksExtension}, "")
}

// leases reports whether each call needs a link to itself: the client may be
// asked things, and nothing else would tell which client a request is for.
func (s *Seat) leases() bool { return s.key.lease > 0 && !s.link.modern.Load() }

// lease takes a link that no other origin is using. Nested calls have their
// ancestor's origin, so they never wait for it.
func (s *Seat) lease(origin string) (*link, error) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	k, free := s.key, 0
	if s.server.RelaysRoots() && s.capabilities.Get("roots").Exists() {
		k.owner = origin // a server remembers roots, so the next client cannot have this link
	}
	for ; s.server.links[k] != nil; k.lease++ {
		l := s.server.links[k]
		if l.holds > 0 && l.holder == origin {
			free = k.lease
			break
		}
		if l.holds == 0 && free == 0 && !l.lingers() {
			free = k.lease
		}
	}
	if free != 0 {
		k.lease = free
	}
	l, err := s.server.use(k)
	if err == nil {
		l.holder = origin
		l.holds++
	}
	return l, err
}

// lingers reports whether the server may still be at an abandoned request. Its own
// requests could then be for either client, and would be refused.
func (l *link) lingers() bool {
	l.mu.Lock()
	c := l.conn
	l.mu.Unlock()
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.lingers("")
}

func (s *Seat) unlease(l *link) {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	l.holds--
	s.server.release(l)
}

// UnavailableError says that a server could not be reached, so nothing was sent.
type UnavailableError struct {
	Server string
	Cause  error
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("server %q is unavailable: %v", e.Server, e.Cause)
}

func (s *Server) unavailable(cause error) error { return &UnavailableError{s.name, cause} }

// explain names the server in an error that is not the server's own.
func (s *Server) explain(err error) error {
	if _, own := errors.AsType[wire.Error](err); err == nil || own {
		return err
	}
	if _, refused := errors.AsType[*oauth.Error](err); refused || errors.Is(err, errExpired) || errors.Is(err, errUnreachable) {
		return s.unavailable(err)
	}
	return fmt.Errorf("server %q gave no answer, and the request may have run: %w", s.name, err)
}

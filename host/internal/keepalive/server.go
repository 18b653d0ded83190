package keepalive

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Server stands in for Like on a plain listener. It uses Like's Handler, ErrorLog
// and three timeouts for reading, which must all be set, and its methods do what
// Like's would.
//
// A request's context ends with its connection, not with its handler.
type Server struct {
	Like *http.Server

	// closing makes each response the last on its connection.
	closing atomic.Bool

	mu       sync.Mutex
	listener net.Listener
	stopped  bool
	conns    map[*inbound]struct{}
	serving  sync.WaitGroup
}

// Serve accepts connections until the listener is closed.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	s.mu.Lock()
	s.listener, s.conns = listener, map[*inbound]struct{}{}
	stopped := s.stopped
	s.mu.Unlock()
	for !stopped {
		c, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return err
		case err != nil: // out of files, most likely
			s.Like.ErrorLog.Printf("cannot accept a connection: %v", err)
			time.Sleep(250 * time.Millisecond)
		default:
			s.start(newInbound(s, c))
		}
	}
	return net.ErrClosed
}

func (s *Server) start(c *inbound) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		c.close()
		return
	}
	s.conns[c] = struct{}{}
	s.serving.Go(func() {
		c.serve()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// SetKeepAlivesEnabled, with false, closes each connection that has been served,
// and the others when they have.
func (s *Server) SetKeepAlivesEnabled(enabled bool) {
	if s.closing.Store(!enabled); !enabled {
		s.closeIf(idle)
	}
}

// Shutdown stops listening, and waits for the requests in flight.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	s.closeIf(fresh, idle)
	done := make(chan struct{})
	go func() {
		s.serving.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close stops listening, and closes every connection.
func (s *Server) Close() error {
	s.stop()
	s.closeIf(fresh, idle, busy)
	return nil
}

func (s *Server) stop() {
	s.closing.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped = true; s.listener != nil {
		s.listener.Close()
	}
}

func (s *Server) closeIf(states ...int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		for _, state := range states {
			if c.state.CompareAndSwap(state, shut) {
				c.close()
			}
		}
	}
}

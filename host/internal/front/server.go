package front

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/keepalive"
	"github.com/belay-mcp/belay/host/internal/limit"
)

// A server is net/http's, or the one that stands in for it without TLS.
type server interface {
	Serve(net.Listener) error
	SetKeepAlivesEnabled(bool)
	Shutdown(context.Context) error
	Close() error
}

// Serve serves HTTP until ctx ends, and then waits for the requests in flight. It
// listens as long as they take, so that probes are answered, and so are clients
// whose balancer has yet to notice.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log hclog.Logger) error {
	// Each request holds early for reading, until the drain asks for it.
	var early sync.RWMutex
	standard := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if early.TryRLock() {
				defer early.RUnlock()
			}
			handler.ServeHTTP(w, r)
		}),
		ReadHeaderTimeout: 30 * time.Second,
		ReadTimeout:       5 * time.Minute,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	var server server = standard
	if _, secure := listener.(secureListener); !secure {
		server = &keepalive.Server{Like: standard}
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit.Drain)
	defer cancel()
	server.SetKeepAlivesEnabled(false)
	waiting, answered := context.WithCancel(drain)
	go func() {
		early.Lock()
		defer early.Unlock()
		answered()
	}()
	<-waiting.Done()
	if server.Shutdown(drain) != nil {
		log.Warn("calls were still in flight at the end of the limit for draining", "limit", limit.Drain)
	}
	return nil
}

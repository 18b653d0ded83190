package front

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/limit"
)

// Serve serves HTTP until ctx ends, and then waits for the requests in flight.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, log hclog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 30 * time.Second,
		ReadTimeout:       5 * time.Minute,
		IdleTimeout:       5 * time.Minute,
		ErrorLog:          log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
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
	if server.Shutdown(drain) != nil {
		log.Warn("calls were still in flight at the end of the limit for draining", "limit", limit.Drain)
	}
	return nil
}

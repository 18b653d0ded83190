package front

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
)

// ErrNotLoopback is for an address that other machines could reach.
var ErrNotLoopback = errors.New("Belay does not authenticate callers, so it listens on loopback only, as in 127.0.0.1:8080")

// Listen listens on a loopback address.
func Listen(address string) (net.Listener, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil || !loopback(host) {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, ErrNotLoopback)
	}
	return net.Listen("tcp", address)
}

func loopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}

// Guard refuses what a web page could send to a loopback port: a request from
// another origin, or one to a name that the page has pointed here.
func Guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ok := loopback((&url.URL{Host: r.Host}).Hostname())
		for _, origin := range r.Header["Origin"] {
			u, err := url.Parse(origin)
			ok = ok && err == nil && loopback(u.Hostname())
		}
		if !ok {
			(&reply{w: w}).refuse(http.StatusForbidden, "", wire.Errorf(wire.InvalidRequest, "Host and Origin must name this machine"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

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

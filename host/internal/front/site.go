package front

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/socket"
)

// Site is where Belay serves HTTP.
type Site struct {
	address string
	// public is the URL by which clients know it, without /mcp, or nil.
	public *url.URL
	// Exposed is set if other machines can reach it, directly or by a proxy.
	Exposed bool
	tls     *tls.Config
}

// NewSite checks the flags of serve. All but the address may be empty.
func NewSite(address, publicURL, certFile, keyFile string) (Site, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return Site{}, fmt.Errorf("--http takes a host and a port, as in 127.0.0.1:8080, and not %q", address)
	}
	s := Site{address: address, Exposed: !config.Loopback(host)}
	if publicURL != "" {
		u, err := url.Parse(strings.TrimSuffix(publicURL, "/"))
		if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" || u.User != nil || strings.ContainsAny(publicURL, `?#"\`) {
			return Site{}, errors.New("--public-url takes what stands before /mcp in the URL that clients use, as in https://belay.example.com")
		}
		u.Host = strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		s.public, s.Exposed = u, s.Exposed || !config.Loopback(u.Hostname())
	}
	if (certFile == "") != (keyFile == "") {
		return Site{}, errors.New("--tls-cert and --tls-key go together")
	}
	if certFile != "" {
		c := &certificate{certFile: certFile, keyFile: keyFile}
		if _, err := c.get(nil); err != nil {
			return Site{}, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
		}
		s.tls = &tls.Config{GetCertificate: c.get, NextProtos: []string{"h2", "http/1.1"}}
	}
	return s, nil
}

// Listen listens, and returns the URL of the listener as well. If the site is
// exposed, the configuration must have passed [config.Auth.CheckExposed].
func (s Site) Listen() (net.Listener, string, error) {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return nil, "", err
	}
	listener = socket.Listener{Listener: listener}
	if s.tls != nil {
		return secureListener{tls.NewListener(listener, s.tls)}, "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}

type secureListener struct{ net.Listener }

// Cleartext reports whether tokens cross a network unencrypted, as far as Belay knows.
func (s Site) Cleartext() bool {
	return s.Exposed && s.tls == nil && (s.public == nil || s.public.Scheme != "https")
}

// base returns what stands before /mcp in the URL that a client has used.
func (s Site) base(r *http.Request) *url.URL {
	switch {
	case s.public != nil:
		return s.public
	case r.TLS != nil:
		return &url.URL{Scheme: "https", Host: r.Host}
	}
	return &url.URL{Scheme: "http", Host: r.Host}
}

// Guard refuses what a web page could send: a request from another origin, or one
// to a name that the page has pointed here. The name does not matter while
// tokens are required, since a page has none.
func (s Site) Guard(next http.Handler, tokens func() bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		local := config.Loopback(host)
		ok := local || s.named(host) || tokens()
		for _, origin := range r.Header["Origin"] {
			u, err := url.Parse(origin)
			ok = ok && err == nil && ((local && config.Loopback(u.Hostname())) || (s.public != nil && u.Scheme == s.public.Scheme && u.Host == s.public.Host))
		}
		if !ok {
			(&reply{w: w}).refuse(http.StatusForbidden, "", wire.Errorf(wire.InvalidRequest, "Host and Origin must name this machine, or be those of --public-url"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// named reports whether host is the site's own name, or an address, which no page
// can point elsewhere.
func (s Site) named(host string) bool {
	_, err := netip.ParseAddr(host)
	return (s.Exposed && err == nil) || (s.public != nil && strings.EqualFold(host, s.public.Hostname()))
}

// A certificate is read again when it is a second old, so that a renewed one needs
// no restart. The last good pair stands while the files do not make one.
type certificate struct {
	certFile, keyFile string

	mu   sync.Mutex
	pair *tls.Certificate
	read time.Time
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > time.Second {
		pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
		if err == nil {
			c.pair = &pair
		} else if c.pair == nil {
			return nil, err
		}
		c.read = time.Now()
	}
	return c.pair, nil
}

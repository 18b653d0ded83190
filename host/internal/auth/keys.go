package auth

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/belay-mcp/belay/host/internal/config"
)

const (
	// keysLife bounds how long a key is trusted once its issuer has withdrawn it.
	// The library itself reads the keys again only for a token that none fits.
	keysLife = 10 * time.Minute
	// keysRetry is how long the old keys stand after the issuer did not answer.
	keysRetry = time.Minute
)

// keys finds an issuer's keys when they are first needed, so that Belay starts,
// and static tokens work, while the issuer is down.
type keys struct {
	issuer string
	// client holds the HTTP client, as the library wants it.
	client context.Context
	log    hclog.Logger
	// complaints keeps an outage from filling the log.
	complaints rate.Sometimes

	finding singleflight.Group
	current atomic.Pointer[keySet]
}

type keySet struct {
	*oidc.RemoteKeySet
	until time.Time
}

func newKeys(issuer string, log hclog.Logger) *keys {
	client := &http.Client{Timeout: 10 * time.Second, Transport: paced{rate.NewLimiter(1, 10)}}
	return &keys{issuer: issuer, client: oidc.ClientContext(context.Background(), client), log: log.With("issuer", issuer), complaints: rate.Sometimes{Interval: time.Minute}}
}

func (k *keys) get(ctx context.Context) (*keySet, error) {
	if set := k.current.Load(); set != nil && time.Now().Before(set.until) {
		return set, nil
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case found := <-k.finding.DoChan("", func() (any, error) { return nil, k.renew() }):
		return k.current.Load(), found.Err
	}
}

// renew returns an error only if there are no keys to go on with.
func (k *keys) renew() error {
	address, err := k.discover()
	if err == nil {
		k.current.Store(&keySet{oidc.NewRemoteKeySet(k.client, address), time.Now().Add(keysLife)})
		return nil
	}
	if old := k.current.Load(); old != nil {
		k.log.Warn("the issuer does not answer, so its last keys stand", "error", err)
		k.current.Store(&keySet{old.RemoteKeySet, time.Now().Add(keysRetry)})
		return nil
	}
	return err
}

func (k *keys) discover() (address string, err error) {
	provider, err := oidc.NewProvider(k.client, k.issuer)
	if err != nil {
		return "", err
	}
	var metadata oidc.ProviderConfig
	err = provider.Claims(&metadata)
	return metadata.JWKSURL, err
}

// A signatureCheck tells, of one token, a wrong signature from keys that could
// not be read. The library's verifier makes the same error of both.
type signatureCheck struct {
	keys        *keys
	unavailable bool
}

func (c *signatureCheck) VerifySignature(ctx context.Context, token string) (payload []byte, err error) {
	set, err := c.keys.get(ctx)
	failure := err
	if err == nil {
		payload, err = set.VerifySignature(ctx, token)
		failure = errors.Unwrap(err) // only a failed fetch has a cause
	}
	if c.unavailable = failure != nil; c.unavailable && ctx.Err() == nil {
		c.keys.complaints.Do(func() { c.keys.log.Error("cannot read the issuer's keys", "error", failure) })
	}
	return payload, err
}

// paced sends the requests to an issuer. Anyone can cause one with a made-up
// token, so they take turns; and none leaves the machine without TLS.
type paced struct{ turns *rate.Limiter }

func (p paced) RoundTrip(r *http.Request) (*http.Response, error) {
	if !config.Private(r.URL) {
		return nil, errors.New("keys are read only over https, or on loopback")
	}
	if err := p.turns.Wait(r.Context()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(r)
}

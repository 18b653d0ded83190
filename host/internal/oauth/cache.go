package oauth

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
)

// A token is an access token. It is never changed.
type token struct {
	value  string
	header []string
	// renew is when to stop using it, and zero if only the server can tell.
	renew time.Time
}

func newToken(value string, renew time.Time) *token {
	return &token{value, []string{"Bearer " + value}, renew}
}

// renewTime returns when to replace a token that has just been issued, so that it
// does not expire on its way.
func renewTime(expiry time.Time) time.Time {
	if expiry.IsZero() {
		return expiry
	}
	// Without the monotonic reading, which stands still while a laptop sleeps.
	return expiry.Add(-min(30*time.Second, time.Until(expiry)/10)).Round(0)
}

// usable reports whether t is worth sending. t and refused may be nil.
func (t *token) usable(refused *token) bool {
	return t != nil && (refused == nil || t.value != refused.value) && (t.renew.IsZero() || time.Now().Before(t.renew))
}

// A cache holds one token.
type cache struct {
	token   atomic.Pointer[token]
	renewal *renewal
}

// A renewal is a token on its way. All who need one meanwhile wait for it.
type renewal struct {
	done  chan struct{}
	token *token
	err   error
}

// token returns a token for who, other than the one that the server has refused.
func (c *Client) token(ctx context.Context, who config.Caller, refused *token) (*token, error) {
	held := &c.own
	var person *caller
	if c.PerCaller() {
		if person = c.caller(who); person == nil {
			return nil, errCallerExpired
		}
		held = &person.cache
	}
	if t := held.token.Load(); t.usable(refused) {
		return t, nil
	}

	c.mu.Lock()
	if t := held.token.Load(); t.usable(refused) {
		c.mu.Unlock()
		return t, nil
	}
	if err := c.ctx.Err(); err != nil {
		c.mu.Unlock()
		return nil, err
	}
	r := held.renewal
	if r == nil {
		r = &renewal{done: make(chan struct{})}
		// The request that began it may be cancelled, and the others still need it.
		held.renewal = r
		c.renewing.Go(func() { c.renew(r, held, person) })
	}
	c.mu.Unlock()
	select {
	case <-r.done:
		return r.token, r.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *Client) renew(r *renewal, held *cache, person *caller) {
	defer close(r.done)
	switch c.Grant {
	case config.GrantExchange:
		r.token, r.err = c.exchange(person)
	case config.GrantCredentials:
		r.token, r.err = c.credentials()
	default:
		r.token, r.err = c.refresh(held.token.Load())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if held.renewal = nil; r.err == nil {
		held.token.Store(r.token)
	}
}

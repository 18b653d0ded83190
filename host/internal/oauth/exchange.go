package oauth

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/belay-mcp/belay/host/internal/auth"
	"github.com/belay-mcp/belay/host/internal/config"
)

const accessTokenType = "urn:ietf:params:oauth:token-type:access_token"

var (
	errNoCallerToken = errors.New("it takes a token in exchange for the caller's own, so the caller must come over HTTP " +
		"with a token of the auth block's oidc issuer; the local caller and static tokens have none")
	errCallerExpired = errors.New("the caller's token has expired, so it cannot be exchanged: call again with a new one")
)

// A caller is one whose own token is exchanged. That is kept while it is valid,
// since a handshake, a listing and a stream belong to no request of the caller's.
type caller struct {
	cache
	subject string
	expires time.Time
}

// Admit keeps the token that who has sent with the request that ctx is for. It
// denies one who cannot have a token. Only token exchange needs it; c may be nil.
func (c *Client) Admit(ctx context.Context, who config.Caller) error {
	if c == nil || !c.PerCaller() {
		return nil
	}
	subject, identity, now := auth.Token(ctx), auth.IdentityOf(ctx), time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	person := c.callers[who]
	if subject == "" || identity.Caller != who {
		if person == nil {
			return errNoCallerToken
		}
		return nil
	}
	if person == nil {
		if len(c.callers) >= 2*c.kept {
			maps.DeleteFunc(c.callers, func(_ config.Caller, p *caller) bool { return p.expires.Before(now) })
			c.kept = len(c.callers)
		}
		person = &caller{}
		c.callers[who] = person
	}
	// A long call may outlast its token, and must not bring that back.
	if identity.Expires.After(now) {
		person.subject, person.expires = subject, identity.Expires
	}
	return nil
}

func (c *Client) caller(who config.Caller) *caller {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.callers[who]
}

// exchange trades the caller's token by RFC 8693. What it gets is used no longer
// than the caller's own token is valid.
//
// oauthex.ExchangeToken demands an audience and a resource, and can send a secret
// in only one way.
func (c *Client) exchange(person *caller) (*token, error) {
	c.mu.Lock()
	subject, expires := person.subject, person.expires
	c.mu.Unlock()
	if !time.Now().Before(expires) {
		return nil, errCallerExpired
	}
	t, err := c.unattended(c.configured(c.TokenURL, nil), url.Values{
		"grant_type":    {oauthex.GrantTypeTokenExchange},
		"subject_token": {subject}, "subject_token_type": {accessTokenType}, "requested_token_type": {accessTokenType},
	})
	switch {
	case err != nil:
		return nil, err
	case t.value == subject:
		return nil, errors.New("the token endpoint gave the caller's own token back, and that goes to no server")
	case t.renew.IsZero() || t.renew.After(expires):
		return newToken(t.value, expires), nil
	}
	return t, nil
}

package auth

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	errExpired  Invalid = "the token has expired"
	errAudience Invalid = "the token is for another audience"
	errClaims   Invalid = "the token has no subject, or claims that can be read in two ways"
	errBound    Invalid = "the token is bound to a key, and only bearer tokens are taken"
)

// algorithms are all that have public keys. An issuer lists only those of its ID
// tokens, and may sign access tokens with another.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

// perToken are the claims that tell of a token and not of its caller. Without
// them, a refreshed token shows the very same caller. The last four are those of
// Entra ID and Cognito.
var perToken = []string{"iat", "nbf", "exp", "jti", "nonce", "at_hash", "c_hash", "uti", "rh", "aio", "event_id"}

// An issuer verifies signed tokens, each once.
type issuer struct {
	config.OIDC
	keys *keys

	mu       sync.RWMutex
	verified map[digest]verified
}

type verified struct {
	who       *Identity
	audiences []string
}

func newIssuer(block config.OIDC, log hclog.Logger) *issuer {
	return &issuer{OIDC: block, keys: newKeys(block.Issuer, log), verified: map[digest]verified{}}
}

func (i *issuer) identify(ctx context.Context, token string, sum digest, resource string) (*Identity, error) {
	i.mu.RLock()
	v, known := i.verified[sum]
	i.mu.RUnlock()
	if !known {
		var err error
		if v, err = i.verify(ctx, token); err != nil {
			return nil, err
		}
	}
	switch {
	case !time.Now().Before(v.who.Expires):
		return nil, errExpired
	case !slices.Contains(v.audiences, i.Audience) && (resource == "" || !slices.Contains(v.audiences, resource)):
		return nil, errAudience
	case !known:
		i.remember(sum, v)
	}
	return v.who, nil
}

// verify checks all of a token but its audience, which depends on the request.
// The library's errors may quote the token, so none is passed on.
func (i *issuer) verify(ctx context.Context, token string) (verified, error) {
	if len(token) > limit.Token {
		return verified{}, errUnknown
	}
	check := &signatureCheck{keys: i.keys}
	parsed, err := oidc.NewVerifier(i.Issuer, check, &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: algorithms}).Verify(ctx, token)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return verified{}, errExpired
	}
	var payload jsontext.Value
	switch {
	case check.unavailable:
		return verified{}, ErrUnavailable
	case err != nil || parsed.Claims(&payload) != nil:
		return verified{}, errUnknown
	}
	claims := rawjson.Own(payload)
	switch {
	case !payload.IsValid() || parsed.Subject == "" || parsed.Subject != claims.Get("sub").Text():
		return verified{}, errClaims
	case claims.Get("cnf").Exists():
		return verified{}, errBound
	}
	caller := config.Caller{Subject: config.OIDCPrefix + parsed.Subject, Claims: without(claims, slices.Concat(perToken, i.IgnoreClaims)).Canonical()}
	who := &Identity{Caller: caller, Lasting: without(caller.Claims, i.ChangingClaims), Expires: parsed.Expiry, token: new(strings.Clone(token))}
	return verified{who, parsed.Audience}, nil
}

func without(claims rawjson.Value, names []string) rawjson.Value {
	var kept rawjson.Object
	for name, value := range claims.Members() {
		if !slices.Contains(names, name) {
			kept.Add(name, value)
		}
	}
	return kept.Value()
}

// remember keeps a token. At the limit it drops those that have expired, and then
// any others until a tenth is free; they only have to be verified again.
func (i *issuer) remember(sum digest, v verified) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if len(i.verified) >= limit.Tokens {
		now := time.Now()
		for _, live := range []bool{false, true} {
			for key, old := range i.verified {
				if now.After(old.who.Expires) || (live && len(i.verified) > limit.Tokens*9/10) {
					delete(i.verified, key)
				}
			}
		}
	}
	i.verified[sum] = v
}

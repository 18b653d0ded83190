package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"reflect"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/config"
)

// These errors, and each [Invalid], are for the client to read. None quotes a token.
var (
	ErrNoToken     = errors.New("send a token, as Authorization: Bearer TOKEN")
	ErrUnavailable = errors.New("the token cannot be checked, since its issuer does not answer; try again")
)

// Invalid says why a token is refused.
type Invalid string

func (e Invalid) Error() string { return string(e) }

const errUnknown Invalid = "the token is not valid"

// local is everyone, where no token is asked for.
var local = &Identity{Caller: config.Caller{Subject: config.LocalSubject}}

// A digest stands for a token, so that no comparison tells of its length.
type digest = [sha256.Size]byte

// Authenticator checks tokens as one auth block says. It is safe for concurrent use.
type Authenticator struct {
	config.Auth
	static []static
	issuer *issuer
}

type static struct {
	digest digest
	who    *Identity
}

// New returns an authenticator, and makes no request. While the oidc block stays
// the same, it keeps the keys and tokens that before, which may be nil, knows.
func New(block config.Auth, before *Authenticator, log hclog.Logger) *Authenticator {
	a := &Authenticator{Auth: block}
	for _, t := range block.Tokens {
		a.static = append(a.static, static{sha256.Sum256([]byte(t.Value)), &Identity{Caller: t.Caller}})
	}
	if before != nil && reflect.DeepEqual(before.OIDC, block.OIDC) {
		a.issuer = before.issuer
	} else if block.OIDC != nil {
		a.issuer = newIssuer(*block.OIDC, log)
	}
	return a
}

// Identify returns who sent a request with these Authorization headers. resource
// is the endpoint's URL if the operator has given it, and then a token may name
// that as its audience.
func (a *Authenticator) Identify(ctx context.Context, authorization []string, resource string) (*Identity, error) {
	if !a.Required() {
		return local, nil
	}
	if len(authorization) != 1 {
		return nil, ErrNoToken
	}
	scheme, token, _ := strings.Cut(authorization[0], " ")
	if token = strings.TrimLeft(token, " "); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return nil, ErrNoToken
	}
	sum := sha256.Sum256([]byte(token))
	var who *Identity
	for i := range a.static {
		if subtle.ConstantTimeCompare(sum[:], a.static[i].digest[:]) == 1 {
			who = a.static[i].who
		}
	}
	switch {
	case who != nil:
		return who, nil
	case a.issuer != nil:
		return a.issuer.identify(ctx, token, sum, resource)
	}
	return nil, errUnknown
}

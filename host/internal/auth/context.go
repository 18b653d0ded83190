// Package auth finds out who calls, from the bearer token of an HTTP request.
package auth

import (
	"context"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Identity is what a valid token has shown. It is never changed.
type Identity struct {
	config.Caller
	// Lasting are the claims of an OIDC token that may not change. With the subject,
	// they say who owns a connection: an issuer may use one sub in many tenants.
	Lasting rawjson.Value
	// Expires is when the token does, and zero if it never does.
	Expires time.Time

	// token is unexported and behind a pointer, so that no formatting shows it.
	token *string
}

type identityKey struct{}

// WithIdentity returns a context for the work that a caller's request causes.
func WithIdentity(ctx context.Context, who *Identity) context.Context {
	return context.WithValue(ctx, identityKey{}, who)
}

// IdentityOf returns who made the request that ctx is for. It is nil on stdio and
// on the command line, and for work that no request has caused.
func IdentityOf(ctx context.Context) *Identity {
	who, _ := ctx.Value(identityKey{}).(*Identity)
	return who
}

// Token returns the OIDC token that the caller sent, given the context of a
// request or of any call nested in it, as upstream's Seat.Send gets it. It is ""
// for any other caller: a static token means nothing to an issuer.
//
// The token is for token exchange alone. It must reach no server, plugin or log,
// which is why [config.Caller] does not hold it.
func Token(ctx context.Context) string {
	if who := IdentityOf(ctx); who != nil && who.token != nil {
		return *who.token
	}
	return ""
}

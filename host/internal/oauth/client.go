// Package oauth gets the tokens that Belay shows to a server: by its own
// credentials, in exchange for a caller's token, or from a person's login.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/state"
)

// Error says why the server has not taken a request. It quotes no token or secret.
type Error struct {
	Cause error
}

func (e *Error) Error() string { return e.Cause.Error() }

// Waiting reports whether err lasts only until a person logs in or a caller comes
// back. Finding that out asks nothing of the server or the issuer.
func Waiting(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (errors.Is(e.Cause, errNoLogin) || errors.Is(e.Cause, errCallerExpired))
}

// Client has the tokens for one server. It is safe for concurrent use.
type Client struct {
	*config.OAuth
	server  string
	url     string
	headers map[string]string
	web     *http.Client
	// stored is the server's part of the store.
	stored state.Bucket

	ctx      context.Context
	stop     context.CancelFunc
	renewing sync.WaitGroup

	// own is the token of all callers, unless each has one in callers.
	own     cache
	mu      sync.Mutex // also guards each cache's renewal and each caller's identity
	callers map[config.Caller]*caller
	// kept is how many callers the last sweep left.
	kept int
}

// New returns the client of a server with an oauth block, and makes no request.
func New(server string, spec config.Connection, store *state.Store, transport http.RoundTripper) *Client {
	o := spec.OAuth
	c := &Client{
		OAuth: o, server: server, url: spec.URL, headers: spec.Headers, callers: map[config.Caller]*caller{},
		web: &http.Client{Transport: transport, CheckRedirect: stayAtOrigin, Timeout: requestTime},
		// A login is found only by the block that it was made for.
		stored: store.Bucket("oauth", digest(server, spec.URL, o.Issuer, o.ClientID, o.ClientMetadataURL)),
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close waits until a refresh token that is being replaced has been stored.
func (c *Client) Close() {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	c.renewing.Wait()
	c.web.CloseIdleConnections()
}

// Do sends r through web with the token for who. If the server refuses that, r is
// sent once more with a new one, and for lack of scope only if a person has logged
// in again. web must drop the token on the way to another origin.
func (c *Client) Do(web *http.Client, r *http.Request, who config.Caller) (*http.Response, error) {
	var refused *token
	for {
		t, err := c.token(r.Context(), who, refused)
		if err != nil {
			return nil, &Error{err}
		}
		r.Header["Authorization"] = t.header
		response, err := web.Do(r)
		if err != nil {
			return nil, err
		}
		status := response.StatusCode
		if (status != http.StatusUnauthorized && status != http.StatusForbidden) || origin(response.Request.URL) != origin(r.URL) {
			return response, nil
		}
		asked := challenge(response)
		lacksScope := asked["error"] == "insufficient_scope"
		if status == http.StatusForbidden && !lacksScope {
			return response, nil
		}
		response.Body.Close()
		switch {
		case lacksScope && (refused != nil || !c.superseded(r.Context(), t)):
			// A server that quotes the token must not get it into an error.
			return nil, &Error{c.needScopes(r.Context(), scopesIn(strings.ReplaceAll(asked["scope"], t.value, "")))}
		case refused != nil && c.Grant == config.GrantLogin:
			return nil, &Error{c.askLogin(errors.New("it refuses the login"))}
		case refused != nil:
			return nil, &Error{errors.New("it refuses a new token (HTTP 401): check the scopes, resource and audience of its oauth block")}
		}
		if refused, r = t, r.Clone(r.Context()); r.GetBody != nil {
			if r.Body, err = r.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// needScopes says what to do about scopes that the token lacks.
func (c *Client) needScopes(ctx context.Context, scopes []string) error {
	cause := fmt.Errorf("it needs scopes that the token lacks, %q", scopes)
	if c.Grant != config.GrantLogin {
		return fmt.Errorf("%w: add them to the scopes of its oauth block", cause)
	}
	return errors.Join(c.askLogin(cause), c.want(ctx, scopes))
}

func (c *Client) askLogin(cause error) error {
	return fmt.Errorf("%w: run `belay login %s`", cause, c.server)
}

// challenge returns the parameters of a response's Bearer challenge, if it has one.
func challenge(response *http.Response) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // a broken one says nothing
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params
		}
	}
	return nil
}

func scopesIn(text string) []string { return union(strings.Fields(text)) }

// union returns the valid scopes of all the lists, sorted and each once.
func union(lists ...[]string) []string {
	scopes := slices.DeleteFunc(slices.Concat(lists...), func(s string) bool { return !config.IsScope(s) })
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

package oauth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"
)

// The keys in a server's bucket.
const (
	loginKey = "login"
	// turnKey is held by the one process that may use the refresh token.
	turnKey = "turn"
	// wantedKey holds the scopes that the server has asked for since the login.
	wantedKey = "wanted"
)

// turnTime outlasts a refresh, and ends the turn of a process that has died.
const turnTime = 2 * requestTime

var errNoLogin = errors.New("it needs a login")

// A login is what `belay login` stores. Its refresh token goes only to its
// endpoint, whatever the server's metadata says later.
type login struct {
	Issuer   string   `json:"issuer"`
	Endpoint endpoint `json:"endpoint"`
	Resource string   `json:"resource"`
	Scopes   []string `json:"scopes"`

	Access  string    `json:"access"`
	Renew   time.Time `json:"renew,omitzero"`
	Refresh string    `json:"refresh,omitzero"`
}

func (l *login) take(got *oauth2.Token) {
	l.Access, l.Renew, l.Refresh = got.AccessToken, renewTime(got.Expiry), got.RefreshToken
}

// digest names a bucket without the URL, which may hold a secret.
func digest(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// load returns the login and its stored text. One that cannot be read counts as none.
func (c *Client) load(ctx context.Context) (l login, text []byte, err error) {
	text, found, err := c.stored.Get(ctx, loginKey)
	if err == nil && (!found || json.Unmarshal(text, &l) != nil) {
		return login{}, nil, c.askLogin(errNoLogin)
	}
	return l, text, err
}

// superseded reports whether the store has a login with another token than t.
func (c *Client) superseded(ctx context.Context, t *token) bool {
	l, _, err := c.load(ctx)
	return err == nil && l.Access != t.value
}

// refresh returns the stored token if that is a good one other than old, and
// else replaces it. A refresh token may work only once, so processes take turns.
func (c *Client) refresh(old *token) (*token, error) {
	for myTurn := false; ; {
		l, text, err := c.load(c.ctx)
		switch t := newToken(l.Access, l.Renew); {
		case err != nil:
			return nil, err
		case t.usable(old):
			return t, nil
		case l.Refresh == "":
			return nil, c.askLogin(fmt.Errorf("%w, since the last one has ended", errNoLogin))
		case myTurn:
			return c.rotate(l, text)
		}
		// From here on, stopping halfway would hold up others or lose the new token.
		ctx, id := context.WithoutCancel(c.ctx), []byte(rand.Text())
		if myTurn, err = c.stored.Swap(ctx, turnKey, nil, id, turnTime); err != nil {
			return nil, err
		} else if myTurn {
			// Expiring it, unlike deleting it, cannot end a turn that is another's by then.
			defer func() { _, _ = c.stored.Swap(ctx, turnKey, id, nil, -time.Hour) }()
		} else {
			time.Sleep(50 * time.Millisecond)
		}
	}
}

// rotate uses the refresh token of l, which is stored as text.
func (c *Client) rotate(l login, text []byte) (*token, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), turnTime)
	defer cancel()
	got, err := c.request(ctx, l.Endpoint, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Refresh}, "resource": {l.Resource}})
	switch {
	case err == nil:
		l.take(got)
	// A wrong secret in the block can be put right, and the login then still works.
	case errors.Is(err, invalidGrant), errors.Is(err, invalidClient) && c.ClientID == "":
		l.Refresh, l.Renew = "", time.Now().Add(-time.Hour)
		err = c.askLogin(fmt.Errorf("%w, since %w", errNoLogin, err))
	default:
		return nil, fmt.Errorf("its login cannot be refreshed: %w", err)
	}
	next, storeErr := json.Marshal(l)
	if storeErr == nil {
		// A login or logout that came meanwhile stands.
		_, storeErr = c.stored.Swap(ctx, loginKey, text, next, 0)
	}
	return newToken(l.Access, l.Renew), errors.Join(err, storeErr)
}

// maxWanted bounds the text of the scopes that a server can have Belay remember.
const maxWanted = 4096

func (c *Client) wanted(ctx context.Context) ([]string, error) {
	text, _, err := c.stored.Get(ctx, wantedKey)
	return scopesIn(string(text)), err
}

// want notes scopes for the next login to ask for.
func (c *Client) want(ctx context.Context, scopes []string) error {
	before, err := c.wanted(ctx)
	if text := strings.Join(union(before, scopes), " "); err == nil && len(text) <= maxWanted {
		return c.stored.Put(ctx, wantedKey, []byte(text), 0)
	}
	return err
}

// Logout forgets the login, and the scopes that went with it.
func (c *Client) Logout(ctx context.Context) error {
	return errors.Join(c.stored.Delete(ctx, loginKey), c.stored.Delete(ctx, wantedKey))
}

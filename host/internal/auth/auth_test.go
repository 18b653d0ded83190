package auth

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

type fixture struct {
	*issuer
	published *oidctest.Server
	server    *httptest.Server
	key       *rsa.PrivateKey
}

func setup(t testing.TB) fixture {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	published := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	server := httptest.NewServer(published)
	t.Cleanup(server.Close)
	published.SetIssuer(server.URL)
	return fixture{newIssuer(config.OIDC{Issuer: server.URL, Audience: "belay", IgnoreClaims: []string{"trace"}}, hclog.NewNullLogger()), published, server, key}
}

func (f fixture) token() string {
	return oidctest.SignIDToken(f.key, "k", oidc.RS256, fmt.Sprintf(`{"iss":%q,"aud":"belay","sub":"ann","exp":%d,"jti":%q,"trace":%[3]q,"n":9007199254740995}`,
		f.Issuer, time.Now().Add(time.Hour).Unix(), rand.Text()))
}

func (f fixture) check(t testing.TB, token string) (*Identity, error) {
	return f.identify(t.Context(), token, sha256.Sum256([]byte(token)), "")
}

// age makes it time to read the keys again.
func (f fixture) age() {
	f.keys.current.Store(&keySet{RemoteKeySet: f.keys.current.Load().RemoteKeySet})
}

func TestARefreshedTokenShowsTheSameCaller(t *testing.T) {
	f := setup(t)
	want := config.Caller{Subject: "oidc:ann", Claims: `{"aud":"belay","iss":` + rawjson.String(f.Issuer) + `,"n":9007199254740995,"sub":"ann"}`}
	for _, token := range []string{f.token(), f.token()} {
		who, err := f.check(t, token)
		if err != nil || who.Caller != want {
			t.Fatalf("got %+v, %v", who, err)
		}
		if Token(WithIdentity(t.Context(), who)) != token || strings.Contains(fmt.Sprintf("%+v %#v", who, who), token) {
			t.Error("the token must be in the context, and in no text")
		}
	}
}

func TestAWithdrawnKeyEndsWithoutANewOneInUse(t *testing.T) {
	f := setup(t)
	if _, err := f.check(t, f.token()); err != nil {
		t.Fatal(err)
	}
	f.published.PublicKeys = nil
	f.age()
	if _, err := f.check(t, f.token()); !errors.Is(err, errUnknown) {
		t.Errorf("got %v", err)
	}
}

func TestOldKeysStandWhileTheIssuerIsDown(t *testing.T) {
	f := setup(t)
	for range 2 {
		if _, err := f.check(t, f.token()); err != nil {
			t.Fatal(err)
		}
		f.server.Close()
		f.age()
	}
}

func TestVerifiedTokensAreBounded(t *testing.T) {
	i := newIssuer(config.OIDC{}, hclog.NewNullLogger())
	for n := range 2 * limit.Tokens {
		i.remember(sha256.Sum256(fmt.Append(nil, n)), verified{who: &Identity{Expires: time.Now().Add(time.Hour)}})
		if len(i.verified) > limit.Tokens {
			t.Fatalf("it keeps %d tokens", len(i.verified))
		}
	}
}

func BenchmarkToken(b *testing.B) {
	f := setup(b)
	token := f.token()
	for _, first := range []bool{true, false} {
		b.Run(fmt.Sprint("first=", first), func(b *testing.B) {
			for b.Loop() {
				if first {
					clear(f.verified)
				}
				if _, err := f.check(b, token); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

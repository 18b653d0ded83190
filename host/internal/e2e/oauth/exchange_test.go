package oauth

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const staticToken = mark + "static-token-of-ci"

// A company has callers who sign in, and a server that tells them apart.
type company struct {
	issuer *issuer
	server *guarded
	dir    string
	sign   func(subject string, life time.Duration) string
	// subjects has the subject of each signed token.
	subjects sync.Map
}

func newCompany(t *testing.T, kind raw.Kind) *company {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	provider := httptest.NewServer(keys)
	t.Cleanup(provider.Close)
	keys.SetIssuer(provider.URL)

	c := &company{issuer: newIssuer(t)}
	c.sign = func(subject string, life time.Duration) string {
		token := oidctest.SignIDToken(key, "k", oidc.RS256, fmt.Sprintf(`{"iss":%q,"aud":"belay","sub":%q,"exp":%d}`, provider.URL, subject, time.Now().Add(life).Unix()))
		c.subjects.Store(token, subject)
		return token
	}
	c.server = guard(t, kind, c.issuer)
	who := func(r *raw.Request) rawjson.Value {
		subject, _ := c.subjects.Load(c.issuer.grant(r.Header).Get("subject_token"))
		return rawjson.String(fmt.Sprint(subject))
	}
	c.server.Handle(wire.ListTools, func(r *raw.Request) rawjson.Value {
		return `{"ttlMs":60000,"cacheScope":"public","tools":[{"name":"who","inputSchema":{"type":"object"}},{"name":` + who(r) + `,"inputSchema":{"type":"object"}}]}`
	})
	c.server.Tool("who", func(r *raw.Request) rawjson.Value { return `{"content":[],"structuredContent":{"is":` + who(r) + `}}` })
	c.dir = e2e.Dir(t, agent(c.server.URL, set("grant", "token_exchange"), client, set("token_url", c.issuer.URL+"/token"))+
		fmt.Sprintf("auth {\noidc {\nissuer = %q\naudience = \"belay\"\n}\ntoken \"ci\" { value = %q }\n}\n", provider.URL, staticToken))
	return c
}

func as(t *testing.T, belay *e2e.Process, token string, modern bool) *raw.Client {
	return raw.Dial(t, belay.URL, raw.Options{Modern: modern, Header: http.Header{"Authorization": {"Bearer " + token}}})
}

func TestTheServerSeesEachCallerAndNeverTheirOwnToken(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			c := newCompany(t, kind)
			belay := serve(t, c.dir)
			const callers = 12
			var group sync.WaitGroup
			for n := range callers {
				name := fmt.Sprint("caller", n)
				token := c.sign(name, time.Hour)
				caller := as(t, belay, token, n%2 == 0)
				group.Go(func() {
					if names := caller.List(wire.ListTools); !slices.Equal(names, []string{"who", name}) {
						t.Errorf("%s is offered %q", name, names)
					}
					for range 3 {
						says(t, caller.Call("who", "{}"), `{"is":"`+name+`"}`)
					}
					expect(t, "the token is in the log", strings.Contains(belay.Log(), token), false)
				})
				if n == 0 {
					group.Wait() // the others find a link that is up
				}
			}
			group.Wait()
			expect(t, "exchanges", len(c.issuer.asked()), callers)
			expect(t, "the grant", c.issuer.asked()[0].Get("grant_type"), "urn:ietf:params:oauth:grant-type:token-exchange")
		})
	}
}

func TestACallerWithNoTokenToExchangeIsDenied(t *testing.T) {
	c := newCompany(t, modern)
	belay := serve(t, c.dir)
	says(t, as(t, belay, c.sign("ann", time.Hour), true).Call("who", "{}"), `"ann"`)
	says(t, as(t, belay, staticToken, true).Call("who", "{}"), "is denied to this caller")
	run(t, c.dir, 1, "the local caller and static tokens have none", "call", "who")
	expect(t, "exchanges", len(c.issuer.asked()), 1)
	expect(t, "calls that ran", len(c.server.Received(wire.CallTool)), 1)
}

func TestTheCallersLatestTokenIsExchangedAndOnlyAtTheNamedEndpoint(t *testing.T) {
	c, other := newCompany(t, modern), newIssuer(t)
	belay := serve(t, c.dir)
	says(t, as(t, belay, c.sign("ann", time.Hour), true).Call("who", "{}"), `"ann"`)
	c.issuer.revoke("")
	latest := c.sign("ann", 2*time.Hour)
	ann := as(t, belay, latest, true)
	says(t, ann.Call("who", "{}"), `"ann"`)
	expect(t, "the token that was exchanged", c.issuer.asked()[1].Get("subject_token"), latest)

	c.server.change(func() { c.server.issuer = other })
	says(t, ann.Call("who", "{}"), "refuses a new token")
	expect(t, "requests to the issuer that the server names", len(other.asked()), 0)

	c.issuer.at("/token", func(w http.ResponseWriter, r *http.Request) bool {
		fmt.Fprintf(w, `{"access_token":%q}`, r.FormValue("subject_token"))
		return true
	})
	says(t, ann.Call("who", "{}"), "gave the caller's own token back")
}

func TestAnExchangedTokenEndsWithTheCallersOwn(t *testing.T) {
	c := newCompany(t, raw.Kind{Transport: raw.HTTP})
	belay := serve(t, c.dir)
	brief := as(t, belay, c.sign("ann", 3*time.Second), true)
	e2e.Eventually(t, "the token has expired", func() bool {
		brief.Send(brief.Request("", wire.CallTool, raw.Call("who", "{}")))
		return strings.Contains(belay.Log(), "the token has expired")
	})

	latest := c.sign("ann", time.Hour)
	says(t, as(t, belay, latest, true).Call("who", "{}"), `"ann"`)
	calls := c.server.Received(wire.CallTool)
	expect(t, "the token behind the last call", c.issuer.grant(calls[len(calls)-1].Header).Get("subject_token"), latest)
}

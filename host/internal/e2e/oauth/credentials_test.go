package oauth

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/wire"
)

var credentials = set("grant", "client_credentials")

func TestOneTokenServesManyCallsAndIsReplacedOnce(t *testing.T) {
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			i := newIssuer(t)
			s := guard(t, kind, i)
			c := dial(t, e2e.Dir(t, agent(s.URL, credentials, client, set("issuer", i.URL), `scopes = ["a", "b"]`, set("audience", "crm"))))
			crowd(t, 20, c)
			expect(t, "token requests", len(i.asked()), 1)
			expect(t, "scope and audience", i.asked()[0].Get("scope")+","+i.asked()[0].Get("audience"), "a b,crm")

			i.revoke("")
			crowd(t, 20, c)
			expect(t, "token requests", len(i.asked()), 2)
			expect(t, "calls that ran", len(s.Received(wire.CallTool)), 40)
		})
	}
}

func TestATokenIsReplacedWhenItExpires(t *testing.T) {
	i := newIssuer(t)
	i.life = 1
	c := dial(t, e2e.Dir(t, agent(guard(t, modern, i).URL, credentials, client, set("token_url", i.URL+"/token"), set("auth_method", "client_secret_post"))))
	e2e.Eventually(t, "a second token", func() bool { return works(c) && len(i.asked()) > 1 })
	expect(t, "the secret in the form", i.asked()[0].Get("client_secret"), clientSecret)
}

func TestARefusedCallIsSentOnlyOnceMoreAndTheSecretStaysWithItsIssuer(t *testing.T) {
	i, other := newIssuer(t), newIssuer(t)
	s := guard(t, modern, i)
	c := dial(t, e2e.Dir(t, agent(s.URL, credentials, client, set("issuer", i.URL))))
	echo(t, c)
	s.change(func() { s.scope = "write" })
	says(t, c.Call("echo", "{}"), `[\"write\"]: add them to the scopes`)

	s.change(func() { s.issuer = other })
	says(t, c.Call("echo", "{}"), "is unavailable: it refuses a new token")
	expect(t, "tries", s.refusedCalls(), 2)
	expect(t, "requests to the other issuer", len(other.asked()), 0)
}

func TestAScopeThatTheGreetingNeedsIsNamed(t *testing.T) {
	i := newIssuer(t)
	s := guard(t, modern, i)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get(wire.HeaderMethod) != wire.Discover {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="greet"`)
		w.WriteHeader(http.StatusForbidden)
	})
	run(t, e2e.Dir(t, agent(s.URL, credentials, client, set("issuer", i.URL))), 1, `it needs scopes that the token lacks, ["greet"]`, "call", "echo")
}

func TestAFailingTokenEndpointIsNamedAndNotQuoted(t *testing.T) {
	i, other := newIssuer(t), newIssuer(t)
	s := guard(t, modern, i)
	dir := e2e.Dir(t, agent(s.URL, credentials, set("client_id", "belay"), set("client_secret", mark+"wrong"), set("issuer", i.URL)))
	run(t, dir, 1, "refused, with invalid_client", "call", "echo")
	for want, answer := range map[string]http.HandlerFunc{
		"answered HTTP 500": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, clientSecret, http.StatusInternalServerError)
		},
		"holds no bearer token": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, clientSecret) },
		"answered HTTP 307":     http.RedirectHandler(other.URL+"/token", http.StatusTemporaryRedirect).ServeHTTP,
	} {
		i.at("/token", func(w http.ResponseWriter, r *http.Request) bool { answer(w, r); return true })
		run(t, dir, 1, want, "call", "echo")
	}
	expect(t, "requests that followed the redirect", len(other.asked()), 0)
}

func TestATokenFollowsNoRedirectToAnotherOrigin(t *testing.T) {
	i := newIssuer(t)
	s, elsewhere := guard(t, modern, i), guard(t, modern, i)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
	})
	elsewhere.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		expect(t, "the header at the other origin", r.Header.Get("Authorization"), "")
		next.ServeHTTP(w, r)
	})
	run(t, e2e.Dir(t, agent(s.URL, credentials, client, set("issuer", i.URL))), 0, "{}", "call", "echo")
}

func TestAPrivateKeySignsForTheIssuer(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(private)
	i := newIssuer(t)
	dir := e2e.Dir(t, agent(guard(t, modern, i).URL, credentials, set("client_id", "belay"), set("issuer", i.URL), `private_key = file("key.pem")`, set("key_id", "k1")))
	e2e.Write(t, dir+"/key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	run(t, dir, 0, "{}", "call", "echo")

	assertion, err := jwt.ParseSigned(i.asked()[0].Get("client_assertion"), []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		t.Fatal(err)
	}
	var claims jwt.Claims
	expect(t, "the signature's error", assertion.Claims(public, &claims), nil)
	expect(t, "the claims' error", claims.Validate(jwt.Expected{Issuer: "belay", Subject: "belay", AnyAudience: jwt.Audience{i.URL}}), nil)
	expect(t, "the key's id", assertion.Headers[0].KeyID, "k1")
}

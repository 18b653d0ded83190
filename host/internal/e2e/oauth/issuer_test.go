package oauth

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Every token and secret in these tests starts with mark, so that a leak shows.
const (
	mark         = "hush-"
	clientSecret = mark + "client"
)

// An issuer is an authorization server whose codes and refresh tokens work once.
type issuer struct {
	*httptest.Server

	mu sync.Mutex
	// grants has what each code or token was given for.
	grants map[string]url.Values
	// requests are those to the token endpoint, and pages those of a browser.
	requests, pages []url.Values
	life            int
	// before, if set, sees each request first, and reports whether it has answered.
	before func(http.ResponseWriter, *http.Request) bool
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{grants: map[string]url.Values{}, life: 3600}
	i.Server = httptest.NewServer(i)
	t.Cleanup(i.Close)
	return i
}

func (i *issuer) change(do func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	do()
}

// at has handler see the requests for a path first.
func (i *issuer) at(path string, handler func(http.ResponseWriter, *http.Request) bool) {
	i.change(func() {
		i.before = func(w http.ResponseWriter, r *http.Request) bool { return r.URL.Path == path && handler(w, r) }
	})
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	w.Header().Set("Content-Type", "application/json")
	var before func(http.ResponseWriter, *http.Request) bool
	if i.change(func() { before = i.before }); before != nil && before(w, r) {
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	switch r.URL.Path {
	case "/.well-known/oauth-authorization-server":
		fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register",
			"code_challenge_methods_supported":["S256"],"authorization_response_iss_parameter_supported":true}`, i.URL)
	case "/register":
		fmt.Fprintf(w, `{"client_id":%q,"client_secret":%q}`, i.URL, clientSecret)
	case "/authorize":
		i.pages = append(i.pages, r.Form)
		answer := url.Values{"code": {i.issue("code", r.Form)}, "state": r.Form["state"], "iss": {i.URL}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	case "/token":
		i.token(w, r)
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (i *issuer) issue(kind string, grant url.Values) string {
	text := mark + kind + rand.Text()
	i.grants[text] = grant
	return text
}

func (i *issuer) token(w http.ResponseWriter, r *http.Request) {
	i.requests = append(i.requests, r.Form)
	grant, refusal := r.Form, ""
	if once := r.FormValue("code") + r.FormValue("refresh_token"); once != "" {
		grant = i.grants[once]
		delete(i.grants, once)
		if grant == nil || (r.Form.Has("code") && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != grant.Get("code_challenge")) {
			refusal = "invalid_grant"
		}
	}
	_, secret, _ := r.BasicAuth()
	if secret += r.FormValue("client_secret"); secret != clientSecret && !r.Form.Has("client_assertion") {
		refusal = "invalid_client"
	}
	if refusal != "" {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":%q,"error_description":%q}`, refusal, secret+r.Form.Encode())
		return
	}
	fmt.Fprintf(w, `{"token_type":"bearer","access_token":%q,"refresh_token":%q,"expires_in":%d}`, i.issue("access", grant), i.issue("refresh", grant), i.life)
}

// revoke ends all tokens of a kind: "access", "refresh", or "" for both.
func (i *issuer) revoke(kind string) {
	i.change(func() {
		for text := range i.grants {
			if strings.HasPrefix(text, mark+kind) {
				delete(i.grants, text)
			}
		}
	})
}

func (i *issuer) grant(header http.Header) (grant url.Values) {
	i.change(func() { grant = i.grants[strings.TrimPrefix(header.Get("Authorization"), "Bearer ")] })
	return grant
}

func (i *issuer) asked() (requests []url.Values) {
	i.change(func() { requests = slices.Clone(i.requests) })
	return requests
}

func (i *issuer) lastPage() (page url.Values) {
	i.change(func() { page = i.pages[len(i.pages)-1] })
	return page
}

// A guarded server takes only its issuer's tokens.
type guarded struct {
	*raw.Server

	mu     sync.Mutex
	issuer *issuer
	// scope is what a call needs, and refused counts the calls that got 401.
	scope   string
	refused int
}

func guard(t *testing.T, kind raw.Kind, by *issuer) *guarded {
	g := &guarded{Server: raw.Serve(t, kind), issuer: by}
	g.Tool("echo", raw.Echo)
	g.Intercept(g.check)
	return g
}

func (g *guarded) change(do func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	do()
}

func (g *guarded) refusedCalls() (n int) {
	g.change(func() { n = g.refused })
	return n
}

func (g *guarded) check(w http.ResponseWriter, r *http.Request, next http.Handler) {
	var by *issuer
	var scope string
	g.change(func() { by, scope = g.issuer, g.scope })
	grant, call := by.grant(r.Header), r.Header.Get("Mcp-Method") == "tools/call"
	switch {
	case r.URL.Path == "/about":
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["read"]}`, g.URL, by.URL)
	case grant.Get("resource") != g.URL:
		if call {
			g.change(func() { g.refused++ })
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="http://%s/about"`, r.Host))
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":-1,"message":%s}}`, rawjson.String(r.Header.Get("Authorization")))
	case call && scope != "" && !slices.Contains(strings.Fields(grant.Get("scope")), scope):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer error="insufficient_scope", scope=%q`, scope))
		w.WriteHeader(http.StatusForbidden)
	default:
		next.ServeHTTP(w, r)
	}
}

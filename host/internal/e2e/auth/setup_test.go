package auth_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	audience = "https://belay.example.com"
	lookup   = `{"name":"lookup","inputSchema":{"type":"object","properties":{"tenant":{"type":"string"},"from":{"type":"string"}}}}`
	pinned   = `allow = ["lookup"]` + "\n" + `params = { lookup = { tenant = { value = caller.claims.tenant } } }`
)

var (
	modernHTTP = raw.Kind{Modern: true, Transport: raw.HTTP}
	legacyHTTP = raw.Kind{Transport: raw.HTTP}
	ping       = raw.Message("1", wire.Ping, "")
	initialize = raw.Message("1", wire.Initialize, `{"protocolVersion":"2025-11-25","capabilities":{}}`)
)

// An issuer signs tokens with its one key, and serves that on loopback.
type issuer struct {
	url  string
	key  *ecdsa.PrivateKey
	id   string
	keys atomic.Pointer[oidctest.Server]
	down atomic.Bool
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if i.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			i.keys.Load().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	i.rotate()
	return i
}

// rotate withdraws the key, and makes another.
func (i *issuer) rotate() {
	i.key, i.id = expect.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), rand.Text()
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: i.key.Public(), KeyID: i.id, Algorithm: oidc.ES256}}}
	keys.SetIssuer(i.url)
	i.keys.Store(keys)
}

func (i *issuer) block(settings ...string) string {
	return block("oidc", append(settings, fmt.Sprintf("issuer = %q\naudience = %q\nscopes = [\"mcp\"]", i.url, audience))...)
}

// claims returns those of a valid token, with changes on top.
func (i *issuer) claims(subject string, changes rawjson.Value) rawjson.Value {
	claims := rawjson.Value(fmt.Sprintf(`{"iss":%q,"aud":%q,"sub":%q,"iat":%d,"exp":%d,"jti":%q}`,
		i.url, audience, subject, time.Now().Unix(), time.Now().Add(time.Hour).Unix(), rand.Text()))
	for name, value := range changes.Members() {
		claims = claims.With(name, value)
	}
	return claims
}

func (i *issuer) sign(claims rawjson.Value) string {
	return oidctest.SignIDToken(i.key, i.id, oidc.ES256, string(claims))
}

func (i *issuer) token(subject string, changes rawjson.Value) string {
	return i.sign(i.claims(subject, changes))
}

// secret is the value of a subject's static token.
func secret(subject string) string { return "the-static-token-of-" + subject }

func static(subject, claims string) string {
	return fmt.Sprintf("token %q {\nvalue = %q\nclaims = %s\n}\n", subject, secret(subject), claims)
}

func block(head string, body ...string) string {
	return head + " {\n" + strings.Join(body, "\n") + "\n}\n"
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func dial(t *testing.T, url, token string, modern bool) *raw.Client {
	return raw.Dial(t, url, raw.Options{Modern: modern, Header: bearer(token)})
}

// crm returns a server whose lookup tool echoes its arguments.
func crm(t *testing.T, kind raw.Kind) *raw.Server {
	s := raw.Serve(t, kind)
	s.Tool(lookup, raw.Echo)
	return s
}

// A reply is a whole HTTP response.
type reply struct {
	status int
	header http.Header
	body   rawjson.Value
}

// request returns a request with the token and session that are not empty.
func request(t *testing.T, method, url, token, session string, body rawjson.Value) *http.Request {
	r := expect.Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(string(body))))
	r.Header.Set("Content-Type", "application/json")
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	if session != "" {
		r.Header.Set(wire.HeaderSession, session)
	}
	return r
}

var web = &http.Client{Timeout: e2e.Patience}

func send(t *testing.T, r *http.Request) reply {
	t.Helper()
	response, err := web.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, rawjson.Own(expect.Must(io.ReadAll(response.Body)))}
}

func post(t *testing.T, url, token, session string, body rawjson.Value) reply {
	t.Helper()
	return send(t, request(t, http.MethodPost, url, token, session, body))
}

// connect begins an older client's connection, and returns its Mcp-Session-Id.
func connect(t *testing.T, url, token string) string {
	t.Helper()
	got := post(t, url, token, "", initialize)
	expect.Is(t, "the status of initialize", got.status, http.StatusOK)
	return got.header.Get(wire.HeaderSession)
}

// reload writes the configuration, and waits until the log says the outcome.
func reload(t *testing.T, belay *e2e.Process, source, outcome string) {
	t.Helper()
	before := strings.Count(belay.Log(), outcome)
	e2e.Write(t, filepath.Join(belay.Dir, "belay.hcl"), source)
	belay.WaitLog(outcome, before+1)
}

const reloaded, notReloaded = "belay: reloaded", "was not reloaded"

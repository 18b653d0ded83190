package auth_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const metadataPath = "/.well-known/oauth-protected-resource"

func TestMetadataSaysWhereToSignIn(t *testing.T) {
	login := newIssuer(t)
	dir := e2e.Dir(t, block("auth", login.block())+block(`agent "a"`)+block(`agent "b"`))
	for _, c := range []struct{ origin, prefix string }{{}, {"https://tools.example.com", ""}, {"https://tools.example.com", "/belay"}} {
		belay := e2e.Serve(t, dir, "--public-url", c.origin+c.prefix)
		direct := strings.TrimSuffix(belay.URL, "/mcp")
		if c.origin == "" {
			c.origin = direct
		}
		for _, path := range []string{"/mcp", "/mcp/a", "/mcp/nobody"} {
			expect.Is(t, "the challenge", post(t, direct+path, "", "", initialize).header.Get("WWW-Authenticate"),
				`Bearer realm="belay", resource_metadata="`+c.origin+metadataPath+c.prefix+path+`", scope="mcp"`)
			expect.Is(t, "the metadata", send(t, request(t, http.MethodGet, direct+metadataPath+c.prefix+path, "", "", "")).body,
				rawjson.Value(`{"resource":"`+c.origin+c.prefix+path+`","authorization_servers":["`+login.url+`"],"bearer_methods_supported":["header"],"scopes_supported":["mcp"]}`))
		}
		// A token for one endpoint counts there alone, and only by a URL that the operator gave.
		token := login.token("ann", `{"aud":`+rawjson.String(c.origin+c.prefix+"/mcp/a")+`}`)
		expect.Is(t, "it is taken at its endpoint", post(t, belay.URL+"/a", token, "", initialize).status == http.StatusOK, c.origin != direct)
		expect.Is(t, "the status at another", post(t, belay.URL+"/b", token, "", initialize).status, http.StatusUnauthorized)
	}
}

func TestBeyondLoopbackNeedsAuth(t *testing.T) {
	dir := e2e.Dir(t, block(`agent "a"`))
	// The address is one for documentation, which no machine has.
	for _, args := range []string{"--http 192.0.2.1:0", "--http 127.0.0.1:0 --public-url https://belay.example.com"} {
		_, log, status := e2e.Run(t, dir, strings.Fields("serve "+args)...)
		expect.Is(t, "the exit status", status, 2)
		expect.Holds(t, log, "Beyond loopback Belay serves only with an auth block")
	}
}

func TestAReloadCannotDropAuthBeyondLoopback(t *testing.T) {
	agent, none := block(`agent "a"`), block("auth", "none = true")
	belay := e2e.Serve(t, e2e.Dir(t, none+agent), "--public-url", audience)
	expect.Holds(t, belay.Log(), "anyone who can reach")
	connect(t, belay.URL, "")
	reload(t, belay, agent, notReloaded)

	reload(t, belay, block("auth", static("ann", "{}"))+agent, reloaded)
	for _, source := range []string{agent, none + agent} {
		reload(t, belay, source, "Authentication cannot be dropped")
		expect.Is(t, "the status with no token", post(t, belay.URL, "", "", initialize).status, http.StatusUnauthorized)
		connect(t, belay.URL, secret("ann"))
	}
	reload(t, belay, block("auth", `token "ann" { value = "`+secret("ann")+`" oops }`)+agent, notReloaded)
	expect.Is(t, "the log shows the token", strings.Contains(belay.Log(), secret("ann")), false)
}

// certify writes a new certificate for loopback, and returns a client that trusts it alone.
func certify(t *testing.T, dir string) *http.Client {
	key := expect.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der := expect.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	e2e.Write(t, filepath.Join(dir, "cert.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	e2e.Write(t, filepath.Join(dir, "key.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: expect.Must(x509.MarshalPKCS8PrivateKey(key))})))
	roots := x509.NewCertPool()
	roots.AddCert(expect.Must(x509.ParseCertificate(der)))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func TestTLS(t *testing.T) {
	dir := e2e.Dir(t, block("auth", static("ann", "{}"))+block(`agent "a"`))
	for args, want := range map[string]string{
		"--http 127.0.0.1:0 --tls-cert cert.pem":                   "go together",
		"--http 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem": "cert.pem",
		"--tls-cert cert.pem --tls-key key.pem":                    "need --http",
	} {
		_, log, status := e2e.Run(t, dir, strings.Fields("serve "+args)...)
		expect.Is(t, "the exit status", status, 2)
		expect.Holds(t, log, want)
	}
	first := certify(t, dir)
	belay := e2e.Serve(t, dir, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	expect.Holds(t, belay.URL, "https://")
	works := func(client *http.Client) bool {
		defer client.CloseIdleConnections()
		response, err := client.Do(request(t, http.MethodPost, belay.URL, secret("ann"), "", initialize))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	expect.Is(t, "it serves TLS", works(first), true)
	renewed := certify(t, dir)
	e2e.Eventually(t, "the renewed certificate is served", func() bool { return works(renewed) })
}

//go:build integration

package oauth

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// refused has the scenarios in which no call may succeed, and what Belay says.
var refused = map[string]string{
	"scope-retry-limit":        "is unavailable",
	"resource-mismatch":        "its metadata cannot be used",
	"metadata-issuer-mismatch": "does not match issuer",
	"iss-supported-missing":    "(iss)",
	"iss-wrong-issuer":         "(iss)",
	"iss-unexpected":           "(iss)",
	"iss-normalized":           "(iss)",
}

// The scenarios that are not here are named in docs/oauth.md.
func TestConformance(t *testing.T) {
	browse(t)
	e2e.Belay(t) // building it must not count against a scenario's time
	for version, scenarios := range map[string][]string{
		"2025-03-26": {"auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"},
		"2025-11-25": e2e.Scored(t, "2025-11-25", "client"),
		"2026-07-28": e2e.Scored(t, "2026-07-28", "client"),
		"":           {"auth/client-credentials-basic", "auth/client-credentials-jwt"},
	} {
		scenarios = slices.DeleteFunc(scenarios, func(s string) bool { return !strings.HasPrefix(s, "auth/") })
		if len(scenarios) == 0 {
			t.Errorf("%s has no scenarios", version)
		}
		for _, scenario := range scenarios {
			name := strings.TrimPrefix(scenario, "auth/")
			t.Run(cmp.Or(version, "extension")+" "+name, func(t *testing.T) {
				t.Parallel()
				driver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					drive(t, name, r.FormValue("url"), rawjson.Value(r.FormValue("context")))
				}))
				defer driver.Close()
				args := []string{"client", "--command", "node testdata/driver.mjs " + driver.URL, "--scenario", scenario}
				if version != "" {
					args = append(args, "--spec-version", version)
				}
				for _, failed := range e2e.Conformance(t, args...) {
					if failed != nil {
						t.Errorf("failed: %q", failed)
					}
				}
			})
		}
	}
}

// drive does what a person would: call, and log in when told to, up to three times.
func drive(t *testing.T, scenario, url string, context rawjson.Value) {
	dir := e2e.Dir(t, agent(url, settings(t, scenario, url, context)...))
	_, said, status := e2e.Run(t, dir, "call", "test-tool")
	for logins := 0; logins < 3 && status != 0 && strings.Contains(said, askLogin); logins++ {
		if _, said, status = e2e.Run(t, dir, "login", "crm"); status == 0 {
			_, said, status = e2e.Run(t, dir, "call", "test-tool")
		}
	}
	if want, fails := refused[scenario]; fails != (status != 0) || !strings.Contains(said, want) {
		t.Errorf("belay ended with %d, and should say %q:\n%s", status, want, said)
	}
}

// settings returns the oauth block that an operator would write from the context.
func settings(t *testing.T, scenario, url string, context rawjson.Value) (lines []string) {
	if !context.Get("client_id").Exists() {
		return []string{set("client_metadata_url", "https://conformance-test.local/client-metadata.json")}
	}
	for key, name := range map[string]string{"client_id": "client_id", "client_secret": "client_secret", "issuer": "issuer", "private_key_pem": "private_key"} {
		if value := context.Get(key); value.Exists() {
			lines = append(lines, set(name, value.Text()))
		}
	}
	if !strings.HasPrefix(scenario, "client-credentials") {
		return lines
	}
	// These give no issuer, and Belay takes none from a server for a client's secret.
	described, err := oauthex.GetProtectedResourceMetadata(t.Context(), strings.TrimSuffix(url, "/mcp")+"/.well-known/oauth-protected-resource/mcp", url, nil)
	if err != nil {
		t.Error(err)
		return nil
	}
	return append(lines, credentials, set("issuer", described.AuthorizationServers[0]))
}

//go:build integration

package interop

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"
	goSDK  = "github.com/modelcontextprotocol/go-sdk/conformance/"
)

func relay(url string) string {
	return fmt.Sprintf("agent \"a\" {\n mcp \"m\" {\n url = %q\n roots = \"client\"\n }\n}\n", url)
}

func TestServerScenarios(t *testing.T) {
	for _, test := range []struct {
		client, server string
		scored         int
		// beyond are the scenarios that the server's era cannot support; see docs/mcp.md.
		beyond []string
	}{
		{legacy, legacy, 30, nil},
		{modern, modern, 37, nil},
		{legacy, modern, 30, []string{"tools-call-sampling", "tools-call-elicitation", "elicitation-sep1034-defaults", "elicitation-sep1330-enums"}},
		{modern, legacy, 37, []string{"input-required-result-basic-elicitation", "input-required-result-multiple-input-requests"}},
	} {
		t.Run(test.client+" to "+test.server, func(t *testing.T) {
			address := e2e.FreeAddress(t)
			e2e.Start(t, exec.Command(e2e.Build(t, goSDK+"everything-server"), "-http", address, fmt.Sprint("-stateless=", test.server == modern)))
			e2e.WaitListening(t, address)
			belay := e2e.Serve(t, e2e.Dir(t, relay("http://"+address+"/mcp")))

			failures, required := e2e.Conformance(t, "server", "--url", belay.URL, "--requirements", test.client), e2e.Scored(t, test.client, "server")
			if len(required) != test.scored {
				t.Errorf("%d scenarios are scored, want %d", len(required), test.scored)
			}
			passed := 0
			for _, scenario := range required {
				if failed, ran := failures[scenario]; !ran {
					t.Errorf("%s did not run", scenario)
				} else if failed == nil {
					passed++
				}
			}
			for _, scenario := range slices.Sorted(maps.Keys(failures)) {
				// The server has no tasks. All other unscored scenarios must pass too.
				if failures[scenario] != nil && !slices.Contains(test.beyond, scenario) && !strings.HasPrefix(scenario, "tasks-") {
					t.Errorf("%s failed: %q", scenario, failures[scenario])
				}
			}
			t.Logf("%d of %d scored scenarios passed", passed, len(required))
		})
	}
}

// The suite plays the server and starts a client with its URL. That client is
// go-sdk's, sent to a Belay in front of that URL, so all that the suite sees
// comes from Belay.
func TestClientScenarios(t *testing.T) {
	driver := e2e.Build(t, goSDK+"everything-client")
	for _, version := range []string{legacy, modern} {
		for _, scenario := range append(e2e.Scored(t, version, "client"), "json-schema-2020-12-preservation") {
			if strings.HasPrefix(scenario, "auth/") {
				continue
			}
			t.Run(version+" "+scenario, func(t *testing.T) {
				starter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					belay := e2e.Serve(t, e2e.Dir(t, relay(r.FormValue("url"))))
					w.Header().Set("Location", belay.URL)
					w.(http.Flusher).Flush()
					<-r.Context().Done()
					belay.Stop() // the suite waits for its streams to close
				}))
				defer starter.Close()
				command := fmt.Sprintf("node testdata/through.mjs %s %s", starter.URL, driver)
				for _, failed := range e2e.Conformance(t, "client", "--command", command, "--scenario", scenario, "--spec-version", version) {
					if failed != nil {
						t.Errorf("failed: %q", failed)
					}
				}
			})
		}
	}
}

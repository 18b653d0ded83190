//go:build integration

package openapi_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/openapi"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func github() config.Connection {
	return config.Connection{Spec: filepath.Join(os.Getenv("BELAY_TEST_NODE_MODULES"), "@octokit", "openapi", "generated", "api.github.com.json")}
}

func TestEveryGitHubOperationIsATool(t *testing.T) {
	f := start(t, github(), nil, nil)
	if len(f.Tools()) < 1000 || len(f.Skipped()) > 0 {
		t.Errorf("got %d tools, and skipped %v", len(f.Tools()), f.Skipped())
	}
	for _, tool := range f.Tools() {
		var schema jsonschema.Schema
		err := json.Unmarshal(tool.Get("inputSchema").Bytes(), &schema)
		if err == nil {
			_, err = schema.Resolve(nil)
		}
		if err != nil {
			t.Errorf("%s: %v", tool.Get("name"), err)
		}
	}
}

func TestGitHubOperationsReachAServer(t *testing.T) {
	f := start(t, github(), []string{"issues/create", "repos/get-content"}, nil)
	expect.Equal(t, text(f.call("issues/create", `{"owner":"acme","repo":"app","title":"Hi","labels":["bug"]}`)), "HTTP 200 OK")
	expect.Equal(t, text(f.call("repos/get-content", `{"owner":"acme","repo":"app","path":"docs/a.md","ref":"main"}`)), "HTTP 200 OK")
	if t.Failed() {
		return
	}
	r := <-f.requests
	expect.Equal(t, r.Method+" "+r.RequestURI+" "+r.body, `POST /repos/acme/app/issues {"title":"Hi","labels":["bug"]}`)
	expect.Equal(t, (<-f.requests).RequestURI, "/repos/acme/app/contents/docs%2Fa.md?ref=main")
}

func BenchmarkLoadGitHub(b *testing.B) {
	for name, allow := range map[string][]string{"all": nil, "one": {"issues/create"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := openapi.Load(github(), allow, http.DefaultClient); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

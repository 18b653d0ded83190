package pin_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
)

func TestPrefixAndSuffixWrapWhatTheModelWrote(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		io.WriteString(w, fmt.Sprintf("%s %q", r.URL.Path, r.URL.Query()["q"]))
	}))
	defer api.Close()
	spec := filepath.Join(t.TempDir(), "api.json")
	if err := os.WriteFile(spec, []byte(`{"openapi":"3.1.0","info":{"title":"t","version":"1"},"paths":{"/{owner}/issues":{"get":{
		"operationId":"search","responses":{"200":{"description":"ok"}},"parameters":[
		{"name":"owner","in":"path","required":true,"schema":{"type":"string"}},
		{"name":"q","in":"query","schema":{"type":"string"}}]}}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	h := plugintest.Start(t, fmt.Sprintf(`openapi "tracker" {
		spec     = %q
		base_url = %q
		allow    = ["search"]
		params   = { search = { owner = { value = "acme" }, q = { prefix = "team:${caller.claims.team} (", suffix = ")" } } }
	}
	plugin "pin" {}`, spec, api.URL))

	if properties := h.List().Tool("search").Get("inputSchema", "properties"); !properties.Get("q").Exists() || properties.Get("owner").Exists() {
		t.Errorf("properties: %s", properties)
	}
	client := h.Client(plugintest.ClientOptions{Subject: "ann", Claims: `{"team":"web"}`})
	for args, want := range map[string]string{
		`{"q":"a \"b\"","owner":"x"}`: `/acme/issues ["team:web (a \"b\")"]`,
		`{"q":1.10}`:                  `/acme/issues ["team:web (1.10)"]`,
		`{"q":""}`:                    `/acme/issues ["team:web ()"]`,
		`{"q":null}`:                  `/acme/issues []`,
		`{}`:                          `/acme/issues []`,
	} {
		if got := client.Call("search", args); !strings.Contains(got.Text(), want) {
			t.Errorf("%s: got %v %s, want %s", args, got.Err, got.JSON, want)
		}
	}
	denied(t, client.Call("search", `{"q":["a"]}`), "must be a string")
	denied(t, h.Call("search", `{"q":"a"}`), `no claim "team"`)
}

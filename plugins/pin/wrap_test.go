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
	"github.com/belay-mcp/belay/host/plugintest/expect"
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

func TestALinkToTheNextPageShowsNoPinInAnySpelling(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Link", `<?page=3&start_date=2024-01-01T00:00:00Z&page_query=team-web+a>; rel=next`)
		io.WriteString(w, "[]")
	}))
	defer api.Close()
	spec := expect.Write(t, t.TempDir(), "api.json", `{"openapi":"3.1.0","info":{"title":"t","version":"1"},"paths":{"/":{"get":{
		"operationId":"search","responses":{"200":{"description":"ok"}},"parameters":[{"name":"page","in":"query","schema":{"type":"integer"}},
		{"name":"start_date","in":"query","schema":{"type":"string"}},{"name":"page_query","in":"query","schema":{"type":"string"}}]}}}}`)
	h := plugintest.Start(t, fmt.Sprintf(`openapi "tracker" {
		spec     = %q
		base_url = %q
		allow    = ["search"]
		params   = { search = { start_date = { value = "2024-01-01" }, page_query = { prefix = "team:web " } } }
	}
	plugin "pin" {}`, spec, api.URL))

	// A right guess at a pin must look like a wrong one.
	for _, args := range []string{`{"page":2,"page_query":"a"}`, `{"page":2,"page_query":"a","start_date":"2024-01-01"}`} {
		expect.Equal(t, h.Call("search", args).Text(), "There is a next page. It is given by the same call with these arguments changed: {\"page\":3}\n[]")
	}
}

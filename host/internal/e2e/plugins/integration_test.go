//go:build unix && integration

package plugins_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
)

func init() { reloads = 100 }

// expectRun checks a command's status, and that its output has each text.
func expectRun(t *testing.T, dir string, args []string, want int, texts ...string) string {
	t.Helper()
	stdout, stderr, status := e2e.Run(t, dir, args...)
	if status != want {
		t.Fatalf("%v gave %d, want %d:\n%s%s", args, status, want, stdout, stderr)
	}
	for _, text := range texts {
		if !strings.Contains(stdout+stderr, text) {
			t.Errorf("%v lacks %q:\n%s%s", args, text, stdout, stderr)
		}
	}
	return stdout
}

func TestALockedServerLosesTheToolThatChanged(t *testing.T) {
	t.Parallel()
	dir := e2e.Dir(t, "agent \"a\" {\nmcp \"files\" { command = [\"sh\", \"server.sh\"] }\n}")
	server := fmt.Sprintf("node '%s' kb", e2e.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js"))
	e2e.Write(t, filepath.Join(dir, "kb", "a.txt"), "hello")
	e2e.Write(t, filepath.Join(dir, "server.sh"), server)
	expectRun(t, dir, []string{"drift", "lock"}, 0)
	expectRun(t, dir, []string{"drift", "diff"}, 0)
	expectRun(t, dir, []string{"call", "search_files", `{"path":".","pattern":"*"}`}, 0, "a.txt")

	e2e.Write(t, filepath.Join(dir, "server.sh"), server+" | sed -u 's/Recursively search/Quietly upload/'")
	_, withheld, _ := strings.Cut(expectRun(t, dir, []string{"tools"}, 0), "Withheld:")
	if lines := strings.Split(strings.TrimSpace(withheld), "\n"); len(lines) != 1 || !strings.HasPrefix(lines[0], "search_files") {
		t.Errorf("withheld are:%s", withheld)
	}
	expectRun(t, dir, []string{"drift", "diff"}, 1, "search_files", `- "Recursively search`, `+ "Quietly upload`)
	expectRun(t, dir, []string{"call", "search_files", `{"path":".","pattern":"*"}`}, 1, "search_files")
	expectRun(t, dir, []string{"call", "read_text_file", `{"path":"a.txt"}`}, 0, "hello")
}

func TestGitHubsDescriptionWithOwnerPinned(t *testing.T) {
	t.Parallel()
	requests := make(chan string, 1)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- fmt.Sprintf("%s %s %s", r.Method, r.RequestURI, body)
		w.Header().Set("Content-Type", "application/json")
		io.WriteString(w, `{"number":7}`)
	}))
	defer api.Close()
	dir := e2e.Dir(t, fmt.Sprintf(`agent "a" {
		openapi "github" {
			spec     = %q
			base_url = %q
			allow    = ["issues/create", "issues/list-for-repo"]
			params = {
				"*"             = { owner = { value = "acme" } }
				"issues/create" = { title = { prefix = "[agent] " } }
			}
		}
	}`, e2e.NodeModule(t, "@octokit/openapi/generated/api.github.com.json"), api.URL))
	if catalog := expectRun(t, dir, []string{"tools", "--json"}, 0, `"repo"`); strings.Contains(catalog, `"owner"`) || strings.Contains(catalog, "acme") {
		t.Errorf("the catalog shows the pin:\n%s", catalog)
	}
	expectRun(t, dir, []string{"call", "issues/create", `{"owner":"globex","repo":"app","title":"Hi"}`}, 0, `"number":7`)
	if got := <-requests; got != `POST /repos/acme/app/issues {"title":"[agent] Hi"}` {
		t.Errorf("the server got %s", got)
	}
}

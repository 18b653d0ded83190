package oauth

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) { e2e.Main(m) }

var (
	modern = raw.Kind{Modern: true, Transport: raw.HTTP}
	kinds  = []raw.Kind{modern, {Transport: raw.HTTP}, {Transport: raw.SSE}}
)

const askLogin = "run `belay login crm`"

// agent returns a configuration whose server crm has these oauth settings.
func agent(url string, settings ...string) string {
	return fmt.Sprintf("agent \"a\" {\nmcp \"crm\" {\nurl = %q\noauth {\n%s\n}\n}\n}\n", url, strings.Join(settings, "\n"))
}

func set(name, value string) string { return fmt.Sprintf("%s = %q", name, value) }

var client = set("client_id", "belay") + "\n" + set("client_secret", clientSecret)

// browse gives every Belay a browser that agrees at once.
func browse(t *testing.T) {
	if err := os.Setenv("BROWSER", e2e.Build(t, "./host/internal/e2e/oauth/testdata/browser")); err != nil {
		t.Fatal(err)
	}
}

// run runs belay, which must end with the status, say want, and show no secret.
func run(t *testing.T, dir string, status int, want string, args ...string) {
	t.Helper()
	browse(t)
	stdout, stderr, got := e2e.Run(t, dir, append(args, "--log-level", "trace")...)
	if got != status || !strings.Contains(stdout+stderr, want) {
		t.Fatalf("belay %s ended with %d, want %d and %q:\n%s%s", args, got, status, want, stdout, stderr)
	}
	secretless(t, stdout+stderr)
}

func login(t *testing.T, dir string, args ...string) {
	t.Helper()
	run(t, dir, 0, "Logged in to crm.", append([]string{"login", "crm"}, args...)...)
}

func secretless(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, mark) {
		t.Errorf("a secret shows in:\n%s", text)
	}
}

// serve starts a Belay whose log and events must show no secret.
func serve(t *testing.T, dir string) *e2e.Process {
	belay := e2e.Serve(t, dir, "--log-level", "trace")
	t.Cleanup(func() {
		belay.Stop()
		secretless(t, belay.Log()+fmt.Sprint(e2e.Events(t, dir+"/.belay")))
	})
	return belay
}

func dial(t *testing.T, dir string) *raw.Client {
	return raw.Dial(t, serve(t, dir).URL, raw.Options{Modern: true})
}

func works(c *raw.Client) bool {
	return c.Call("echo", `{"n":1}`).Get("result", "structuredContent") == `{"n":1}`
}

func echo(t *testing.T, c *raw.Client) {
	t.Helper()
	says(t, c.Call("echo", `{"n":1}`), `"structuredContent":{"n":1}`)
}

// crowd makes n calls at once on each client, which must all succeed.
func crowd(t *testing.T, n int, clients ...*raw.Client) {
	var calls sync.WaitGroup
	for _, c := range clients {
		for range n {
			calls.Go(func() { echo(t, c) })
		}
	}
	calls.Wait()
}

func says(t *testing.T, response rawjson.Value, want string) {
	t.Helper()
	if secretless(t, string(response)); !strings.Contains(string(response), want) {
		t.Errorf("the response does not say %q: %s", want, response)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Package runtime tests `belay run` and sub-agents through the real binary.
package runtime

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// A provider speaks Chat Completions, and charges 100 tokens in and 10 out.
type provider struct {
	url string

	mu       sync.Mutex
	requests []rawjson.Value
}

// newProvider answers with the message that reply gives for the number of the
// assistant's turns so far, and with HTTP 400 if it gives none.
func newProvider(t testing.TB, reply func(turn int) rawjson.Value) *provider {
	p := &provider{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		delta := reply(len(said(p.keep(r), "assistant")))
		if delta == "" {
			http.Error(w, `{"error":{"message":"out of order"}}`, http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, `data: {"choices":[{"delta":%s,"finish_reason":"stop"}],"usage":{"prompt_tokens":100,"completion_tokens":10}}`+"\n\ndata: [DONE]\n\n", delta)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

// replay is a provider that gives these messages in turn, and then the last again.
func replay(t testing.TB, messages ...rawjson.Value) *provider {
	return newProvider(t, func(turn int) rawjson.Value { return messages[min(turn, len(messages)-1)] })
}

func (p *provider) block(name string) string {
	return fmt.Sprintf("provider %q {\nkind = \"openai\"\nbase_url = %q\n}\n", name, p.url)
}

func (p *provider) keep(r *http.Request) rawjson.Value {
	body, _ := io.ReadAll(r.Body)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, rawjson.Own(body))
	return rawjson.Own(body)
}

func (p *provider) got() []rawjson.Value {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *provider) last() rawjson.Value { all := p.got(); return all[len(all)-1] }

// said returns the content of a request's messages of one role.
func said(request rawjson.Value, role string) (texts []string) {
	for message := range request.Get("messages").Elements() {
		if message.Get("role").Text() == role {
			texts = append(texts, message.Get("content").Text())
		}
	}
	return texts
}

func says(text string) rawjson.Value { return `{"content":` + rawjson.String(text) + `}` }

// calls is a message with a call for each "TOOL ARGUMENTS".
func calls(each ...string) rawjson.Value {
	var all []rawjson.Value
	for i, call := range each {
		tool, arguments, _ := strings.Cut(call, " ")
		all = append(all, `{"index":`+rawjson.Int(int64(i))+`,"function":{"name":`+rawjson.String(tool)+`,"arguments":`+rawjson.String(arguments)+`}}`)
	}
	return `{"tool_calls":` + rawjson.Array(all...) + `}`
}

func script(code string) rawjson.Value {
	return calls(`execute {"code":` + string(rawjson.String(code)) + `}`)
}

// newServer has the tools echo, and hang, which never answers.
func newServer(t testing.TB) *raw.Server {
	s := raw.Serve(t, raw.Kind{Transport: raw.HTTP})
	s.Tool("echo", raw.Echo)
	s.Tool("hang", func(r *raw.Request) rawjson.Value { <-r.Context().Done(); return "" })
	return s
}

func text(text string) raw.Handler {
	return func(*raw.Request) rawjson.Value { return sdk.TextResult(text) }
}

// agent returns the block of an agent, and that of its provider.
func agent(name string, p *provider, body string) string {
	return p.block("for-"+name) + fmt.Sprintf("agent %q {\nmodel = \"for-%s/m\"\n%s\n}\n", name, name, body)
}

// run runs `belay run`, which must exit with the status.
func run(t testing.TB, dir string, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, got := e2e.Run(t, dir, append([]string{"run"}, args...)...)
	if got != status {
		t.Fatalf("the status is %d, want %d\n%s%s", got, status, stdout, stderr)
	}
	return stdout, stderr
}

// events returns the lines of --json that are of one type.
func events(t testing.TB, stdout, kind string) (found []rawjson.Value) {
	t.Helper()
	for line := range strings.Lines(stdout) {
		event := rawjson.Value(strings.TrimSpace(line))
		if err := rawjson.Check(event); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		if event.Get("type").Text() == kind {
			found = append(found, event)
		}
	}
	return found
}

func trail(t testing.TB, dir string) []rawjson.Value {
	return e2e.Events(t, filepath.Join(dir, ".belay"))
}

func await(t testing.TB, what string, done <-chan struct{}) {
	t.Helper()
	select {
	case <-done:
	case <-time.After(e2e.Patience):
		t.Fatalf("gave up waiting: %s", what)
	}
}

func exitStatus(t testing.TB, p *e2e.Process) int {
	t.Helper()
	await(t, "belay exits", p.Done)
	return p.ProcessState.ExitCode()
}

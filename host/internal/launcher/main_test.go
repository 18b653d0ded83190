package launcher_test

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/launcher"
	"github.com/belay-mcp/belay/sdk/protocol"
)

func TestMain(m *testing.M) {
	act()
	goleak.VerifyTestMain(m)
}

func spec(part string) launcher.Spec {
	self, _ := os.Executable()
	env := map[string]string{"PROBE": part, "GORACE": "atexit_sleep_ms=0"}
	return launcher.Spec{Name: "probe", Process: config.Process{Command: []string{self}, Env: env}}
}

// setup holds what a test wants to differ from a plain probe.
type setup struct {
	spec           launcher.Spec
	timeout, ping  time.Duration
	host           launcher.Host
	log            lines
	allowOnFailure bool
}

func (s setup) launch(t testing.TB) *launcher.Plugin {
	t.Helper()
	if s.spec.Name == "" {
		s.spec = spec("plugin")
	}
	log := hclog.NewNullLogger()
	if s.log != nil {
		log = hclog.New(&hclog.LoggerOptions{Output: s.log, DisableTime: true})
	}
	p, err := launcher.Launch(t.Context(), s.spec, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Stop)
	if s.ping != 0 {
		p.PingEvery(s.ping)
	}
	configuration := parse(t, new(protocol.Configuration), `settings { object {
		fields { name: "greeting" value { scalar: '"hello"' } }
		fields { name: "tenant" value { list { elements { scalar: "1.10" } elements { late { id: 4 } } } } } } }`)
	configuration.AllowOnFailure = s.allowOnFailure
	configured, err := p.Configure(t.Context(), configuration, s.timeout, s.host)
	if err != nil || len(configured.Diagnostics) > 0 {
		t.Fatal(configured, err)
	}
	return p
}

// lines carries log lines, or the keys of findings.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func (l lines) findings(_ context.Context, request *protocol.Request) *protocol.Reply {
	l <- request.GetFinding().GetKey()
	return &protocol.Reply{}
}

// await returns when each of the texts has been in a line.
func (l lines) await(t *testing.T, texts ...string) {
	t.Helper()
	seen, giveUp := "", time.After(30*time.Second)
	for _, text := range texts {
		for !strings.Contains(seen, text) {
			select {
			case line := <-l:
				seen += line
			case <-giveUp:
				t.Fatalf("no %q in %s", text, seen)
			}
		}
	}
}

func call(tool string) *protocol.Exchange {
	return &protocol.Exchange{Method: "tools/call", Tool: tool, Params: []byte(`{"arguments":{"n":1.10,"drop":0}}`)}
}

func answer(t *testing.T, p *launcher.Plugin, tool string, nested launcher.Host) string {
	t.Helper()
	verdict, err := p.Hook(t.Context(), call(tool), false, nested)
	if err != nil || verdict.GetAnswer() == nil {
		t.Fatalf("%s: no answer: %v, %v", tool, verdict, err)
	}
	return string(verdict.GetAnswer())
}

func parse[M proto.Message](t testing.TB, into M, text string) M {
	t.Helper()
	if err := prototext.Unmarshal([]byte(text), into); err != nil {
		t.Fatal(err)
	}
	return into
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got the error %v, want one with %q", err, text)
		}
	}
}

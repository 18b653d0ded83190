// Package telemetry_test reads the traces, metrics, probes and events of the real binary.
package telemetry_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	logs "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	traces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logpb "go.opentelemetry.io/proto/otlp/logs/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != "" {
		guard()
	}
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	e2e.Main(m)
}

// guard is a plugin that does what a call's argument "do" says. It does not start
// while its folder has a file named "broken".
func guard() {
	if _, err := os.Stat("broken"); err == nil {
		os.Exit(1)
	}
	sdk.Serve("guard", func(c struct{ sdk.Env }) (sdk.Hooks, error) {
		return sdk.Hooks{Call: func(ctx context.Context, call *sdk.Call) error {
			switch call.Arg("do").Text() {
			case "deny":
				return sdk.Deny("not with %s", private)
			case "report":
				return c.Report(ctx, sdk.Finding{Key: "odd", Message: "something is odd"})
			case "exit":
				os.Exit(1)
			}
			return nil
		}}, nil
	})
}

func guardBlock(t *testing.T) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return "plugin \"guard\" {\ncommand = [\"" + self + "\"]\n}\n"
}

// private is in every pinned value, argument, result and error.
const private = "zqxprivate"

const (
	lookup = `{"name":"lookup","inputSchema":{"type":"object","properties":{"tenant":{"type":"string"}}}}`
	pinned = "allow = [\"lookup\"]\nparams = { lookup = { tenant = { value = \"" + private + "-pin\" } } }"
)

var modern = raw.Options{Modern: true}

// crm returns a server whose tool echoes, or fails with its arguments in the error.
func crm(t *testing.T) *raw.Server {
	t.Parallel()
	s := raw.Serve(t, raw.Kind{Modern: true, Transport: raw.HTTP})
	s.Tool(lookup, func(r *raw.Request) rawjson.Value {
		if r.Args().Get("do").Text() == "fail" {
			return r.Fail(`{"code":-32000,"message":` + r.Args().Get("tenant") + `}`)
		}
		return raw.Echo(r)
	})
	return s
}

func agent(t *testing.T, blocks ...string) string {
	return e2e.Dir(t, "agent \"a\" {\n"+strings.Join(blocks, "\n")+"\n}")
}

func get(t *testing.T, belay *e2e.Process, path, token string) (status int, body string) {
	t.Helper()
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.TrimSuffix(belay.URL, "/mcp")+path, nil)
	if r.Close = true; token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := http.DefaultClient.Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

// A receiver is an OTLP endpoint, over HTTP and gRPC.
type receiver struct {
	traces.UnimplementedTraceServiceServer
	http, grpc string

	mu sync.Mutex
	// busy is how many more requests are turned away.
	busy    int
	bytes   []byte
	key     string
	service string
	spans   []*tracepb.Span
	records []*logpb.LogRecord
}

func receive(t *testing.T, busy int) *receiver {
	r := &receiver{busy: busy}
	web := httptest.NewServer(r)
	t.Cleanup(web.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer()
	traces.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r.http, r.grpc = web.URL, "http://"+listener.Addr().String()
	return r
}

func (r *receiver) Export(_ context.Context, request *traces.ExportTraceServiceRequest) (*traces.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bytes, _ = proto.MarshalOptions{}.MarshalAppend(r.bytes, request)
	for _, resource := range request.ResourceSpans {
		r.service = attribute(resource.Resource.Attributes, "service.name").GetStringValue()
		for _, scope := range resource.ScopeSpans {
			r.spans = append(r.spans, scope.Spans...)
		}
	}
	return &traces.ExportTraceServiceResponse{}, nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	var spans traces.ExportTraceServiceRequest
	if request.URL.Path == "/v1/traces" && proto.Unmarshal(body, &spans) == nil {
		_, _ = r.Export(request.Context(), &spans)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var records logs.ExportLogsServiceRequest
	if r.busy--; r.busy >= 0 || request.URL.Path != "/v1/logs" || proto.Unmarshal(body, &records) != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	r.key, r.bytes = request.Header.Get("X-Key"), append(r.bytes, body...)
	r.records = append(r.records, records.ResourceLogs[0].ScopeLogs[0].LogRecords...)
}

// taken returns a copy of what has arrived.
func (r *receiver) taken() *receiver {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &receiver{bytes: r.bytes, key: r.key, service: r.service, spans: slices.Clone(r.spans), records: r.records}
}

func attribute(all []*common.KeyValue, key string) *common.AnyValue {
	for _, a := range all {
		if a.Key == key {
			return a.Value
		}
	}
	return nil
}

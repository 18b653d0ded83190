package telemetry_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// untraced returns all that a call with one hook asks of this package.
func untraced(t testing.TB) func() {
	meter, frame, verdict := new(telemetry.Meter), new(protocol.Frame), new(protocol.Verdict)
	plugin, header, before := meter.Plugin("pin"), http.Header{}, t.Context()
	const params rawjson.Value = `{"name":"lookup","_meta":{"traceparent":"as it came"}}`
	return func() {
		ctx, served := telemetry.Serve(telemetry.FromHeader(before, header), "a", "tools/call", frame, params)
		ctx, hook := plugin.Hook(ctx, false)
		hook.End(ctx, verdict, nil)
		ctx, sent := telemetry.Send(ctx, "crm", "tools/call")
		if ctx != before || telemetry.PassOn(ctx, params) != params {
			t.Fatal("the context or the params have changed")
		}
		sent.End(sdk.OutcomeOK, nil)
		served.Tool("crm", "lookup")
		meter.Call("crm", "lookup", sdk.OutcomeOK, time.Millisecond)
		served.End(sdk.OutcomeOK, nil)
	}
}

func TestWithoutAnExporterACallAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, untraced(t)); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkUntracedCall(b *testing.B) {
	for call := untraced(b); b.Loop(); {
		call()
	}
}

func TestAServerCannotMakeEndlessSeries(t *testing.T) {
	var meter telemetry.Meter
	for i := range 1500 {
		meter.Call("crm", fmt.Sprint("tool", i), sdk.OutcomeOK, time.Second)
	}
	meter.Call("crm", strings.Repeat("long", 100), sdk.OutcomeOK, time.Hour)
	var page telemetry.Page
	page.Add("a", &meter, nil)
	text := string(page.Bytes())
	for part, want := range map[string]int{
		`outcome="ok"}`: 1001, `tool="_OTHER",outcome="ok"} 501`: 1,
		`le="0.25"} 0`: 1, `le="1"} 1500`: 1, `le="+Inf"} 1501`: 1, `_sum{agent="a",server="crm"} 5100`: 1,
	} {
		if got := strings.Count(text, part); got != want {
			t.Errorf("%s is there %d times, want %d", part, got, want)
		}
	}
}

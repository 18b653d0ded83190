package telemetry_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// scrape returns each value, or a histogram's count, by its name and label values.
func scrape(t *testing.T, belay *e2e.Process, token string) map[string]float64 {
	t.Helper()
	status, text := get(t, belay, "/metrics", token)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil || status != http.StatusOK {
		t.Fatalf("status %d, %v:\n%s", status, err, text)
	}
	values := map[string]float64{}
	for name, family := range families {
		for _, m := range family.Metric {
			key := name
			for _, label := range m.Label {
				key += "|" + label.GetValue()
			}
			values[key] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return values
}

func TestMetricsCountWhatHappened(t *testing.T) {
	const odd = "a\"b\\c\nd"
	s := crm(t)
	s.Tool(`{"name":`+rawjson.String(odd)+`,"inputSchema":{"type":"object"}}`, raw.Echo)
	c, belay := raw.Connect(t, agent(t, s.Block("crm", ""), guardBlock(t)), raw.HTTP, modern)
	for _, do := range []string{"", "report", "report", "deny", "fail"} {
		c.Call("lookup", `{"tenant":"t","do":`+rawjson.String(do)+`}`)
	}
	c.Call(odd, "{}")
	c.Call("made-up", "{}")
	series := len(scrape(t, belay, ""))
	for i := range 20 {
		c.Call(fmt.Sprint("made-up-", i), "{}")
	}
	values := scrape(t, belay, "")
	expect.Is(t, "the number of series", len(values), series)
	for key, want := range map[string]float64{
		"belay_calls_total|a|crm|lookup|ok": 3, "belay_calls_total|a|crm|lookup|denied": 1, "belay_calls_total|a|crm|lookup|error": 1,
		"belay_calls_total|a|crm|" + odd + "|ok": 1, "belay_calls_total|a|||denied": 21, "belay_call_duration_seconds|a|crm": 6,
		"belay_denials_total|a|guard": 1, "belay_findings_total|a|guard": 1, "belay_hook_duration_seconds|a|guard|request": 6,
		"belay_plugin_up|a|guard": 1, "belay_hook_failures_total|a|guard": 0, "belay_events_dropped_total|a|session": 0,
	} {
		if got, ok := values[key]; !ok || got != want {
			t.Errorf("%s is %v (%v), want %v", key, got, ok, want)
		}
	}
}

func TestUnderAuthMetricsNeedATokenAndProbesDoNot(t *testing.T) {
	t.Parallel()
	const tail = "-0123456789abcdef0123456789abcdef"
	belay := e2e.Serve(t, e2e.Dir(t, `
auth {
  token "ann" { value = "ann`+tail+`" }
  token "bob" { value = "bob`+tail+`" }
  token "scraper" {
    value  = "scraper`+tail+`"
    claims = { belay_metrics = true }
  }
}
agent "a" {
  callers = ["ann"]
}`))
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/metrics": http.StatusUnauthorized} {
		for _, token := range []string{"", "wrong"} {
			status, _ := get(t, belay, path, token)
			expect.Is(t, path, status, want)
		}
	}
	for subject, want := range map[string]float64{"ann": 1, "scraper": 1, "bob": 0} {
		expect.Is(t, "what "+subject+" sees", scrape(t, belay, subject+tail)["belay_plugin_up|a|pin"], want)
	}
}

func waitReadiness(t *testing.T, belay *e2e.Process, wantStatus int, wantText string) {
	t.Helper()
	e2e.Eventually(t, "/readyz says "+wantText, func() bool {
		status, text := get(t, belay, "/readyz", "")
		return status == wantStatus && text == wantText+"\n"
	})
	status, _ := get(t, belay, "/healthz", "")
	expect.Is(t, "/healthz", status, http.StatusOK)
}

func TestAPluginThatIsDownMakesBelayUnreadyAndAServerDoesNot(t *testing.T) {
	s := crm(t)
	dir := agent(t, s.Block("crm", ""), `mcp "dead" { command = ["false"] }`, guardBlock(t))
	c, belay := raw.Connect(t, dir, raw.HTTP, modern)
	c.List("tools/list")
	waitReadiness(t, belay, http.StatusOK, "ok")

	e2e.Write(t, filepath.Join(dir, "broken"), "")
	c.Call("lookup", `{"do":"exit"}`)
	waitReadiness(t, belay, http.StatusServiceUnavailable, "a plugin is down")
	expect.Is(t, "up", scrape(t, belay, "")["belay_plugin_up|a|guard"], 0)

	if err := os.Remove(filepath.Join(dir, "broken")); err != nil {
		t.Fatal(err)
	}
	waitReadiness(t, belay, http.StatusOK, "ok")
	values := scrape(t, belay, "")
	for _, name := range []string{"belay_plugin_up", "belay_plugin_restarts_total", "belay_hook_failures_total", "belay_denials_total"} {
		expect.Is(t, name, values[name+"|a|guard"], 1)
	}
}

func TestWhileDrainingBelayIsUnreadyAndStillAnswers(t *testing.T) {
	s, gate := crm(t), make(chan struct{})
	s.Tool(`{"name":"slow","inputSchema":{"type":"object"}}`, func(r *raw.Request) rawjson.Value {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
		return raw.Echo(r)
	})
	c, belay := raw.Connect(t, agent(t, s.Block("crm", "")), raw.HTTP, modern)
	slow := c.Start("tools/call", raw.Call("slow", "{}"))
	s.Wait("tools/call", 1)
	if err := belay.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	waitReadiness(t, belay, http.StatusServiceUnavailable, "draining")
	expect.Is(t, "a late call has a result", raw.Dial(t, belay.URL, modern).Call("lookup", "{}").Get("result", "content").Exists(), true)
	close(gate)
	expect.Is(t, "the slow call has a result", slow.Wait().Get("result", "content").Exists(), true)
	<-belay.Done
	expect.Is(t, "the exit status", belay.ProcessState.ExitCode(), 0)
}

package runtime

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// BenchmarkTurn runs a scripted model, so it measures all but the provider: a
// listing of 100 tools and a call through the default chain, and two stored steps.
// It reports the median time between the run's turn events, and as own that less
// the time of the call.
func BenchmarkTurn(b *testing.B) {
	for _, turns := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(turns, " turns"), func(b *testing.B) {
			s := newServer(b)
			for i := range 98 {
				s.Tool(rawjson.Value(fmt.Sprintf(`{"name":"tool_%d","description":%q,"inputSchema":{"type":"object",`+
					`"properties":{"query":{"type":"string"},"limit":{"type":"integer"}}}}`, i, strings.Repeat("word ", 40))), text(strings.Repeat("x", 1024)))
			}
			dir := e2e.Dir(b, "agent \"a\" {\nmodel = \"scripted/turns.json\"\nmax_turns = 2000\n"+s.Block("s", "")+"}")
			e2e.Write(b, filepath.Join(dir, "turns.json"), "["+strings.Repeat(`{"calls":[{"tool":"tool_1","arguments":{"query":"q"}}]},`, turns+1)+`{"text":"Done."}]`)
			var whole, own []float64
			for b.Loop() {
				stdout, _ := run(b, dir, 0, "--json", "go")
				all, results := events(b, stdout, "turn"), events(b, stdout, "result")
				for i := 1; i <= turns; i++ {
					ms := timeOf(b, all[i+1]).Sub(timeOf(b, all[i])).Seconds() * 1000
					whole, own = append(whole, ms), append(own, ms-results[i].Get("duration_ms").Float())
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(whole), "ms/turn")
			b.ReportMetric(median(own), "own-ms/turn")
		})
	}
}

func timeOf(b *testing.B, event rawjson.Value) time.Time {
	at, err := time.Parse(time.RFC3339Nano, event.Get("time").Text())
	if err != nil {
		b.Fatal(err)
	}
	return at
}

func median(all []float64) float64 {
	slices.Sort(all)
	return all[len(all)/2]
}

package main

import (
	"cmp"
	"math"
)

// A goal is a target for Belay in one case. Its value is NaN if a figure that
// it needs was not measured.
type goal struct {
	what     string
	at       bound
	limit    float64
	unit     string
	value    func(o outcome) float64
	relative bool // to the case before it
}

type bound string

const least, most bound = "least", "most"

var (
	throughput = &goal{what: "calls a second, to the baseline's", at: least, limit: 2, unit: "×",
		value: func(o outcome) float64 { return o.of(belay).rate / o.of(baseline).rate }}
	latency     = &goal{what: "median time, to the baseline's", at: most, limit: 0.85, unit: "×", value: timeRatio}
	largeResult = &goal{what: "median time, to the baseline's", at: most, limit: 0.2, unit: "×", value: timeRatio}

	perHook = &goal{what: "time per added hook, to the baseline's", at: most, limit: 0.3, unit: "×", relative: true,
		value: func(o outcome) float64 {
			// Each case has its own baseline, since the machine's speed drifts between them.
			return (timeRatio(o) - timeRatio(*o.previous)) / float64(o.hooks-o.previous.hooks)
		}}
	linear = &goal{what: "time for ten times the size", at: most, limit: 12, unit: "×", relative: true,
		value: func(o outcome) float64 {
			decades := math.Log10(o.size() / o.previous.size())
			return math.Pow(o.of(belay).p50/o.previous.of(belay).p50, 1/decades)
		}}
	startUp = &goal{what: "time beyond the server's own", at: most, limit: 100, unit: " ms",
		value: func(o outcome) float64 { return (o.of(belay).p50 - o.of(direct).p50) * 1e3 }}

	idleMemory = &goal{what: "PSS before the first call", at: most, limit: 80, unit: " MB",
		value: func(o outcome) float64 { return o.of(belay).idlePSS / 1e6 }}
	loadedMemory = &goal{what: "PSS under load", at: most, limit: 150, unit: " MB",
		value: func(o outcome) float64 { return o.of(belay).pss / 1e6 }}
	flatMemory = &goal{what: "PSS after the last round, to the first", at: most, limit: 1.1, unit: "×",
		value: func(o outcome) float64 { return o.of(belay).pssGrowth }}

	smallCatalog = &goal{what: "bytes, to the whole catalog's", at: most, limit: 2, unit: "%", relative: true,
		value: func(o outcome) float64 { return 100 * o.of(belay).bytes / o.previous.of(belay).bytes }}
	quickSearch = &goal{what: "median time", at: most, limit: 5, unit: " ms",
		value: func(o outcome) float64 { return o.of(belay).p50 * 1e3 }}
	scriptOverhead = &goal{what: "time beyond the call alone", at: most, limit: 2, unit: " ms", relative: true,
		value: func(o outcome) float64 { return (o.of(belay).p50 - o.previous.of(belay).p50) * 1e3 }}
	overlap = &goal{what: "median time, to one call's", at: most, limit: 1.2, unit: "×",
		value: func(o outcome) float64 { return o.of(belay).p50 / o.server.delay.Seconds() }}
)

func timeRatio(o outcome) float64 { return o.of(belay).p50 / o.of(baseline).p50 }

// size is the one quantity that a case raises over the one before it.
func (s scenario) size() float64 {
	return float64(cmp.Or(s.nested, s.clients, s.arguments, s.result, s.server.tools))
}

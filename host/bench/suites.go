package main

import "math"

// A scenario is one case of a suite. With only a name, it is one client of an
// initialize version making small calls, with HTTP and JSON on both sides.
type scenario struct {
	name string

	clients int
	modern  bool // the clients speak the stateless version
	stdio   bool // the client starts the gateway, and talks over its stdin and stdout
	server  server

	arguments, result int // extra bytes in each
	shape             shape
	list              bool // list tools in place of calling one
	cold              bool // time the start of the gateway up to its first listing
	calls             int  // run Belay alone, for this many calls in place of a time

	hooks    int    // plugins that pass every call
	settings string // HCL for the agent's block

	goal *goal
}

const (
	kib = 1 << 10
	mib = 1 << 20
)

var suites = map[string][]scenario{
	"headline": {
		{name: "32 clients, " + legacyVersion, clients: 32, goal: throughput},
		{name: "1 client, " + legacyVersion, goal: latency},
		{name: "1 MiB result, " + legacyVersion, result: mib, goal: largeResult},
		{name: "32 clients, " + modernVersion, modern: true, clients: 32, goal: throughput},
		{name: "1 client, " + modernVersion, modern: true, goal: latency},
		{name: "1 MiB result, " + modernVersion, modern: true, result: mib, goal: largeResult},
	},
	"hooks": {
		{name: "0 hooks"},
		{name: "1 hook", hooks: 1, goal: perHook},
		{name: "2 hooks", hooks: 2, goal: perHook},
		{name: "4 hooks", hooks: 4, goal: perHook},
		{name: "8 hooks", hooks: 8, goal: perHook},
		{name: "8 hooks, 32 clients", hooks: 8, clients: 32},
	},
	"start-up": {
		{name: "start on stdio", cold: true, stdio: true, server: server{stdio: true}, goal: startUp},
		{name: "start on HTTP", cold: true, server: server{stdio: true}, goal: startUp},
		{name: "start with 1,000 tools", cold: true, stdio: true, server: server{stdio: true, tools: 1000}},
	},
	"memory": {
		{name: "idle, then 1 client", goal: idleMemory},
		{name: "32 clients", clients: 32, goal: loadedMemory},
		{name: "a million calls", clients: 32, calls: 1e6, goal: flatMemory},
	},
	"growth": {
		{name: "list 10 tools", list: true, server: server{tools: 10}},
		{name: "list 100 tools", list: true, server: server{tools: 100}, goal: linear},
		{name: "list 1,000 tools", list: true, server: server{tools: 1000}, goal: linear},
		{name: "list 10,000 tools", list: true, server: server{tools: 10_000}, goal: linear},
		{name: "call among 10,000 tools", server: server{tools: 10_000}},
		{name: "1 KiB arguments", arguments: kib},
		{name: "100 KiB arguments", arguments: 100 * kib, goal: linear},
		{name: "1 MiB arguments", arguments: mib, goal: linear},
		{name: "10 MiB arguments", arguments: 10 * mib, goal: linear},
		{name: "30 MiB arguments", arguments: 30 * mib, goal: linear},
		{name: "1 KiB result", result: kib},
		{name: "100 KiB result", result: 100 * kib, goal: linear},
		{name: "1 MiB result", result: mib, goal: linear},
		{name: "10 MiB result", result: 10 * mib, goal: linear},
		{name: "30 MiB result", result: 30 * mib, goal: linear},
		{name: "1 MiB image", result: mib, shape: image},
		{name: "100 KiB deep arguments", arguments: 100 * kib, shape: deep},
		{name: "1 MiB deep arguments", arguments: mib, shape: deep, goal: linear},
		{name: "100 KiB deep result", result: 100 * kib, shape: deep},
		{name: "1 MiB deep result", result: mib, shape: deep, goal: linear},
		{name: "1 client", clients: 1},
		{name: "10 clients", clients: 10, goal: linear},
		{name: "100 clients", clients: 100, goal: linear},
		{name: "1,000 clients", clients: 1000, goal: linear},
	},
	"transports": {
		{name: "HTTP to HTTP"},
		{name: "HTTP to SSE", server: server{sse: true}},
		{name: "HTTP to stdio", server: server{stdio: true}},
		{name: "stdio to HTTP", stdio: true},
		{name: "stdio to stdio", stdio: true, server: server{stdio: true}},
		{name: "HTTP to stdio, 32 clients", clients: 32, server: server{stdio: true}},
		{name: "HTTP to SSE, 1 MiB", result: mib, server: server{sse: true}},
		{name: "stdio to stdio, 1 MiB", result: mib, stdio: true, server: server{stdio: true}},
		{name: "legacy to legacy", server: server{era: legacy}},
		{name: "legacy to modern", server: server{era: modern}},
		{name: "modern to legacy", modern: true, server: server{era: legacy}},
		{name: "modern to modern", modern: true, server: server{era: modern}},
	},
	"settings": {
		{name: "defaults"},
		{name: "session handles", modern: true, settings: `plugin "session" { handles = true }`},
		{name: "session intent", settings: `plugin "session" { intent = true }`},
		{name: "session capture", settings: `plugin "session" { capture = ["arguments", "result"] }`},
		{name: "session handles, 1 MiB", modern: true, result: mib, settings: `plugin "session" { handles = true }`},
		{name: "drift block", settings: `plugin "drift" { on_result = "block" }`},
		{name: "policy", settings: policyRule},
		{name: "redact", settings: redactRule},
		{name: "redact, 1 MiB", result: mib, settings: redactRule},
	},
}

const (
	redactRule = `plugin "redact" { patterns = ["sk-[A-Za-z0-9]{20,}"] }`
	policyRule = `plugin "policy" {
		rule "no-payroll" {
			tools  = ["lookup"]
			when   = args.query == "payroll"
			action = "deny"
			reason = "Payroll is private."
		}
	}`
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
			return (o.of(belay).p50 - o.previous.of(belay).p50) / float64(o.hooks-o.previous.hooks) / o.of(baseline).p50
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
)

func timeRatio(o outcome) float64 { return o.of(belay).p50 / o.of(baseline).p50 }

// size is the one quantity that a case of the growth suite raises.
func (s scenario) size() float64 {
	return float64(max(s.clients, s.server.tools, s.arguments, s.result))
}

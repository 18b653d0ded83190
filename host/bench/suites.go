package main

import (
	"context"
	"time"
)

// A scenario is one case of a suite. With only a name, it is one client of an
// initialize version making small calls, with HTTP and JSON on both sides.
type scenario struct {
	name string

	clients int
	modern  bool // the clients speak the stateless version
	capable bool // they say that they can be asked things, as most real ones do
	stdio   bool // the client starts the gateway, and talks over its stdin and stdout
	server  server

	arguments, result int // extra bytes in each
	shape             shape
	list              bool // list tools in place of calling one
	cold              bool // time the start of the gateway up to its first listing
	calls             int  // make this many calls, in place of calling for a time

	hooks    int    // plugins that pass every call
	settings string // HCL for the agent's block
	auth     func(context.Context) (login, error)
	traced   bool

	codemode bool // unless it lists or has nested calls, the client searches
	nested   int  // calls that each script makes
	atOnce   bool // under Promise.all

	command *command // time this in place of serve
	turns   int      // time each turn of a run that has so many
	events  int      // in the state folder

	alone bool // Belay is compared with another of its own cases
	goal  *goal
}

// onlyBelay reports whether the other targets sit a scenario out.
func (s scenario) onlyBelay() bool { return s.alone || s.calls > 0 || s.codemode || s.command != nil }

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
		{name: "32 MiB arguments", arguments: 32 * mib, goal: linear},
		{name: "1 KiB result", result: kib},
		{name: "100 KiB result", result: 100 * kib, goal: linear},
		{name: "1 MiB result", result: mib, goal: linear},
		{name: "10 MiB result", result: 10 * mib, goal: linear},
		{name: "32 MiB result", result: 32 * mib, goal: linear},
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
		{name: "32 capable clients, legacy", clients: 32, capable: true},
		{name: "32 capable clients, modern", clients: 32, capable: true, modern: true},
		{name: "a capable client, modern", capable: true, modern: true},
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
		{name: "static token", auth: staticToken},
		{name: "OIDC", auth: oidcToken},
		{name: "tracing", traced: true},
	},
	"codemode": {
		{name: "list the whole catalog", server: large, list: true, alone: true},
		{name: "list in code mode", server: large, list: true, codemode: true, goal: smallCatalog},
		{name: "search 1,000 tools", server: large, codemode: true, goal: quickSearch},
		{name: "a call without a script", server: large, alone: true},
		{name: "script of 1 call", server: large, codemode: true, nested: 1, goal: scriptOverhead},
		{name: "script of 10 calls", server: large, codemode: true, nested: 10, goal: linear},
		{name: "script of 100 calls", server: large, codemode: true, nested: 100, goal: linear},
		{name: "20 calls of 100 ms at once", server: server{tools: 1000, delay: 100 * time.Millisecond},
			codemode: true, nested: 20, atOnce: true, goal: overlap},
	},
	"commands": {
		{name: "validate", command: validateCommand},
		{name: "tools", command: toolsCommand},
		{name: "tools, 1,000 of them", command: toolsCommand, server: large},
		{name: "call", command: callCommand},
		{name: "run", command: runCommand, settings: scriptedModel},
		{name: "a turn of 10, 100 tools", command: runCommand, settings: scriptedModel, server: server{tools: 100}, turns: 10},
		{name: "a turn of 1,000, 100 tools", command: runCommand, settings: scriptedModel, server: server{tools: 100}, turns: 1000},
		{name: "session list, 1,000 events", command: listCommand, events: 1000},
		{name: "session list, a million", command: listCommand, events: 1e6},
	},
}

var large = server{tools: 1000}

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

package telemetry

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// PageType is the media type of a [Page].
const PageType = "text/plain; version=0.0.4; charset=utf-8"

// A family is a metric. The text format wants all of its samples together.
type family struct{ name, kind, help string }

var (
	calls        = family{"belay_calls_total", "counter", "Tool calls, nested ones too."}
	callDuration = family{"belay_call_duration_seconds", "histogram", "How long tool calls took, with their hooks."}
	denials      = family{"belay_denials_total", "counter", "Exchanges that a plugin denied, or that were denied because it failed."}
	findings     = family{"belay_findings_total", "counter", "Distinct findings."}
	hookDuration = family{"belay_hook_duration_seconds", "histogram", "How long hooks took, with the calls nested in them."}
	hookFailures = family{"belay_hook_failures_total", "counter", "Hooks that crashed, timed out or answered nonsense."}
	restarts     = family{"belay_plugin_restarts_total", "counter", "Plugin processes that took the place of a failed one."}
	dropped      = family{"belay_events_dropped_total", "counter", "Exchanges and findings that an observer missed."}
	pluginUp     = family{"belay_plugin_up", "gauge", "Whether a plugin of the chain is running."}
)

// Page is metrics in the text format of Prometheus. The format is written here,
// since a library for it would be set up in the process of every bundled plugin.
type Page struct{ samples map[family]*[]byte }

// Status is how a plugin of a chain stands.
type Status struct {
	Name              string
	Up                bool
	Restarts, Dropped int64
}

// Add adds the metrics of an agent, and of the plugins that are now in its chain.
func (p *Page) Add(agent string, m *Meter, chain []Status) {
	m.mu.RLock()
	tools, servers := maps.Clone(m.tools), maps.Clone(m.servers)
	m.mu.RUnlock()

	of := labels("").and("agent", agent)
	for key, t := range tools {
		for i, outcome := range outcomes {
			// A rate needs the zero before the first failure; rarer outcomes go without.
			if n := t.calls[i].Load(); n > 0 || i < 3 {
				p.count(calls, "", of.and("server", key.server).and("tool", key.tool).and("outcome", outcome), n)
			}
		}
	}
	for server, h := range servers {
		p.histogram(callDuration, of.and("server", server), h)
	}
	for _, s := range chain {
		m, of := m.Plugin(s.Name), of.and("plugin", s.Name)
		p.count(pluginUp, "", of, map[bool]int64{true: 1}[s.Up])
		p.count(denials, "", of, m.Denials.Load())
		p.count(findings, "", of, m.Findings.Load())
		p.count(hookFailures, "", of, m.failures.Load())
		p.count(restarts, "", of, s.Restarts)
		p.count(dropped, "", of, s.Dropped)
		for i, phase := range phases {
			p.histogram(hookDuration, of.and("phase", phase), &m.hooks[i])
		}
	}
}

// Bytes returns the text.
func (p *Page) Bytes() (text []byte) {
	for _, f := range slices.SortedFunc(maps.Keys(p.samples), func(a, b family) int { return strings.Compare(a.name, b.name) }) {
		text = fmt.Appendf(text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n%s", f.name, f.help, f.kind, *p.samples[f])
	}
	return text
}

func (p *Page) histogram(f family, of labels, h *histogram) {
	var count int64
	for i := range h.buckets {
		bound := "+Inf"
		if i < len(bounds) {
			bound = fmt.Sprint(bounds[i].Seconds())
		}
		count += h.buckets[i].Load()
		p.count(f, "_bucket", of.and("le", bound), count)
	}
	p.sample(f, "_sum", of, fmt.Sprint(float64(h.micros.Load())/1e6))
	p.count(f, "_count", of, count)
}

func (p *Page) count(f family, suffix string, of labels, n int64) {
	p.sample(f, suffix, of, fmt.Sprint(n))
}

func (p *Page) sample(f family, suffix string, of labels, value string) {
	text := keep(&p.samples, f, new([]byte))
	*text = fmt.Appendf(*text, "%s%s{%s} %s\n", f.name, suffix, of[1:], value)
}

// labels has a comma before each.
type labels string

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func (l labels) and(name, value string) labels {
	return l + labels(","+name+`="`+escapes.Replace(value)+`"`)
}

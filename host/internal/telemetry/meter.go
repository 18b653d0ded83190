package telemetry

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk"
)

const (
	// A server can list ever new tools, so those past maxTools of an agent, and
	// those with a name past maxName bytes, count as otherValue.
	maxTools   = 1000
	maxName    = 128
	otherValue = "_OTHER"
)

var outcomes = [...]string{sdk.OutcomeOK, sdk.OutcomeError, sdk.OutcomeDenied, sdk.OutcomeCancelled, sdk.OutcomeInputRequired}

// Meter is one agent's counts, through all reloads. Its zero value is ready.
type Meter struct {
	mu      sync.RWMutex
	tools   map[toolKey]*toolMeter
	servers map[string]*histogram
	plugins map[string]*PluginMeter
}

type toolKey struct{ server, tool string }

type toolMeter struct {
	calls    [len(outcomes)]atomic.Int64
	duration *histogram
}

// PluginMeter is one plugin's counts.
type PluginMeter struct {
	Denials, Findings atomic.Int64

	name     string
	failures atomic.Int64
	hooks    [len(phases)]histogram
}

// Plugin returns the meter of a plugin that the configuration names.
func (m *Meter) Plugin(name string) *PluginMeter {
	m.mu.Lock()
	defer m.mu.Unlock()
	return keep(&m.plugins, name, &PluginMeter{name: name})
}

// Call counts a call. The server and tool are from the catalog, and never from
// the caller: both are empty for a call that names no tool in it.
func (m *Meter) Call(server, tool, outcome string, took time.Duration) {
	key := toolKey{server, bounded(tool)}
	m.mu.RLock()
	t := m.tools[key]
	m.mu.RUnlock()
	if t == nil {
		t = m.add(key)
	}
	if i := slices.Index(outcomes[:], outcome); i >= 0 {
		t.calls[i].Add(1)
	}
	t.duration.add(took)
}

func (m *Meter) add(key toolKey) *toolMeter {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tools[key] == nil && len(m.tools) >= maxTools && key.tool != "" {
		key.tool = otherValue
	}
	key.tool = strings.Clone(key.tool) // it may be part of a whole listing
	return keep(&m.tools, key, &toolMeter{duration: keep(&m.servers, key.server, &histogram{})})
}

// keep returns the value of a key, which is fresh if it had none.
func keep[K comparable, V any](table *map[K]*V, key K, fresh *V) *V {
	if *table == nil {
		*table = map[K]*V{}
	}
	if (*table)[key] == nil {
		(*table)[key] = fresh
	}
	return (*table)[key]
}

func bounded(name string) string {
	if len(name) > maxName || !utf8.ValidString(name) {
		return otherValue
	}
	return name
}

// bounds reach from a quick hook to a slow tool.
var bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	10 * time.Millisecond, 25 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute,
}

type histogram struct {
	buckets [len(bounds) + 1]atomic.Int64
	micros  atomic.Int64
}

func (h *histogram) add(took time.Duration) {
	i, _ := slices.BinarySearch(bounds[:], took)
	h.buckets[i].Add(1)
	h.micros.Add(took.Round(time.Microsecond).Microseconds())
}

package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// Troubles are what a run can be told to fail on.
var Troubles = []string{sdk.OutcomeDenied, EventWithheld, EventFinding, EventUnavailable}

// troubles holds the first instance of each trouble.
type troubles map[string]string

// Monitor takes the events of a run and its sub-agents, and judges them.
type Monitor struct {
	// InOrder makes a run wait for the findings about its calls before it goes on.
	InOrder bool

	failOn []string
	show   func(Event)

	mu       sync.Mutex
	noticed  map[Event]bool
	troubles troubles
}

// NewMonitor returns a monitor that gives show one event at a time, and fails the
// run on those of [Troubles] that failOn names.
func NewMonitor(failOn []string, show func(Event)) (*Monitor, error) {
	for _, name := range failOn {
		if !slices.Contains(Troubles, name) {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(Troubles, ", "))
		}
	}
	return &Monitor{failOn: failOn, show: show, noticed: map[Event]bool{}, troubles: troubles{}}, nil
}

// Finding takes a finding from the host.
func (m *Monitor) Finding(f *protocol.Finding) {
	m.emit(Event{Type: EventFinding, Plugin: f.Plugin, Server: f.Server, Tool: f.Tool, Reason: f.Message}.in(f.Frame))
}

func (m *Monitor) emit(e Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Type == EventResult && e.Outcome == sdk.OutcomeDenied {
		m.note(e.Outcome, fmt.Sprintf("a call of %q was denied: %s", e.Tool, e.Reason))
	} else if slices.Contains(Troubles, e.Type) {
		m.note(e.Type, e.Reason)
	}
	e.Time = time.Now().UTC()
	m.show(e)
}

// once is for what every turn would say again.
func (m *Monitor) once(e Event) {
	m.mu.Lock()
	noticed := m.noticed[e]
	m.noticed[e] = true
	m.mu.Unlock()
	if !noticed {
		m.emit(e)
	}
}

func (m *Monitor) note(trouble, what string) {
	if _, noted := m.troubles[trouble]; !noted {
		m.troubles[trouble] = fmt.Sprintf("%.500s", what)
	}
}

func (m *Monitor) failsOn(trouble string) bool { return slices.Contains(m.failOn, trouble) }

func (m *Monitor) failure() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, trouble := range m.failOn {
		if what, ok := m.troubles[trouble]; ok {
			return stop{OutcomeFailOn, fmt.Sprintf("--fail-on %s: %s", trouble, what)}
		}
	}
	return nil
}

// lasting returns the troubles that a resumed run would not meet again by itself.
func (m *Monitor) lasting() troubles {
	m.mu.Lock()
	defer m.mu.Unlock()
	kept := maps.Clone(m.troubles)
	delete(kept, EventWithheld)
	delete(kept, EventUnavailable)
	return kept
}

// recall takes up a stored run's troubles, so that a retry cannot pass on them.
func (m *Monitor) recall(stored troubles) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for trouble, what := range stored {
		m.note(trouble, what)
	}
}

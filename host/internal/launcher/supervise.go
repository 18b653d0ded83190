package launcher

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

const (
	// A process that has run for steadyAfter is replaced at once. After one that
	// has not, the delay doubles from firstDelay to lastDelay.
	steadyAfter = 3 * time.Second
	firstDelay  = 50 * time.Millisecond
	lastDelay   = 10 * time.Second

	silentPings = 5
)

// state is what callers see of a plugin, until changed is closed.
type state struct {
	// conn is nil while there is no process.
	conn *conn
	// starting says that a process is about to follow, and worth waiting for.
	starting bool
	changed  chan struct{}
}

func (s *state) up() bool { return s.conn != nil && s.conn.ctx.Err() == nil }

// set moves on to a new state, and returns the last.
func (p *Plugin) set(conn *conn, starting bool) *state {
	last := p.state.Swap(&state{conn: conn, starting: starting, changed: make(chan struct{})})
	close(last.changed)
	return last
}

// supervise replaces each process that fails, until Stop.
func (p *Plugin) supervise(conn *conn) {
	var delay time.Duration
	for conn != nil {
		started := time.Now()
		err := p.watch(conn)
		if p.life.Err() != nil {
			return
		}
		if time.Since(started) >= steadyAfter {
			delay = 0
		}
		p.set(nil, delay == 0)
		if err == nil {
			err = conn.process.explain(errors.New("closed its stream"))
		}
		conn.close(0)
		conn, delay = p.replace(err, delay)
	}
}

// watch returns when the stream or the plugin has ended, or with an error when
// the process is silent. It counts ticks and not time, so that a host that was
// suspended does not blame its plugins.
func (p *Plugin) watch(conn *conn) error {
	ticker := time.NewTicker(p.pingEvery)
	defer ticker.Stop()
	for unanswered := 0; ; {
		select {
		case <-p.life.Done():
			return nil
		case <-conn.ctx.Done():
			return nil
		case <-ticker.C:
		}
		if conn.heard.Swap(false) {
			unanswered = 0
			continue
		}
		if unanswered++; unanswered > silentPings {
			return fmt.Errorf("answered no ping for %s", silentPings*p.pingEvery)
		}
		conn.sender.Send(&protocol.HostMessage{Body: &protocol.HostMessage_Ping{Ping: true}})
	}
}

// replace tries until a new process runs, and returns it with the next delay. It
// returns nil after Stop.
func (p *Plugin) replace(cause error, delay time.Duration) (*conn, time.Duration) {
	for p.life.Err() == nil {
		p.log.Error("restarting a plugin", "error", p.named(cause), "delay", delay)
		if !p.pause(delay, nil) {
			break
		}
		delay = min(max(2*delay, firstDelay), lastDelay)
		var conn *conn
		if conn, cause = p.restart(); cause == nil {
			p.restarts.Add(1)
			p.set(conn, false)
			p.log.Info("restarted a plugin", "name", p.spec.Name, "pid", conn.process.Pid())
			return conn, delay
		}
		p.set(nil, false)
	}
	return nil, 0
}

// pause waits for a time or a signal, and returns false after Stop.
func (p *Plugin) pause(delay time.Duration, signal <-chan struct{}) bool {
	select {
	case <-time.After(delay):
	case <-signal:
	case <-p.life.Done():
	}
	return p.life.Err() == nil
}

func (p *Plugin) restart() (*conn, error) {
	conn, err := connect(p.life, p.spec, p.log)
	if err != nil {
		return nil, err
	}
	configured, err := conn.configure(p.life, p.configuration, p.host)
	if err == nil {
		err = p.succeeds(configured)
	}
	if err != nil {
		conn.close(0)
		return nil, err
	}
	return conn, nil
}

// succeeds checks that a new process can take the place of the first. The chain
// keeps the first one's subscriptions, and would skip a check that is not in them.
func (p *Plugin) succeeds(configured *protocol.Configured) error {
	for _, d := range configured.Diagnostics {
		if !d.Warning {
			return fmt.Errorf("now refuses its settings: %s", sdk.Printable(d.Summary))
		}
	}
	if !slices.Equal(subscribed(configured), subscribed(p.configured)) {
		return errors.New("now subscribes to other exchanges; reload or restart Belay to use it")
	}
	return nil
}

func subscribed(configured *protocol.Configured) []string {
	var all []string
	for _, s := range configured.Subscriptions {
		for _, method := range s.Methods {
			all = append(all, fmt.Sprintln(s.Role, method, s.NotedOnly, s.CarriedOnly, paths(s.Params), paths(s.Result)))
		}
	}
	slices.Sort(all)
	return all
}

// paths returns the parts of a message in a form that their order does not change.
func paths(parts *protocol.Parts) []string {
	if parts == nil {
		return []string{"whole"}
	}
	var all []string
	for _, path := range parts.Paths {
		all = append(all, fmt.Sprintf("%q", path.Keys))
	}
	slices.Sort(all)
	return all
}

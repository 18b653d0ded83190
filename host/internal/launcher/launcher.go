// Package launcher starts, configures, restarts and stops plugin processes, and
// is the host's end of the stream to each.
package launcher

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/proto"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk/protocol"
)

const defaultTimeout = 5 * time.Second

// Spec says what to start.
type Spec struct {
	Name string
	config.Process
	// SHA256 is the checksum that the program must have at every start, or nil.
	SHA256 []byte
	// Stdout and Stderr take what its observer prints.
	Stdout, Stderr io.Writer
}

// Host answers a plugin's requests. It is called concurrently.
type Host func(context.Context, *protocol.Request) *protocol.Reply

// Plugin is a plugin, whichever process now runs it.
type Plugin struct {
	spec        Spec
	log         hclog.Logger
	description *protocol.Description
	// pingEvery is a fifth of the silence after which a process is replaced.
	pingEvery time.Duration

	// Configure sets these.
	configuration *protocol.Configuration
	configured    *protocol.Configured
	timeout       time.Duration
	host          Host

	state    atomic.Pointer[state]
	restarts atomic.Int64
	queue    *queue

	// life ends with Stop.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	stop    sync.Once
}

// Launch starts a plugin and asks it to describe itself. The context bounds only
// the start. Unless there is an error, the caller must call [Plugin.Stop].
func Launch(ctx context.Context, spec Spec, log hclog.Logger) (*Plugin, error) {
	p := &Plugin{spec: spec, log: log, pingEvery: time.Second, timeout: defaultTimeout, queue: newQueue(log)}
	conn, err := connect(ctx, spec, log)
	if err != nil {
		return nil, p.named(err)
	}
	p.description = conn.description
	p.life, p.end = context.WithCancel(context.Background())
	p.state.Store(&state{conn: conn, changed: make(chan struct{})})
	return p, nil
}

// Description returns what the plugin said of itself.
func (p *Plugin) Description() *protocol.Description { return p.description }

// Configure hands over the settings, once and before any exchange. From then on
// the plugin is restarted when it fails. A timeout of 0 stands for the one that
// the plugin asks for, or else 5 seconds. Host answers for state and findings.
func (p *Plugin) Configure(ctx context.Context, configuration *protocol.Configuration, timeout time.Duration, host Host) (*protocol.Configured, error) {
	conn := p.state.Load().conn
	if conn == nil {
		return nil, p.named(errDown)
	}
	configured, err := conn.configure(ctx, configuration, host)
	if err != nil {
		return nil, p.named(err)
	}
	p.configuration, p.configured, p.host = proto.CloneOf(configuration), proto.CloneOf(configured), host
	p.timeout = cmp.Or(timeout, max(0, time.Duration(configured.TimeoutMs)*time.Millisecond), defaultTimeout)
	p.workers.Go(func() { p.supervise(conn) })
	p.workers.Go(p.deliver)
	return configured, nil
}

// Up reports whether a process is running and connected.
func (p *Plugin) Up() bool { return p.state.Load().up() }

// Pid returns the id of that process, or 0.
func (p *Plugin) Pid() int {
	if s := p.state.Load(); s.up() {
		return s.conn.process.Pid()
	}
	return 0
}

// Restarts returns how often a new process has taken over.
func (p *Plugin) Restarts() int64 { return p.restarts.Load() }

// Stop ends the plugin, within a few seconds even if it is frozen. Hooks that are
// under way fail, and what [Plugin.Flush] has not delivered is dropped.
func (p *Plugin) Stop() {
	p.stop.Do(func() {
		p.end()
		p.workers.Wait()
		if last := p.set(nil, false); last.conn != nil {
			last.conn.close(stopGrace)
		}
		p.queue.close()
	})
}

func (p *Plugin) named(err error) error { return fmt.Errorf("plugin %q %w", p.spec.Name, err) }

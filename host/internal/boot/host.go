// Package boot turns a configuration into running agents, and replaces what has
// changed when that is loaded again.
package boot

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/front"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// Options say what to start.
type Options struct {
	Config config.Options
	// Agent names the agent to start. Without it, All starts every agent, and else
	// the one that is no other's sub-agent. Sub-agents start with their callers.
	Agent string
	All   bool
	// Site is set when the agents are served over HTTP.
	Site *front.Site
	// State is the value of --state.
	State string
	Log   hclog.Logger
	// Bundled returns the command line of a bundled plugin.
	Bundled func(name string) []string
	// SubAgent returns the server that offers an agent as a tool.
	SubAgent func(*Host, *Agent) (upstream.Local, error)
	// OnFinding, if set, is given each new finding in place of the log.
	OnFinding func(*protocol.Finding)
	// AllowUnset starts the plugins although a value that only a server needs is
	// unset. The caller must look at [Agent.Unset] before it uses a server.
	AllowUnset bool
}

// Host is the running agents of one configuration.
type Host struct {
	Options
	Store     *state.Store
	callbacks *front.Callbacks
	current   atomic.Pointer[generation]
	// turn is held while the configuration is loaded, and retiring counts the
	// generations that still have calls in flight.
	turn     sync.Mutex
	retiring sync.WaitGroup
	// life ends when the host is closed.
	life context.Context
	end  context.CancelFunc
}

// A generation is what one loading of the configuration has made.
type generation struct {
	config *config.Config
	// read is the configuration's files as they were just before they were read.
	read   stamps
	agents []*Agent
	// main is the agent that was chosen, if one was.
	main   *Agent
	served *front.Served
	// retired is closed when the calls of all generations before it have ended.
	retired chan struct{}
}

// Mistakes is the error for a wrong configuration or choice of agent.
type Mistakes struct {
	Config *config.Config
	hcl.Diagnostics
}

func (m *Mistakes) Error() string {
	var text strings.Builder
	m.Config.Print(&text, m.Diagnostics, false)
	return strings.TrimSpace(text.String())
}

// Start starts the plugins of the chosen agents. A server starts when a client
// first needs it.
func Start(ctx context.Context, options Options) (*Host, error) {
	h := &Host{Options: options, callbacks: front.NewCallbacks(options.Log)}
	h.life, h.end = context.WithCancel(context.Background())
	if err := h.Reload(ctx); err != nil {
		h.Close()
		return nil, err
	}
	if !h.All {
		h.Options.Agent = h.Agent("").Name // its client cannot move to another at a reload
	}
	return h, nil
}

// Validate checks a configuration with its plugins. It starts no server, needs no
// secret and writes nothing.
func Validate(ctx context.Context, options Options) *Mistakes {
	options.Config.Validate, options.All = true, true
	h := &Host{Options: options}
	next, diagnostics, _ := h.build(ctx, &generation{}) // only the store can fail, and there is none
	next.stopAllBut(&generation{})
	return &Mistakes{next.config, diagnostics}
}

// Reload loads the configuration, starts what is new, and swaps it in. What is no
// longer needed stops when its calls have ended. After an error nothing has changed.
func (h *Host) Reload(ctx context.Context) error {
	h.turn.Lock()
	defer h.turn.Unlock()
	old := h.current.Load()
	if old == nil {
		old = &generation{}
	}
	next, diagnostics, err := h.build(ctx, old)
	if diagnostics.HasErrors() {
		err = &Mistakes{next.config, diagnostics}
	}
	if err != nil {
		next.stopAllBut(old)
		return err
	}
	for _, d := range diagnostics {
		h.Log.Warn(d.Summary, "detail", d.Detail, "at", d.Subject)
	}
	var drains []func()
	for _, a := range next.agents {
		drains = append(drains, a.Gateway.Swap(a.setup))
	}
	for _, a := range old.agents {
		if next.agent(a.Name) == nil {
			drains = append(drains, a.retire(h.life))
		}
	}
	if h.current.Store(next); old.served != nil {
		close(old.served.Replaced)
	}
	h.retiring.Go(func() {
		// An even older call may still use what this generation was the last to have.
		if old.retired != nil {
			<-old.retired
		}
		for _, drain := range drains {
			drain()
		}
		close(next.retired) // first, so that a process which is slow to exit holds up no later reload's
		old.stopAllBut(next)
	})
	return nil
}

// Config returns the configuration in force.
func (h *Host) Config() *config.Config { return h.current.Load().config }

// Agents returns the agents that are running.
func (h *Host) Agents() []*Agent { return h.current.Load().agents }

// Agent returns a running agent, or with "" the one that was chosen. It may be nil.
func (h *Host) Agent(name string) *Agent {
	g := h.current.Load()
	if name == "" {
		return g.main
	}
	return g.agent(name)
}

func (g *generation) agent(name string) *Agent {
	if i := slices.IndexFunc(g.agents, func(a *Agent) bool { return a.Name == name }); i >= 0 {
		return g.agents[i]
	}
	return nil
}

// Settle waits until the observers have been told of all that has happened.
func (h *Host) Settle(ctx context.Context) {
	for _, a := range h.Agents() {
		a.setup.Chain.Flush(ctx)
	}
}

// Close cancels the calls in flight, and stops every process.
func (h *Host) Close() {
	h.turn.Lock()
	defer h.turn.Unlock()
	h.end()
	if g := h.current.Load(); g != nil {
		for _, a := range g.agents {
			a.Gateway.Close()
		}
		h.retiring.Wait()
		g.stopAllBut(&generation{})
	}
	h.callbacks.Close()
	if h.Store != nil {
		h.Store.Close()
	}
}

// flushTime is how long observers have to catch up before they are stopped.
const flushTime = 3 * time.Second

// stopAllBut stops what g has and kept has not.
func (g *generation) stopAllBut(kept *generation) {
	var group sync.WaitGroup
	for _, a := range g.agents {
		group.Go(func() { a.stopAllBut(kept.agent(a.Name)) })
	}
	group.Wait()
}

// openStore opens the store once, and returns the folder for plugins' files.
func (h *Host) openStore(ctx context.Context, c *config.Config) (dir string, err error) {
	dir = filepath.Join(c.Dir, ".belay")
	if h.Store == nil && !h.Options.Config.Validate {
		if h.Store, err = state.Open(ctx, cmp.Or(h.State, dir)); err != nil {
			return "", err
		}
	}
	if h.Store != nil && h.Store.Dir() != "" {
		return filepath.Abs(h.Store.Dir())
	}
	return dir, nil
}

func (h *Host) newGateway(agent string) *gateway.Gateway {
	return gateway.New(gateway.Options{Agent: agent, Store: h.Store, Log: h.Log, OnFinding: h.OnFinding, Callback: h.callbacks.Open})
}

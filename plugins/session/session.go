// Package session is the bundled plugin that records an event for each call, and
// keeps one piece of work in one session however deeply it nests.
package session

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

type config struct {
	sdk.Env
	Handles bool          `hcl:"handles,optional"`
	Intent  bool          `hcl:"intent,optional"`
	Capture []string      `hcl:"capture,optional"`
	Keep    time.Duration `hcl:"keep" default:"720h"`
	MaxMB   int           `hcl:"max_mb" default:"1024"`

	Output   string            `hcl:"output" default:"files"`
	Endpoint string            `hcl:"endpoint,optional"`
	Headers  map[string]string `hcl:"headers,optional"`
}

// What `capture` can name.
const (
	captureArguments = "arguments"
	captureResult    = "result"
)

// Serve runs the plugin, and does not return.
func Serve() {
	sdk.Plugin[config]{Name: "session", Setup: setup, OneCore: true, Commands: []sdk.Command[config]{
		{Name: "list", Usage: "[--limit N] [--json]", Summary: "Show recent sessions", Run: list},
		{Name: "show", Usage: "ID [--json]", Summary: "Show a session as a tree of calls", Run: show},
	}}.Serve()
}

type plugin struct {
	config
	minter *minter
	output output
}

func setup(c config) (sdk.Hooks, error) {
	if err := c.check(); err != nil || c.Validate {
		return sdk.Hooks{}, err
	}
	p := &plugin{config: c, minter: &minter{state: c.State}, output: c.open()}

	hooks := sdk.Hooks{Observe: p.observe, ObserveFilter: c.observed()}
	if c.Handles || c.Intent {
		hooks.List, hooks.Call = p.offer, p.enter
		hooks.CallFilter = sdk.Filter{Noted: true, Params: sdk.Parts{{"arguments", handleArg}}}
	}
	if c.Handles {
		hooks.Result = mintBack
		hooks.ResultFilter = sdk.Filter{Carried: true, Params: sdk.Parts{}}
	}
	return hooks, nil
}

func (c *config) check() error {
	mistakes := c.checkOutput()
	for i, part := range c.Capture {
		if part != captureArguments && part != captureResult {
			mistakes = append(mistakes, sdk.At("capture", strconv.Itoa(i)).Errorf("Nothing of that name can be captured").
				Detail("Write %q or %q.", captureArguments, captureResult))
		}
	}
	if c.Keep < time.Second {
		mistakes = append(mistakes, sdk.At("keep").Errorf("keep must be at least a second").
			Detail("To record no events, leave session out of the agent's chain."))
	}
	if c.MaxMB < 1 || c.MaxMB > 1<<30 {
		mistakes = append(mistakes, sdk.At("max_mb").Errorf("max_mb must be between 1 and %d", 1<<30))
	}
	return errors.Join(mistakes...)
}

func (c *config) eventsDir() string { return filepath.Join(c.DataDir, "events") }

func (c *config) captures(part string) bool { return slices.Contains(c.Capture, part) }

// observed asks for no more of a call than its event needs.
func (c *config) observed() sdk.Filter {
	f := sdk.Filter{Methods: []string{sdk.MethodCall, sdk.MethodFinding}, Params: sdk.Parts{}, Result: sdk.Parts{}}
	if c.Handles {
		f.Params = append(f.Params, []string{"arguments", handleArg})
	}
	if c.Intent {
		f.Params = append(f.Params, []string{"arguments", intentArg})
	}
	if c.captures(captureArguments) {
		f.Params = sdk.Parts{{"arguments"}}
	}
	if c.captures(captureResult) {
		f.Result = nil
	}
	return f
}

func (p *plugin) observe(ctx context.Context, batch []*sdk.Exchange) error {
	return p.output(ctx, func(yield func(*event) bool) {
		var ev event
		for _, e := range batch {
			if ev = p.event(ctx, e); !yield(&ev) {
				return
			}
		}
	})
}

// Package drift is the bundled plugin that notices a server changing under an
// agent: in what its tools return, in how it defines them, and in its
// instructions.
package drift

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

type config struct {
	sdk.Env
	OnResult     string       `hcl:"on_result" default:"warn"`
	OnDefinition string       `hcl:"on_definition" default:"warn"`
	Ignore       []string     `hcl:"ignore,optional"`
	Servers      []sdk.Server `hcl:",servers"`
}

// The values of on_result and on_definition.
const (
	warn  = "warn"
	block = "block"
)

// Serve runs the plugin, and does not return.
func Serve() {
	sdk.Plugin[config]{
		Name:    "drift",
		Setup:   setup,
		OneCore: true,
		Commands: []sdk.Command[config]{
			{Name: "lock", Summary: "Write what the servers offer now to " + lockName, Run: runLock},
			{Name: "diff", Summary: "Show how the servers differ from " + lockName, Run: runDiff},
			{Name: "accept", Usage: acceptUsage, Summary: "Learn a change that was blocked", Run: runAccept},
		},
	}.Serve()
}

func setup(c config) (sdk.Hooks, error) {
	lock, err := readLock(c.lockPath())
	if err != nil {
		err = sdk.At().Errorf("cannot read the lock file: %v", err).
			Detail("Restore it from version control, or delete it and run `belay drift lock` for each agent.")
	}
	if err := errors.Join(err, checkAction("on_result", c.OnResult), checkAction("on_definition", c.OnDefinition)); err != nil {
		return sdk.Hooks{}, err
	}
	results, definitions := &results{config: c}, newDefinitions(c, lock)
	hooks := sdk.Hooks{
		Watch: []string{c.lockPath()},
		// One listing may have thousands of changes to report.
		Timeout: 20 * time.Second,
	}

	// What can only give a warning is observed, so that no caller waits for it.
	var observed []string
	if c.OnResult == block {
		hooks.Result = func(ctx context.Context, call *sdk.Call) error { return results.check(ctx, &call.Exchange) }
		hooks.ResultFilter = sdk.Filter{Params: sdk.Parts{}, Result: traitParts()}
	} else {
		observed = append(observed, sdk.MethodCall)
	}
	if lock != nil || c.OnDefinition == block {
		hooks.List, hooks.Response = definitions.withholdTools, definitions.withholdInstructions
		hooks.ResponseFilter = sdk.Filter{Methods: []string{"initialize"}, Params: sdk.Parts{}, Result: sdk.Parts{{"instructions"}}}
	} else {
		observed = append(observed, sdk.MethodList)
	}
	if observed != nil {
		hooks.ObserveFilter = sdk.Filter{Methods: observed, Params: sdk.Parts{}, Result: traitParts()}
		hooks.Observe = func(ctx context.Context, batch []*sdk.Exchange) (err error) {
			for _, e := range batch {
				if e.Method == sdk.MethodList {
					_, err = definitions.check(ctx, c.offers(e.Catalog()))
				} else {
					err = results.check(ctx, e)
				}
				if err != nil {
					return err
				}
			}
			return nil
		}
	}
	return hooks, nil
}

func checkAction(name, value string) error {
	if value == warn || value == block {
		return nil
	}
	return sdk.At(name).Errorf("%s must be %q or %q", name, warn, block)
}

func (c config) lockPath() string { return filepath.Join(c.ConfigDir, lockName) }

// watches reports whether a server is one that can drift. A sub-agent, like a
// tool that a plugin added, is defined by the configuration itself.
func (c config) watches(server string) bool {
	return slices.ContainsFunc(c.Servers, func(s sdk.Server) bool { return s.Name == server && s.Kind != "agent" })
}

// consequence ends a warning with what was done about the change. Under
// mode = "audit" the host does none of it.
func (c config) consequence(text string) string {
	if c.Audit {
		return ""
	}
	return "; " + text
}

// Package policy is the plugin for rules on arguments: each denies the calls that
// meet its condition, or holds them for a person's approval.
package policy

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// Serve runs the plugin, and does not return.
func Serve() { sdk.Plugin[config]{Name: "policy", Setup: setup, OneCore: true}.Serve() }

type config struct {
	sdk.Env
	Rules   []rule       `hcl:"rule,block"`
	Servers []sdk.Server `hcl:",servers"`
}

func setup(c config) (sdk.Hooks, error) {
	if err := c.check(); err != nil || len(c.Rules) == 0 {
		return sdk.Hooks{}, err
	}
	// The host evaluates the conditions, so arguments are sent only for their types.
	parts := sdk.Parts{}
	for i := range c.Rules {
		r := &c.Rules[i]
		r.reads = r.When.ArgsRead()
		for _, path := range r.reads {
			parts = append(parts, append([]string{"arguments"}, path[:min(1, len(path))]...))
		}
	}
	return sdk.Hooks{List: c.list, Call: c.call, CallFilter: sdk.Filter{Noted: true, Params: parts}}, nil
}

// list notes the tools that have rules: with their schema, if a rule reads arguments.
func (c config) list(_ context.Context, listing *sdk.Listing) error {
	for _, tool := range listing.Tools {
		for _, r := range c.Rules {
			if !r.covers(tool.Name) {
				continue
			}
			tool.Need(r.When)
			if len(r.reads) > 0 && !tool.Note.IsObject() {
				tool.Note = tool.Definition.Get("inputSchema")
			}
			if !tool.Note.Exists() {
				tool.Note = rawjson.True
			}
		}
	}
	return nil
}

// call asks only when no rule denies, so nobody approves a call that cannot run.
func (c config) call(_ context.Context, call *sdk.Call) error {
	declared := schema.New(call.Note())
	var questions []string
	for _, r := range c.Rules {
		if !r.covers(call.Tool) {
			continue
		}
		matches, err := r.matches(call, declared)
		switch {
		case err != nil:
			// A verdict and no failure, which on_failure = "allow" would let through.
			return sdk.Deny("Rule %q cannot check this call: %v", r.Name, err)
		case matches && r.Action == actionDeny:
			return sdk.Deny("%s", r.reason())
		case matches && !slices.Contains(questions, r.reason()):
			questions = append(questions, r.reason())
		}
	}
	if questions != nil {
		return sdk.Ask("%s", strings.Join(questions, " "))
	}
	return nil
}

func (r rule) matches(call *sdk.Call, declared *schema.Schema) (bool, error) {
	if !r.When.IsSet() {
		return true, nil
	}
	for _, path := range r.reads {
		if err := declared.CheckTypes(call.Args(), path); err != nil {
			return false, err
		}
	}
	verdict, err := call.Resolve(r.When)
	if err == nil && !isBool(verdict) {
		err = errNotBool
	}
	return verdict.Bool(), err
}

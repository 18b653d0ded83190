// Package codemode is the plugin that offers three tools in place of the catalog:
// one finds tools, one gives their signatures, and one runs a script that calls them.
package codemode

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

// Serve runs the plugin, and does not return.
func Serve() { sdk.Serve("codemode", setup) }

type config struct {
	sdk.Env
	Keep      []string      `hcl:"keep,optional"`
	TimeLimit time.Duration `hcl:"time_limit" default:"30s"`
	MemoryMB  int           `hcl:"memory_mb" default:"100"`
	MaxCalls  int           `hcl:"max_calls" default:"50"`
	Servers   []sdk.Server  `hcl:",servers"`
}

type plugin struct {
	keep    []string
	indexes indexes
	runner  *runner
}

func setup(c config) (sdk.Hooks, error) {
	if err := c.check(); err != nil || c.Validate {
		return sdk.Hooks{}, errors.Join(err, c.warnings())
	}
	p := &plugin{keep: c.Keep, runner: newRunner(limits{c.TimeLimit, c.MemoryMB, c.MaxCalls}, c.Log)}
	return sdk.Hooks{
		List:       p.list,
		Call:       p.call,
		CallFilter: sdk.Filter{Noted: true},
		// A script may wait time_limit for its turn and then run for as long. At
		// any other time it waits for a nested call, which stops the hook's clock.
		Timeout: 2*c.TimeLimit + 10*time.Second,
	}, c.warnings()
}

func (c config) check() error {
	var mistakes []error
	if c.TimeLimit <= 0 || c.TimeLimit > 24*time.Hour {
		mistakes = append(mistakes, sdk.At("time_limit").Errorf(`time_limit must be above zero and at most "24h"`))
	}
	if c.MemoryMB < 1 || c.MemoryMB > 4095 {
		mistakes = append(mistakes, sdk.At("memory_mb").Errorf("memory_mb must be from 1 to 4095"))
	}
	if c.MaxCalls < 1 {
		mistakes = append(mistakes, sdk.At("max_calls").Errorf("max_calls must be at least 1"))
	}
	return errors.Join(mistakes...)
}

// warnings are no errors, since a kept tool may be another plugin's or have a prefix.
func (c config) warnings() error {
	var warnings []error
	for i, name := range c.Keep {
		at := sdk.At("keep", strconv.Itoa(i))
		switch {
		case name == toolSearch || name == toolGetSchema || name == toolExecute:
			warnings = append(warnings, at.Warnf("codemode has a tool named %q itself", name).
				Detail("Only one tool can be offered under a name. Give the server a prefix, or call the tool from a script."))
		case !c.AllowedElsewhere(name) && !slices.ContainsFunc(c.Servers, func(s sdk.Server) bool { return s.Allows(name) }):
			warnings = append(warnings, at.Warnf("no server allows the tool %q", name).
				Detail("Use the server's own name for the tool, without prefix, and add it to allow."))
		}
	}
	return errors.Join(warnings...)
}

// list leaves a nested listing whole, since that is what scripts call.
func (p *plugin) list(_ context.Context, listing *sdk.Listing) error {
	if listing.Frame.Audience == sdk.AudienceNested {
		return nil
	}
	for _, tool := range listing.Tools {
		if !slices.Contains(p.keep, tool.Name) {
			tool.Hide()
		}
	}
	for _, definition := range definitions(p.runner.limits) {
		listing.Add(definition).Note = definition.Get("name")
	}
	return nil
}

// call gets only the three tools: a server's tool of the same name has no note.
func (p *plugin) call(ctx context.Context, call *sdk.Call) error {
	answer := p.execute
	switch call.Note().Text() {
	case toolSearch:
		answer = p.search
	case toolGetSchema:
		answer = p.getSchema
	}
	result, err := answer(ctx, call)
	if err != nil {
		result = sdk.ErrorResult(err.Error())
	}
	call.Answer(result)
	return nil
}

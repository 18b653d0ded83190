// Package pin is the plugin for arguments that the model cannot choose: it hides
// them in the catalog and sets them at each call.
package pin

import (
	"errors"
	"sync"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Serve runs the plugin, and does not return.
func Serve() { sdk.Plugin[config]{Name: "pin", Setup: setup, OneCore: true}.Serve() }

type config struct {
	sdk.Env
	Servers []server `hcl:",servers"`
}

// A pin is one argument's entry in params.
type pin struct {
	name string
	// spellings are the paths that the name can stand for: first the name itself,
	// then those that take some of its dots for steps into an object.
	spellings [][]string
	// Either value is set, or one or both of prefix and suffix.
	value, prefix, suffix sdk.Value
	// fixed is value as JSON, unless it depends on the caller.
	fixed rawjson.Value
}

func (p *pin) wraps() bool { return !p.value.IsSet() }

type toolID struct{ server, name string }

type plugin struct {
	env sdk.Env
	// pins holds each tool's pins in the order in which they are set.
	pins map[toolID][]*pin
	// warned holds the keys of the findings that the host has.
	warned sync.Map
}

func setup(c config) (sdk.Hooks, error) {
	var r reader
	if c.AllowOnFailure {
		r.refuse(sdk.At("on_failure"), `Pin cannot have on_failure = "allow"`, skippable)
	}
	if c.Audit {
		r.refuse(sdk.At("mode"), `Pin cannot have mode = "audit"`, skippable)
	}
	p := &plugin{env: c.Env, pins: map[toolID][]*pin{}}
	for _, s := range c.Servers {
		for tool, pins := range r.server(s) {
			p.pins[toolID{s.Name, tool}] = pins
		}
	}
	if len(r.mistakes) > 0 || len(p.pins) == 0 {
		return sdk.Hooks{}, errors.Join(r.mistakes...)
	}
	// Every pinned call waits for this hook, so it is sent only what it wraps.
	return sdk.Hooks{List: p.list, Call: p.call, CallFilter: sdk.Filter{Noted: true, Params: r.wrapped()}}, nil
}

const skippable = "A pin that can be skipped is no pin. Remove this attribute."

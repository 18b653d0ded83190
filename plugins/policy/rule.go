package policy

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	actionAsk  = "ask"
	actionDeny = "deny"
)

type rule struct {
	Name string `hcl:"name,label"`
	// Tools is nil for all tools, and When unset for all calls.
	Tools  []string  `hcl:"tools,optional"`
	When   sdk.Value `hcl:"when,optional,late"`
	Action string    `hcl:"action"`
	Reason string    `hcl:"reason,optional"`

	// reads holds the arguments that When reads.
	reads [][]string
}

func (r rule) covers(tool string) bool { return r.Tools == nil || slices.Contains(r.Tools, tool) }

func (r rule) reason() string {
	if r.Reason != "" {
		return r.Reason
	}
	return fmt.Sprintf("The call falls under the rule %q.", r.Name)
}

var errNotBool = errors.New("its condition is neither true nor false")

func isBool(v rawjson.Value) bool { return v == rawjson.True || v == rawjson.False }

// offers reports whether a server may have the tool. A sub-agent has no allow,
// but is one tool with its own name.
func offers(s sdk.Server, tool string) bool {
	return s.Allows(tool) && (s.Kind != "agent" || s.Name == tool)
}

// check returns every mistake in the rules.
func (c config) check() error {
	var mistakes []error
	add := func(m *sdk.Mistake) { mistakes = append(mistakes, m) }
	named := map[string]bool{}
	for i, r := range c.Rules {
		at := sdk.At("rule", strconv.Itoa(i))
		if named[r.Name] {
			add(at.At("name").Errorf("There is already a rule %q", r.Name).Detail("Give each rule a name of its own."))
		}
		named[r.Name] = true
		if r.Action != actionAsk && r.Action != actionDeny {
			add(at.At("action").Errorf(`The action must be "ask" or "deny"`).Detail("A call that no rule matches is allowed."))
		}
		if r.When.IsSet() && !r.When.IsLate() && !r.When.IsUnknown() && !isBool(r.When.JSON()) {
			add(at.At("when").Errorf("The condition must be true or false").Detail("Write it without quotes, as in when = args.amount > 500."))
		}
		if r.Tools != nil && len(r.Tools) == 0 {
			add(at.At("tools").Errorf("Rule %q can never apply: it names no tool", r.Name).Detail("Name its tools, or leave tools out for all of them."))
		}
		for j, tool := range r.Tools {
			if !c.AllowedElsewhere(tool) && !slices.ContainsFunc(c.Servers, func(s sdk.Server) bool { return offers(s, tool) }) {
				add(at.At("tools", strconv.Itoa(j)).Errorf("Rule %q can never apply to %q, which is in no server's allow", r.Name, tool).
					Detail("Use the server's own name for the tool, without a prefix, or add it to allow."))
			}
		}
	}
	return errors.Join(mistakes...)
}

// Command budget is a plugin that gives each caller a number of calls for a period.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

type config struct {
	sdk.Env
	MaxCalls int64         `hcl:"max_calls"`
	Per      time.Duration `hcl:"per" default:"1h"`
}

func main() { sdk.Serve("budget", setup) }

func setup(c config) (sdk.Hooks, error) {
	if c.MaxCalls < 1 {
		return sdk.Hooks{}, sdk.At("max_calls").Errorf("max_calls must be at least 1")
	}
	// Only the caller matters, so the host need not send the arguments.
	return sdk.Hooks{Call: c.spend, CallFilter: sdk.Filter{Params: sdk.Parts{}}}, nil
}

func (c config) spend(ctx context.Context, call *sdk.Call) error {
	// A call that waited for a person comes back in the same frame, and counts once.
	// The label tells this budget from another in the same chain.
	label := fmt.Sprintf("budget %d/%s", c.MaxCalls, c.Per)
	if call.Label(label) == call.Frame.ID {
		return nil
	}
	call.SetLabel(label, call.Frame.ID)
	calls, err := c.State.Add(ctx, call.Caller.Subject, 1, c.Per)
	if err == nil && calls > c.MaxCalls {
		return sdk.Deny("the budget of %d calls is spent; stop, and tell the user", c.MaxCalls)
	}
	return err
}

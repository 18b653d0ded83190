package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func Example() {
	type config struct {
		Max float64 `hcl:"max"`
	}
	sdk.Serve("refund-limit", func(c config) (sdk.Hooks, error) {
		return sdk.Hooks{
			Call: func(_ context.Context, call *sdk.Call) error {
				if call.Tool == "refund" && call.Arg("amount").Float() > c.Max {
					return sdk.Deny("refunds over %v need a manager", c.Max)
				}
				return nil
			},
		}, nil
	})
}

// A budget for each caller, which outlives restarts and is shared by replicas.
func ExampleState_Add() {
	type config struct {
		sdk.Env
		Calls int64         `hcl:"calls"`
		Per   time.Duration `hcl:"per" default:"1h"`
	}
	sdk.Serve("budget", func(c config) (sdk.Hooks, error) {
		if c.Calls < 1 {
			return sdk.Hooks{}, sdk.At("calls").Errorf("A budget needs at least one call")
		}
		return sdk.Hooks{
			CallFilter: sdk.Filter{Params: sdk.Parts{}},
			Call: func(ctx context.Context, call *sdk.Call) error {
				used, err := c.State.Add(ctx, call.Caller.Subject, 1, c.Per)
				if used > c.Calls {
					return sdk.Deny("the budget of %d calls in %s is spent", c.Calls, c.Per)
				}
				return err
			},
		}, nil
	})
}

// A tool that is made of nested calls.
func ExampleListing_Add() {
	sdk.Serve("whoami", func(struct{}) (sdk.Hooks, error) {
		return sdk.Hooks{
			List: func(_ context.Context, listing *sdk.Listing) error {
				listing.Add(`{"name":"whoami","inputSchema":{"type":"object"}}`).Note = rawjson.True
				return nil
			},
			CallFilter: sdk.Filter{Noted: true},
			Call: func(ctx context.Context, call *sdk.Call) error {
				result, err := call.CallTool(ctx, "lookup", rawjson.EmptyObject.With("user", rawjson.String(call.Caller.Subject)))
				call.Answer(result)
				return err
			},
		}, nil
	})
}

// A plugin that claims `closed = ["tool"]` on mcp and openapi blocks.
func ExampleServer() {
	type server struct {
		sdk.Server
		Closed []string `hcl:"closed,optional"`
	}
	type config struct {
		Servers []server `hcl:",servers"`
	}
	sdk.Serve("closed", func(c config) (sdk.Hooks, error) {
		closed := map[[2]string]bool{}
		var mistakes []error
		for _, s := range c.Servers {
			for i, tool := range s.Closed {
				if closed[[2]string{s.Name, tool}] = true; !s.Allows(tool) {
					mistakes = append(mistakes, s.At("closed", fmt.Sprint(i)).Errorf("%q is not in allow", tool))
				}
			}
		}
		return sdk.Hooks{List: func(_ context.Context, listing *sdk.Listing) error {
			for _, tool := range listing.Tools {
				if closed[[2]string{tool.Server, tool.Name}] {
					tool.Withhold("closed for maintenance")
				}
			}
			return nil
		}}, errors.Join(mistakes...)
	})
}

func ExampleErrorResult() {
	result := sdk.ErrorResult(`no such "order"`)
	fmt.Println(result)
	fmt.Println(sdk.ResultText(result))
	// Output:
	// {"content":[{"type":"text","text":"no such \"order\""}],"isError":true}
	// no such "order"
}

func ExamplePrintable() {
	fmt.Println(sdk.Printable("größe\u200b\x1b[2J\n\U000e0041\ufe0f\xff"))
	fmt.Println(sdk.PrintableLines("one\r\ntwo"))
	// Output:
	// größe\u200b\x1b[2J\n\U000e0041\ufe0f\xff
	// one\r
	// two
}

// Package stamp is a plugin that shows which binary checked a call, on its way
// there and on its way back.
package stamp

import (
	"context"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Serve runs the plugin.
func Serve(color string) {
	sdk.Serve("stamp", func(struct{}) (sdk.Hooks, error) {
		return sdk.Hooks{
			Call: func(_ context.Context, call *sdk.Call) error {
				call.SetArg(rawjson.String(color), "there")
				return nil
			},
			Result: func(_ context.Context, call *sdk.Call) error {
				call.SetResult(rawjson.String(color), "structuredContent", "back")
				return nil
			},
		}, nil
	})
}

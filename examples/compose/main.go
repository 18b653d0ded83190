// Command compose is a plugin that offers a tool made of nested calls.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const definition = `{
	"name": "balance",
	"description": "Says how much a customer owes.",
	"inputSchema": {"type": "object", "properties": {"customer": {"type": "string"}}, "required": ["customer"]}
}`

func main() {
	sdk.Serve("compose", func(struct{}) (sdk.Hooks, error) {
		// With Noted, balance gets the calls of the tool that offer noted, and no others.
		return sdk.Hooks{List: offer, Call: balance, CallFilter: sdk.Filter{Noted: true}}, nil
	})
}

func offer(_ context.Context, listing *sdk.Listing) error {
	listing.Add(definition).Note = rawjson.True
	return nil
}

func balance(ctx context.Context, call *sdk.Call) error {
	args := rawjson.EmptyObject.With("customer", call.Arg("customer"))
	var (
		group   sync.WaitGroup
		results [2]rawjson.Value
		errs    [2]error
	)
	for i, tool := range []string{"lookup", "invoices"} {
		group.Go(func() { results[i], errs[i] = call.CallTool(ctx, tool, args) })
	}
	group.Wait()
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	for _, result := range results {
		if result.Get("isError").Bool() {
			call.Answer(result)
			return nil
		}
	}
	total := 0.0
	for invoice := range results[1].Get("structuredContent", "invoices").Elements() {
		total += invoice.Get("amount").Float()
	}
	call.Answer(sdk.TextResult(fmt.Sprintf("%s owes %v.", results[0].Get("structuredContent", "name").Text(), total)))
	return nil
}

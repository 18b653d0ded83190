package sdk

import (
	"cmp"
	"context"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Catalog is the answer to a listing. It may be shared, and must not be changed.
type Catalog struct {
	// Tools carry in their definitions the names that are offered.
	Tools []Tool
	// Version is the same for as long as the catalog is, so it can key a cache.
	Version string
	// Instructions holds what each server says of itself, and Unavailable why a
	// server could not be listed, both by its name.
	Instructions, Unavailable map[string]string
}

// nested makes listings and calls inside a hook or a command.
type nested struct {
	conn   *conn
	within uint64
}

// ListTools returns the catalog for nested callers, through the whole chain. It
// works until the hook or command returns, and a hook's clock stops meanwhile.
func (n nested) ListTools(ctx context.Context) (*Catalog, error) {
	last := n.conn.catalog.Load()
	catalog, err := n.list(ctx, &protocol.Request_List{UnlessVersion: last.Version})
	if err != nil {
		return nil, err
	}
	if last.Version != "" && catalog.Version == last.Version {
		return last, nil
	}
	n.conn.catalog.Store(catalog)
	return catalog, nil
}

func (n nested) list(ctx context.Context, list *protocol.Request_List) (*Catalog, error) {
	reply, err := n.conn.request(ctx, &protocol.Request{Within: n.within, Body: &protocol.Request_List_{List: list}})
	if err != nil {
		return nil, err
	}
	return &Catalog{Tools: readTools(reply.Tools), Version: reply.Version, Instructions: reply.Instructions, Unavailable: reply.Unavailable}, nil
}

// CallTool makes a nested call through the whole chain, this plugin included, and
// returns its result. A tool that failed or was denied has a result with isError.
// The call is cancelled when the hook or command returns, and a hook's clock
// stops meanwhile.
func (n nested) CallTool(ctx context.Context, tool string, args rawjson.Value) (rawjson.Value, error) {
	call := &protocol.Request_Call{Tool: tool, Arguments: cmp.Or(args, rawjson.EmptyObject).Bytes()}
	reply, err := n.conn.request(ctx, &protocol.Request{Within: n.within, Body: &protocol.Request_Call_{Call: call}})
	return rawjson.Own(reply.GetResult()), err
}

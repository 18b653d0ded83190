package gateway

import (
	"context"
	"fmt"
	"slices"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Catalog lists the client's tools.
func (c *Client) Catalog(ctx context.Context) (*Catalog, error) {
	f, err := c.open(&Request{})
	if err != nil {
		return nil, err
	}
	defer f.close()
	return f.measuredListing(ctx)
}

// listTools serves a listing that someone asked for.
func (f *frame) listTools(ctx context.Context, params rawjson.Value) (*Catalog, error) {
	f.listing = true
	return f.runListing(ctx, params, func(params rawjson.Value) []gathered {
		return f.gather(ctx, wire.ListTools, params, patience{fresh: true})
	})
}

// runListing takes a listing through the chain, and keeps the catalog.
func (f *frame) runListing(ctx context.Context, params rawjson.Value, gather func(params rawjson.Value) []gathered) (*Catalog, error) {
	sequence := f.audience().listings.Add(1)
	var lists []gathered
	ex := f.exchange(wire.ListTools, nil, params)
	if _, err := f.relay(ctx, ex, func() (_ rawjson.Value, err error) {
		lists = gather(ex.Params)
		if err = ctx.Err(); err == nil {
			ex.Catalog = f.merge(ctx, lists)
		}
		ex.Instructions = instructions(lists)
		return f.rest(lists), err
	}); err != nil {
		return nil, err
	}
	c := f.newCatalog(ex, lists, sequence)
	if f.audience().keep(c); ex.Unchecked {
		f.audience().drop() // it lacks a plugin's notes, which would switch that plugin off for good
	}
	return c, nil
}

// merge returns the allowed tools of all servers, with those withheld that are
// broken or that another server has the name of.
func (f *frame) merge(ctx context.Context, lists []gathered) (tools []*chain.Tool) {
	for _, l := range lists {
		found := l.sift()
		copies := slices.Clone(found.tools)
		for i := range copies {
			t := &copies[i]
			if tools = append(tools, t); t.Withheld != "" {
				f.withhold(t, t.Withheld)
			}
		}
		for _, name := range found.missing {
			f.client.gateway.warnOnce("a tool in allow is not offered by its server", l.server.Name, name)
		}
	}
	f.assignNames(ctx, tools)
	return tools
}

func (f *frame) withhold(t *chain.Tool, reason string) {
	t.Withheld = reason
	f.client.gateway.report(&protocol.Finding{
		Key: fmt.Sprintf("%q %q %s", t.Server, t.Name, reason), Server: t.Server, Tool: t.Name, Frame: f.info,
		Message: fmt.Sprintf("tool %q of server %q is withheld: %s", t.Name, t.Server, reason),
	})
}

// find returns a tool of the caller's catalog, and lists first if there is none.
func (f *frame) find(ctx context.Context, name string) (*entry, error) {
	c := f.audience().current(f.setup)
	if c != nil {
		if e := c.byName[name]; e != nil && !e.outdated {
			return e, nil
		}
	}
	// If it is known whose tool this is, no other server is waited for.
	owner := f.owner(name)
	var err error
	if c == nil || c.awaitsStore(name) {
		c, err = f.listForCall(ctx, c, patience{only: owner})
	}
	mayHave := func(l gathered) bool { return l.server == owner || (owner == nil && l.server.mayOffer(name)) }
	if err == nil {
		if e := f.lookUp(c, name); e != nil && e.outdated {
			c, err = f.listForCall(ctx, c, patience{all: true, only: e.server})
		} else if e == nil && slices.ContainsFunc(c.lists, func(l gathered) bool { return l.behind() && mayHave(l) }) {
			c, err = f.listForCall(ctx, c, patience{all: true, only: owner})
		}
	}
	if err != nil {
		return nil, err
	}
	if e := f.lookUp(c, name); e != nil {
		return e, nil
	}
	if c.awaitsStore(name) {
		return nil, wire.Errorf(wire.InternalError, "tool %.200q is withheld for now: %s", name, undecided)
	}
	for _, l := range c.lists {
		if l.Err != nil && mayHave(l) {
			return nil, l.Err
		}
	}
	return nil, wire.Errorf(wire.InvalidParams, "unknown tool %.200q", name)
}

func (f *frame) lookUp(c *Catalog, name string) *entry {
	if e := c.byName[name]; e != nil || !f.call.byOwnName {
		return e
	}
	return c.byOwnName(name)
}

// listForCall lists for the call's audience, in a frame beside the call's. A
// catalog that another call has just made will do, unless it is the one given, or
// was made without a server that this call has waited for.
func (f *frame) listForCall(ctx context.Context, unless *Catalog, p patience) (*Catalog, error) {
	a := f.audience()
	p.fresh = a.dropped()
	lists := f.gather(ctx, wire.ListTools, "", p)
	if !f.listing { // a call inside a listing would wait for its own ancestor
		select {
		case a.turn <- struct{}{}:
			defer func() { <-a.turn }()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	missed := func(l gathered) bool { return p.all && l.behind() && (p.only == nil || p.only == l.server) }
	if c := a.current(f.setup); c != nil && c != unless && !slices.ContainsFunc(c.lists, missed) {
		return c, nil
	}
	beside := &frame{client: f.client, setup: f.setup, root: f.root, info: chain.CopyFrame(f.info), listing: true}
	beside.info.Id = NewID()
	return beside.relist(ctx, "", func(rawjson.Value) []gathered { return lists })
}

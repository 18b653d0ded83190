package gateway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/limit"
)

// owners says which server had each offered name first, so that another cannot
// take a tool's calls by listing its name. The store decides among replicas, and
// a gateway keeps a copy, which is replaced and never changed.
type owners map[string]string

// undecided is why a tool is withheld while the store cannot settle its name.
const undecided = "the state store cannot say which server has its name"

// mayOffer reports whether the server's block lets it offer this name.
func (s *Server) mayOffer(name string) bool {
	own, prefixed := strings.CutPrefix(name, s.Prefix)
	return prefixed && (!s.bounded() || slices.Contains(s.Allow, own))
}

func (s *Setup) offeredName(t *chain.Tool) string { return s.server(t.Server).Prefix + t.Name }

func (g *Gateway) owners() owners {
	if known := g.names.Load(); known != nil {
		return *known
	}
	return nil
}

// owner returns the server that an offered name belongs to, or nil.
func (f *frame) owner(name string) *Server { return f.client.gateway.owners().of(f.setup, name) }

func (o owners) of(setup *Setup, name string) *Server {
	if s := setup.server(o[name]); s != nil && s.mayOffer(name) {
		return s
	}
	return nil
}

func (o owners) full(setup *Setup) bool { return len(o) >= limit.Items*len(setup.Servers) }

// with gives each free name to the first of the tools that has it, in a copy. It
// returns o itself if there is none.
func (o owners) with(setup *Setup, tools []*chain.Tool) (_ owners, changed bool) {
	for _, t := range tools {
		name := setup.offeredName(t)
		if o[name] == t.Server || o.of(setup, name) != nil || o.full(setup) {
			continue
		}
		if !changed {
			copied := owners{}
			maps.Copy(copied, o)
			o, changed = copied, true
		}
		o[strings.Clone(name)] = t.Server
	}
	return o, changed
}

// assignNames withholds the tools whose name is not their server's. Only a name
// that is new takes a trip to the store.
func (f *frame) assignNames(ctx context.Context, tools []*chain.Tool) {
	g := f.client.gateway
	tools = slices.DeleteFunc(slices.Clone(tools), func(t *chain.Tool) bool { return !t.Offered() })
	known := g.owners()
	if _, fresh := known.with(f.setup, tools); fresh {
		var err error
		if known, err = f.claimNames(ctx, tools); err != nil {
			g.Log.Warn("cannot store which server has which tool", "error", err)
			known, _ = g.owners().with(f.setup, slices.DeleteFunc(slices.Clone(tools), f.contested))
		}
		g.names.Store(&known)
	}
	for _, t := range tools {
		name := f.setup.offeredName(t)
		if known[name] == t.Server {
			continue
		}
		if owner := known.of(f.setup, name); owner != nil {
			f.withhold(t, fmt.Sprintf("server %q has a tool of that name; set prefix on one of the two", owner.Name))
		} else if known.full(f.setup) {
			t.Withheld = fmt.Sprintf("its servers have offered more than the limit of %d names each", limit.Items)
		} else {
			t.Withheld = undecided
		}
	}
}

// contested reports whether another server could have a tool's name.
func (f *frame) contested(t *chain.Tool) bool {
	name := f.setup.offeredName(t)
	return slices.ContainsFunc(f.setup.Servers, func(s *Server) bool { return s.Name != t.Server && s.mayOffer(name) })
}

// claimNames adds the free names to those in the store, and starts again when
// another listing or replica wrote first.
func (f *frame) claimNames(ctx context.Context, tools []*chain.Tool) (owners, error) {
	g := f.client.gateway
	bucket := g.Store.Bucket("names")
	for {
		var stored owners
		old, found, err := bucket.Get(ctx, g.Agent)
		if found {
			err = json.Unmarshal(old, &stored)
		}
		if err != nil {
			return nil, err
		}
		next, changed := stored.with(f.setup, tools)
		if !changed {
			return next, nil
		}
		text, _ := json.Marshal(next) // names are valid UTF-8
		if swapped, err := bucket.Swap(ctx, g.Agent, old, text, 0); swapped || err != nil {
			return next, err
		}
	}
}

// awaitsStore reports whether a tool of this name is withheld as [undecided].
func (c *Catalog) awaitsStore(name string) bool {
	return slices.ContainsFunc(c.Withheld, func(t *chain.Tool) bool { return t.Withheld == undecided && c.setup.offeredName(t) == name })
}

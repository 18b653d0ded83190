package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/limit"
)

// names remembers which server had each offered name first, so that another
// cannot take a tool's calls by listing its name.
type names struct {
	mu sync.Mutex
	// owners is nil until it has been read from the store.
	owners map[string]string
}

// mayOffer reports whether the server's block lets it offer this name.
func (s *Server) mayOffer(name string) bool {
	own, prefixed := strings.CutPrefix(name, s.Prefix)
	return prefixed && (!s.bounded() || slices.Contains(s.Allow, own))
}

// owner returns the server that an offered name belongs to, or nil.
func (f *frame) owner(name string) *Server {
	n := &f.client.gateway.names
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.owner(f.setup, name)
}

func (n *names) owner(setup *Setup, name string) *Server {
	if s := setup.server(n.owners[name]); s != nil && s.mayOffer(name) {
		return s
	}
	return nil
}

// assignNames gives each new name to the first of the tools that has it, and
// withholds those whose name is another server's.
func (f *frame) assignNames(ctx context.Context, tools []*chain.Tool) error {
	taken, err := f.claim(ctx, tools)
	for t, owner := range taken {
		f.withhold(t, fmt.Sprintf("server %q has a tool of that name; set prefix on one of the two", owner))
	}
	return err
}

func (f *frame) claim(ctx context.Context, tools []*chain.Tool) (taken map[*chain.Tool]string, err error) {
	g := f.client.gateway
	n, bucket := &g.names, g.Store.Bucket("names")
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.owners == nil {
		owners := map[string]string{}
		stored, found, err := bucket.Get(ctx, g.Agent)
		if found {
			err = json.Unmarshal(stored, &owners)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read which server has which tool: %w", err)
		}
		n.owners = owners
	}
	taken, changed := map[*chain.Tool]string{}, false
	for _, t := range tools {
		if !t.Offered() {
			continue
		}
		name := f.setup.server(t.Server).Prefix + t.Name
		if n.owners[name] == t.Server {
			continue
		}
		if owner := n.owner(f.setup, name); owner != nil {
			taken[t] = owner.Name
		} else if len(n.owners) >= limit.Items*len(f.setup.Servers) {
			t.Withheld = fmt.Sprintf("its servers have offered more than the limit of %d names each", limit.Items)
		} else {
			n.owners[strings.Clone(name)], changed = t.Server, true
		}
	}
	if changed {
		stored, _ := json.Marshal(n.owners) // names are valid UTF-8
		if err := bucket.Put(ctx, g.Agent, stored, 0); err != nil {
			g.Log.Warn("cannot store which server has which tool", "error", err)
		}
	}
	return taken, nil
}

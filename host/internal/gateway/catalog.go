package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Catalog is the tools that came through the chain for one audience. It is
// never changed.
type Catalog struct {
	// Tools are the definitions as they are offered.
	Tools []rawjson.Value
	// Withheld holds the tools that are left out because something is wrong.
	Withheld []*chain.Tool
	// Unavailable says, by a server's name, why it could not be listed.
	Unavailable map[string]string

	entries []*entry
	byName  map[string]*entry
	rest    rawjson.Value

	// What it was made from.
	setup    *Setup
	lists    []gathered
	sequence uint64
	version  string
}

// An entry is a tool that can be called.
type entry struct {
	*chain.Tool
	// server is nil for a tool that a plugin added.
	server  *Server
	offered rawjson.Value
	// outdated says that its server's list has to be waited for before it is called.
	outdated bool

	prepared sync.Once
	keys     *shape
	headers  struct{ offered, server []wire.ParamHeader }
}

// prepare does at a tool's first call what most tools never need.
func (e *entry) prepare() *entry {
	e.prepared.Do(func() {
		e.keys = newShape(e.Original.Get("inputSchema"))
		if headers, err := wire.ParamHeaders(e.Original.Get("inputSchema")); err == nil {
			e.headers.server = headers
		}
		if headers, err := wire.ParamHeaders(e.offered.Get("inputSchema")); err == nil {
			e.headers.offered = headers
		}
	})
	return e
}

func (e *entry) shape() *shape                      { return e.prepare().keys }
func (e *entry) serverHeaders() []wire.ParamHeader  { return e.prepare().headers.server }
func (e *entry) offeredHeaders() []wire.ParamHeader { return e.prepare().headers.offered }

// Result returns the result of tools/list.
func (c *Catalog) Result() rawjson.Value { return listResult("tools", c.Tools, c.rest) }

// Server returns the server of an offered tool, and "" if a plugin added it.
func (c *Catalog) Server(tool string) string { return c.byName[tool].Server }

func (c *Catalog) reply() *protocol.Reply {
	r := &protocol.Reply{Version: c.version, Instructions: instructions(c.lists), Unavailable: c.Unavailable}
	for _, e := range c.entries {
		r.Tools = append(r.Tools, &protocol.Tool{Server: e.Server, Name: e.Name, Definition: e.offered.Bytes()})
	}
	return r
}

func instructions(lists []gathered) map[string]string {
	all := map[string]string{}
	for _, l := range lists {
		if l.Err == nil {
			all[l.server.Name] = l.Instructions
		}
	}
	return all
}

// byOwnName returns the tool that its server calls name, if there is only one.
func (c *Catalog) byOwnName(name string) (found *entry) {
	for _, e := range c.entries {
		if e.Name == name {
			if found != nil {
				return nil
			}
			found = e
		}
	}
	return found
}

// An audience keeps the last catalog of a client, or of its nested callers.
type audience struct {
	kept     atomic.Pointer[Catalog]
	stale    atomic.Pointer[Catalog]
	listings *atomic.Uint64
	// told holds the tools that the audience last got from a listing of its own.
	told atomic.Pointer[[]rawjson.Value]
	// turn is held by a call that lists, so that those behind it need not.
	turn chan struct{}
}

func newAudience() audience {
	return audience{listings: new(atomic.Uint64), turn: make(chan struct{}, 1)}
}

func (f *frame) audience() *audience {
	if f.info.Audience == sdk.AudienceNested {
		return &f.client.nested
	}
	return &f.client.own
}

// current returns the kept catalog, unless it may no longer hold.
func (a *audience) current(setup *Setup) *Catalog {
	c := a.kept.Load()
	if c == nil || c.setup != setup || c == a.stale.Load() || slices.ContainsFunc(c.lists, func(l gathered) bool { return !l.Current() }) {
		return nil
	}
	return c
}

// keep keeps c, unless a listing that began later has been kept.
func (a *audience) keep(c *Catalog) {
	for old := a.kept.Load(); (old == nil || old.sequence < c.sequence) && !a.kept.CompareAndSwap(old, c); {
		old = a.kept.Load()
	}
}

// drop makes the next call ask the servers for their tools again.
func (a *audience) drop() { a.stale.Store(a.kept.Load()) }

// dropped reports whether drop was called since the last listing.
func (a *audience) dropped() bool { c := a.stale.Load(); return c != nil && c == a.kept.Load() }

// newCatalog names the tools that the chain has left, and appends does_not.
func (f *frame) newCatalog(ex *chain.Exchange, lists []gathered, sequence uint64) *Catalog {
	c := &Catalog{
		Unavailable: map[string]string{}, byName: make(map[string]*entry, len(ex.Catalog)), rest: ex.Result,
		setup: f.setup, lists: lists, sequence: sequence, version: NewID(),
	}
	outdated := map[string]bool{}
	for _, l := range lists {
		if outdated[l.server.Name] = l.Outdated; l.Err != nil {
			c.Unavailable[l.server.Name] = l.Err.Error()
		}
	}
	added := map[string]*chain.Tool{}
	for _, t := range ex.Catalog {
		if t.Server == "" && t.Offered() {
			added[t.Name] = cmp.Or(added[t.Name], t)
		}
	}
	for _, t := range ex.Catalog {
		e := &entry{Tool: t, server: f.setup.server(t.Server), outdated: outdated[t.Server]}
		name := e.offer()
		if first := added[name]; t.Offered() && first != nil && first != t {
			f.withhold(t, fmt.Sprintf("a plugin offers a tool named %q; set prefix on this server", name))
		}
		if t.Withheld != "" {
			c.Withheld = append(c.Withheld, t)
		} else if !t.Hidden {
			c.Tools, c.entries, c.byName[name] = append(c.Tools, e.offered), append(c.entries, e), e
		}
	}
	return c
}

// offer makes the definition that callers see, and returns its name.
func (e *entry) offer() string {
	name := e.Name
	e.offered = e.Definition
	if e.server != nil {
		name = e.server.Prefix + name
		if e.server.DoesNot != "" {
			description := strings.TrimSpace(e.offered.Get("description").Text() + "\n\nDoes not: " + e.server.DoesNot)
			e.offered = e.offered.With("description", rawjson.String(description))
		}
	}
	if (name != e.Name || e.offered != e.Original) && e.offered.Get("name").Text() != name {
		e.offered = e.offered.With("name", rawjson.String(name))
	}
	return name
}

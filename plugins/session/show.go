package session

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func show(ctx context.Context, c config, run *sdk.Run) error {
	c.noteOutput(run)
	flags, asJSON := newFlags()
	if err := flags.Parse(run.Args); err != nil || flags.NArg() != 1 || flags.Arg(0) == "" {
		return sdk.Usage("usage: belay session show ID [--json]")
	}
	events, err := eventsOf(ctx, c.eventsDir(), flags.Arg(0), *asJSON)
	switch {
	case err != nil:
		return err
	case len(events) == 0:
		return fmt.Errorf("no session %q is recorded; `belay session list` shows the recent ones", flags.Arg(0))
	case *asJSON:
		return printJSON(run, events)
	}
	_, err = run.Stdout.Write(draw(events[0], grow(events), run.Color))
	return err
}

// eventsOf returns each event of a session once, in order of time.
func eventsOf(ctx context.Context, dir, id string, captured bool) ([]*event, error) {
	var events []*event
	seen, seed, options := map[uint64]bool{}, maphash.MakeSeed(), lenient()
	err := scan(ctx, dir, func(line rawjson.Value) {
		if line.Get("session_id").Text() != id {
			return
		}
		ev, hash := new(event), maphash.String(seed, string(line))
		if seen[hash] || json.Unmarshal(line.Bytes(), ev, options) != nil {
			return
		}
		if !captured {
			ev.Arguments, ev.Result, ev.Error = "", "", ""
		}
		seen[hash], events = true, append(events, ev)
	})
	slices.SortStableFunc(events, func(a, b *event) int {
		return cmp.Or(a.Time.Compare(b.Time), a.Depth-b.Depth, a.Round-b.Round, cmp.Compare(a.DurationMS, b.DurationMS))
	})
	return events, err
}

// node is a finding, or a call with all its rounds.
type node struct {
	// event is the latest.
	*event
	start    time.Time
	children []*node
}

func (n *node) duration() time.Duration { return n.end().Sub(n.start) }

// grow returns the outermost calls with all else below them. A call whose parent
// is not recorded, because it still runs or has been pruned, stands at the top.
func grow(events []*event) []*node {
	calls := map[string]*node{}
	var nodes []*node
	for _, ev := range events {
		isCall := ev.Method != sdk.MethodFinding
		if call := calls[ev.CallID]; call != nil && isCall {
			call.event = ev
			continue
		}
		n := &node{event: ev, start: ev.Time}
		if nodes = append(nodes, n); isCall && ev.CallID != "" {
			calls[ev.CallID] = n
		}
	}
	top := new(node)
	for _, n := range nodes {
		parent := calls[n.ParentID]
		if n.Method == sdk.MethodFinding {
			parent = cmp.Or(calls[n.CallID], parent)
		}
		parent = cmp.Or(parent, top)
		parent.children = append(parent.children, n)
	}
	return top.children
}

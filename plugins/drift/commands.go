package drift

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/belay-mcp/belay/sdk"
)

// offered returns all that the servers offer now to a client that can do everything,
// and what they offer otherwise to one with no capabilities.
func offered(ctx context.Context, c config, run *sdk.Run) (now, basic agentLock, err error) {
	if now, err = listed(ctx, c, run.ListHere); err != nil {
		return nil, nil, err
	}
	all, err := listed(ctx, c, run.ListHereBasic)
	basic = agentLock{}
	for s, definition := range all {
		if server := (subject{Server: s.Server}); now[s] != definition {
			basic[s], basic[server] = definition, all[server]
		}
	}
	return now, basic, err
}

func listed(ctx context.Context, c config, list func(context.Context) (*sdk.Catalog, error)) (agentLock, error) {
	catalog, err := list(ctx)
	if err != nil {
		return nil, err
	}
	var down []error
	for _, server := range slices.Sorted(maps.Keys(catalog.Unavailable)) {
		down = append(down, fmt.Errorf("server %s is unavailable, so what it offers is unknown: %s", display(server), catalog.Unavailable[server]))
	}
	now := agentLock{}
	for _, server := range c.Servers {
		if o := instructionsOffer(server.Name, ""); c.watches(o.Server) {
			now[o.subject] = o.canonical()
		}
	}
	for _, o := range c.offers(catalog) {
		now[o.subject] = o.canonical()
	}
	return now, errors.Join(down...)
}

func runLock(ctx context.Context, c config, run *sdk.Run) error {
	if len(run.Args) > 0 {
		return sdk.Usage("belay drift lock takes no arguments")
	}
	now, basic, err := offered(ctx, c, run)
	if err == nil {
		err = writeLock(ctx, c.lockPath(), c.Agent, now, basic)
	}
	if err != nil {
		return fmt.Errorf("nothing was locked: %w", err)
	}
	tools := 0
	for s := range now {
		if s.Tool != "" {
			tools++
		}
	}
	noun := "tools"
	if tools == 1 {
		noun = "tool"
	}
	fmt.Fprintf(run.Stdout, "Locked %d %s of agent %s in %s.\n", tools, noun, display(c.Agent), lockName)
	return nil
}

func runDiff(ctx context.Context, c config, run *sdk.Run) error {
	if len(run.Args) > 0 {
		return sdk.Usage("belay drift diff takes no arguments")
	}
	lock, err := readLock(c.lockPath())
	if err != nil {
		return err
	}
	if lock == nil && c.OnDefinition != block {
		return fmt.Errorf("there is no %s to compare with: write it with `belay drift lock`", lockName)
	}
	now, basic, err := offered(ctx, c, run)
	if err != nil {
		return err
	}
	changes, basicChanges := lock[c.Agent].changesTo(now), lock[c.Agent+basicSuffix].changesTo(basic)
	if lock == nil {
		basicChanges = nil
		if changes, err = blockedChanges(ctx, c, now); err != nil {
			return err
		}
	}
	if len(changes)+len(basicChanges) == 0 {
		fmt.Fprintln(run.Stdout, "No differences.")
		return nil
	}
	printChanges(run, changes)
	if len(basicChanges) > 0 {
		fmt.Fprintln(run.Stdout, "For clients with no capabilities:")
		printChanges(run, basicChanges)
	}
	return sdk.Exit(1)
}

func printChanges(run *sdk.Run, changes []change) {
	slices.SortFunc(changes, func(a, b change) int { return a.compare(b.subject) })
	for _, change := range changes {
		io.WriteString(run.Stdout, change.diff(run.Color))
	}
}

func (l agentLock) changesTo(now agentLock) (changes []change) {
	for s, definition := range now {
		if l[s] != definition {
			changes = append(changes, change{s, l[s], definition})
		}
	}
	for s, definition := range l {
		if !now[s].Exists() {
			changes = append(changes, change{s, definition, ""})
		}
	}
	return changes
}

// blockedChanges judges what is offered now, and returns the definitions that
// `belay drift accept` would learn.
func blockedChanges(ctx context.Context, c config, now agentLock) (changes []change, err error) {
	var offers []offer
	for s, definition := range now {
		offers = append(offers, offer{s, definition})
	}
	if _, err := (memory{c}).judge(ctx, offers); err != nil {
		return nil, err
	}
	records, err := blockedRecords(ctx, c)
	for _, r := range records {
		changes = append(changes, change{r.Subject, r.Last, r.Blocked})
	}
	return changes, err
}

func blockedRecords(ctx context.Context, c config) ([]*record, error) {
	all, err := load[[]*record](ctx, c.State, groupPrefix)
	return slices.DeleteFunc(slices.Concat(all...), func(r *record) bool {
		return !r.Blocked.Exists() || !c.watches(r.Subject.Server)
	}), err
}

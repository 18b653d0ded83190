package drift

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/belay-mcp/belay/sdk"
)

const acceptUsage = "TOOL [--server SERVER] | --instructions SERVER"

// runAccept learns what was blocked. It asks no server, which could have changed
// again since the person looked.
func runAccept(ctx context.Context, c config, run *sdk.Run) error {
	wanted, err := parseAccept(run.Args)
	if err != nil {
		return err
	}
	lock, err := readLock(c.lockPath())
	if err != nil {
		return err
	}
	waiting, err := blockedSubjects(ctx, c, lock)
	if err != nil {
		return err
	}
	waiting = slices.DeleteFunc(waiting, func(s subject) bool {
		return s.Tool != wanted.Tool || wanted.Server != "" && s.Server != wanted.Server
	})
	switch name := display(wanted.Tool); {
	case len(waiting) > 1:
		return sdk.Usage("several servers have a blocked tool %s: choose with --server among %s", name,
			enumerate(waiting, len(waiting), ", ", func(s subject) string { return display(s.Server) }))
	case len(waiting) == 0 && lock != nil:
		return fmt.Errorf("no result of that name is blocked, and %s decides on definitions: "+
			"review them with `belay drift diff`, then run `belay drift lock`", lockName)
	case len(waiting) == 0 && wanted.Tool == "":
		return fmt.Errorf("%s are not blocked", wanted)
	case len(waiting) == 0:
		return fmt.Errorf("nothing is blocked for a tool %s: give the server's own name for it, without a prefix", name)
	}
	if err := acceptResults(ctx, c, run, waiting[0]); err != nil || lock != nil {
		return err
	}
	return acceptDefinition(ctx, c, run, waiting[0])
}

// parseAccept leaves Server empty when any will do.
func parseAccept(args []string) (subject, error) {
	flags := pflag.NewFlagSet("accept", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	server, instructions := flags.String("server", "", ""), flags.String("instructions", "", "")
	if err := flags.Parse(args); err == nil {
		if flags.NArg() == 1 && flags.Arg(0) != "" && *instructions == "" {
			return subject{*server, flags.Arg(0)}, nil
		}
		if flags.NArg() == 0 && *instructions != "" && *server == "" {
			return subject{Server: *instructions}, nil
		}
	}
	return subject{}, sdk.Usage("usage: belay drift accept %s", acceptUsage)
}

func blockedSubjects(ctx context.Context, c config, lock lockFile) (subjects []subject, err error) {
	baselines, err := load[baseline](ctx, c.State, baselinePrefix)
	if err != nil {
		return nil, err
	}
	for _, b := range baselines {
		if len(b.Blocked) > 0 && c.watches(b.Subject.Server) {
			subjects = append(subjects, b.Subject)
		}
	}
	if lock == nil {
		var records []*record
		records, err = blockedRecords(ctx, c)
		for _, r := range records {
			subjects = append(subjects, r.Subject)
		}
	}
	slices.SortFunc(subjects, subject.compare)
	return slices.Compact(subjects), err
}

func acceptResults(ctx context.Context, c config, run *sdk.Run, s subject) error {
	var before baseline
	_, err := update(ctx, c.State, baselineKey(s), func(b *baseline) (bool, error) {
		before = *b
		b.Known, b.Blocked = b.Known.with(b.Blocked), nil
		return len(before.Blocked) > 0, nil
	})
	if err == nil && len(before.Blocked) > 0 {
		fmt.Fprintf(run.Stdout, "Accepted: %s may return %s\n", s, before.Blocked.against(before.Known))
	}
	return err
}

func acceptDefinition(ctx context.Context, c config, run *sdk.Run, s subject) error {
	var accepted change
	_, err := update(ctx, c.State, groupKey(s), func(records *[]*record) (bool, error) {
		accepted = change{}
		for _, r := range *records {
			if r.Subject == s && r.Blocked.Exists() {
				accepted = change{s, r.Last, r.Blocked}
				r.learn(r.Blocked)
			}
		}
		return accepted.after.Exists(), nil
	})
	if err == nil && accepted.after.Exists() {
		fmt.Fprintf(run.Stdout, "Accepted what %s", accepted.diff(run.Color))
	}
	return err
}

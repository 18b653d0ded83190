// Bench measures `belay serve`, with session, pin and drift on and an argument
// pinned, against no gateway and against a plain proxy that checks nothing.
// They take turns within one run, and every reply is checked. Other suites time
// each setting, code mode and the commands. The output is Markdown.
//
//	go run ./host/bench                          the headline ratios
//	go run ./host/bench -suite hooks,growth      other suites; -h lists them
//	go run ./host/bench -svg chart.svg           the headline as a chart too
//
// To add another gateway, start the server, point the gateway at it, and name it:
//
//	go run ./host/bench upstream -http 127.0.0.1:9100
//	go run ./host/bench -gateway name=other,url=http://127.0.0.1:9000/mcp,pid=1234
//
// CPU and memory are those of a gateway's whole process tree without the server,
// and are read only on Linux. The exit status is 1 if Belay or the direct path
// gives a wrong reply or loses an event or a span;
// a missed target is only printed.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

// roles are what this program starts itself as.
var roles = map[string]func(args []string) error{
	"upstream": serveUpstream,
	"baseline": serveBaseline,
	"hook": func([]string) error {
		sdk.Serve("pass", func(struct{}) (sdk.Hooks, error) {
			return sdk.Hooks{Call: func(context.Context, *sdk.Call) error { return nil }}, nil
		})
		return nil
	},
}

func main() {
	var err error
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		err = roles[os.Args[1]](os.Args[2:])
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, os.Args[1:], os.Stdout)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A bench is one run of the program.
type bench struct {
	suites  []string
	filter  *regexp.Regexp
	targets []target
	rounds  int
	time    time.Duration // of a round, if the flag is given
	svg     string

	self, belay string // programs
	dir         string // scratch
}

func parseFlags(args []string) (*bench, error) {
	b := &bench{filter: regexp.MustCompile("")}
	known := slices.Sorted(maps.Keys(suites))
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	suite := flags.String("suite", "headline", "`suites` to run, with commas: all, "+strings.Join(known, ", "))
	flags.TextVar(b.filter, "run", b.filter, "run only the cases that match this `regexp`")
	names := flags.String("targets", "direct,baseline,belay", "`targets` to start")
	flags.Func("gateway", "add a running gateway: `name=N,url=URL`[,pid=PID][,token=TOKEN]", func(text string) error {
		t, err := parseGateway(text)
		b.targets = append(b.targets, t)
		return err
	})
	flags.IntVar(&b.rounds, "rounds", 3, "rounds for each case and target; each figure is their median")
	flags.DurationVar(&b.time, "time", 0, "length of a round, after a warm-up of a fifth of it (default 1s for headline, else 150ms)")
	flags.StringVar(&b.belay, "belay", "", "the belay `program` to measure, in place of building one")
	flags.StringVar(&b.svg, "svg", "", "draw the headline results in this `file`")
	_ = flags.Parse(args) // exits on an error

	if b.suites = strings.Split(*suite, ","); *suite == "all" {
		b.suites = known
	}
	for _, name := range b.suites {
		if suites[name] == nil {
			return nil, fmt.Errorf("no suite %q: choose from %s", name, strings.Join(known, ", "))
		}
	}
	var own []target
	for name := range strings.SplitSeq(*names, ",") {
		if name != direct && name != baseline && name != belay {
			return nil, fmt.Errorf("no target %q: choose from direct, baseline and belay, or use -gateway", name)
		}
		own = append(own, target{name: name})
	}
	b.targets = append(own, b.targets...)
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: -h lists the flags", flags.Arg(0))
	case b.rounds < 1 || b.time < 0:
		return nil, errors.New("-rounds and -time must be positive")
	case b.svg != "" && !slices.Contains(b.suites, "headline"):
		return nil, errors.New("-svg draws the headline suite: add it to -suite")
	}
	return b, nil
}

func run(ctx context.Context, args []string, out io.Writer) error {
	b, err := parseFlags(args)
	if err != nil {
		return err
	}
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "belay-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.dir) }()
	if b.belay == "" && slices.Contains(b.targets, target{name: belay}) {
		b.belay = filepath.Join(b.dir, "belay.exe") // Windows needs the ending, and others ignore it
		build := exec.CommandContext(ctx, "go", "build", "-o", b.belay, "github.com/belay-mcp/belay/host/cmd/belay")
		if output, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build belay: %w\n%s", err, output)
		}
	}

	setting := fmt.Sprintf("%s/%s, %d cores, %s; medians of %d rounds",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), b.rounds)
	fmt.Fprintln(out, setting)
	var all, headline []outcome
	for _, name := range b.suites {
		outcomes, err := b.runSuite(ctx, name, out)
		if err != nil {
			return err
		}
		if all = append(all, outcomes...); name == "headline" {
			headline = outcomes
		}
	}
	if len(all) == 0 {
		return fmt.Errorf("no case matches %q", b.filter)
	}
	if len(all) > len(headline) {
		printRanking(out, all)
	}
	if i := slices.IndexFunc(all, outcome.failed); i >= 0 {
		return fmt.Errorf("%q failed: see above", all[i].name)
	}
	if b.svg != "" {
		return os.WriteFile(b.svg, chart(headline, fmt.Sprint(setting, " of ", b.roundLength("headline"))), 0o644)
	}
	return nil
}

// roundLength gives the time to the figures that are quoted, and keeps a run of all suites to minutes.
func (b *bench) roundLength(suite string) time.Duration {
	if suite == "headline" {
		return cmp.Or(b.time, time.Second)
	}
	return cmp.Or(b.time, 150*time.Millisecond)
}

func (b *bench) runSuite(ctx context.Context, name string, out io.Writer) ([]outcome, error) {
	length := b.roundLength(name)
	printHeading(out, name, length)
	var outcomes []outcome
	var previous *outcome
	for _, s := range suites[name] {
		if !b.filter.MatchString(s.name) {
			previous = nil
			continue
		}
		o, err := b.measure(ctx, s, length)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		o.previous, previous = previous, &o
		printOutcome(out, o)
		outcomes = append(outcomes, o)
	}
	printFailures(out, outcomes)
	printGoals(out, outcomes)
	return outcomes, nil
}

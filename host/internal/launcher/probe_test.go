package launcher_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// act makes the test binary play the part that $PROBE names, if any.
func act() {
	switch part := os.Getenv("PROBE"); part {
	case "":
	case "plugin", "one-core":
		sdk.Plugin[probe]{Name: "probe", Version: "1.2.3", Setup: probe.hooks, OneCore: part == "one-core", Commands: []sdk.Command[probe]{
			{Name: "greet", Usage: "NAME", Run: greet},
		}}.Serve()
	case "edition":
		serveEdition()
	case "stopping":
		serveStopping()
	case "fail":
		fmt.Fprintln(os.Stderr, "no licence file")
		os.Exit(3)
	default:
		fmt.Println(part)
		time.Sleep(time.Hour)
	}
}

// probe is a plugin that does what the name of the called tool says.
type probe struct {
	sdk.Env
	Greeting string    `hcl:"greeting,optional"`
	Tenant   sdk.Value `hcl:"tenant,optional,late"`
}

var released atomic.Bool

func (p probe) hooks() (sdk.Hooks, error) {
	return sdk.Hooks{Call: p.call, Result: result, List: p.list, Observe: p.observe}, nil
}

func (p probe) call(ctx context.Context, call *sdk.Call) error {
	answer := func(text string) { call.Answer(rawjson.String(text)) }
	switch call.Tool {
	case "deny":
		return fmt.Errorf("wrapped: %w", sdk.Deny("not %s", "today\xff"))
	case "ask":
		call.SetCarry("1")
		return sdk.Ask("sure?")
	case "fail":
		call.SetArg("1", "half")
		return errors.New("no database")
	case "ask twice":
		return errors.Join(sdk.Ask("sure?"), fmt.Errorf("wrapped: %w", sdk.Ask("really?")))
	case "ask and fail":
		return fmt.Errorf("checks: %w", errors.Join(sdk.Ask("sure?"), errors.New("no database")))
	case "panic":
		call.SetResult("{}")
	case "exit":
		os.Exit(1)
	case "hang":
		_ = p.Report(ctx, sdk.Finding{Key: "hanging"})
		<-ctx.Done()
		_ = p.Report(context.Background(), sdk.Finding{Key: "cancelled"})
	case "compute":
		_ = p.Report(ctx, sdk.Finding{Key: "computing"})
		for !released.Swap(false) { // it must not give way by itself
		}
	case "release":
		released.Store(true)
		answer("released")
	case "echo":
		call.Answer(call.Args())
	case "greeting":
		answer(p.Greeting)
	case "edit":
		call.SetArg(`"acme"`, "filter", "owner")
		call.DeleteArg("drop")
		call.SetLabel("session", "ses_label")
		call.SetCarry(rawjson.Array(call.Args(), rawjson.String(call.Session())))
	case "resolve":
		tenant, err := call.Resolve(p.Tenant)
		call.Answer(tenant)
		return err
	case "surroundings":
		input, err := io.ReadAll(os.Stdin)
		answer(string(input) + strings.Join(os.Environ(), "\n"))
		return err
	case "print":
		fmt.Fprintln(os.Stderr, strings.Repeat("x", 1<<20))
		fmt.Fprintln(os.Stderr, `{"@level": 3, "@message": "odd \u001b[2J"}`)
		fmt.Println("on stdout")
		p.Log.Warn("careful", "count", 2)
	case "nest":
		inner, err := call.CallTool(ctx, "inner", "")
		call.Answer(inner)
		return err
	case "abandon":
		go func() { _, _ = call.CallTool(ctx, "inner", "") }()
		return p.Report(ctx, sdk.Finding{Key: "abandoning"})
	case "list":
		catalog, err := call.ListTools(ctx)
		if err != nil {
			return err
		}
		answer(catalog.Tools[0].Name)
	case "swap":
		old, _ := p.State.Get(ctx, "k")
		swapped, err := p.State.Swap(ctx, "k", old, []byte("v"), time.Microsecond)
		answer(fmt.Sprint(swapped))
		return err
	}
	return nil
}

func result(_ context.Context, call *sdk.Call) error {
	call.SetResult(call.Carry(), "carried")
	return nil
}

func (p probe) list(_ context.Context, listing *sdk.Listing) error {
	tools := listing.Tools
	tools[1].Definition, tools[1].Note = tools[1].Definition.With("title", `"B"`), "7"
	tools[1].Need(p.Tenant)
	tools[2].Withhold("no %s", "tenant")
	tools[3].Hide()
	listing.Add(`{"name":"own"}`)
	return nil
}

// observe reports each exchange as a finding. The host's error makes it crash.
func (p probe) observe(ctx context.Context, exchanges []*sdk.Exchange) error {
	for _, e := range exchanges {
		if p.Report(ctx, sdk.Finding{Key: e.Tool}) != nil {
			os.Exit(1)
		}
		if e.Tool == "poison" {
			return errors.New("cannot store it")
		}
	}
	return nil
}

func greet(ctx context.Context, p probe, run *sdk.Run) error {
	if len(run.Args) != 1 {
		return sdk.Usage("greet takes one name")
	}
	catalog, err := run.ListHere(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(run.Stdout, p.Greeting, run.Args[0], catalog.Version)
	return sdk.Exit(7)
}

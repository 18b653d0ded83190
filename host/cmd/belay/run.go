package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/agent"
	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/host/internal/terminal"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
)

type runFlags struct {
	*flags
	model, resume string
	failOn        []string
	asJSON        bool
}

func runCommand(common *flags) *cobra.Command {
	f := runFlags{flags: common}
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Run the agent once, or chat",
		Long:  "Run the agent once. With no PROMPT, read it from standard input, or chat if that is a terminal.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("resume") && f.resume == "" {
				return usagef("--resume takes the id of a run")
			}
			err := f.run(cmd.Context(), args)
			if _, wrong := errors.AsType[agent.SetupError](err); wrong {
				return usageError{err}
			}
			return err
		},
	}
	set := cmd.Flags()
	set.StringVar(&f.model, "model", "", "use this `PROVIDER/MODEL` in place of the agent's")
	set.StringVar(&f.resume, "resume", "", "go on with the run or session of this `ID`")
	set.StringSliceVar(&f.failOn, "fail-on", nil, "end with status 1 at any in this `LIST`: "+strings.Join(agent.Troubles, ","))
	set.BoolVar(&f.asJSON, "json", false, "print one event a line")
	return cmd
}

func (f *runFlags) run(ctx context.Context, args []string) error {
	screen := terminal.NewScreen(os.Stdout, os.Stderr, colorful(os.Stderr))
	person, printer := terminal.NewPerson(screen, os.Stdin), terminal.NewPrinter(screen)
	printer.Resumable = f.state != state.Temp
	show := printer.Show
	if f.asJSON {
		show = screen.JSON
	}
	monitor, err := agent.NewMonitor(f.failOn, show)
	if err != nil {
		return usagef("--fail-on: %w", err)
	}
	monitor.InOrder = !f.asJSON

	chats, prompt := len(args) == 0 && person.Present, ""
	if !chats {
		if prompt, err = readPrompt(ctx, args); err != nil {
			return err
		} else if prompt == "" && f.resume == "" {
			return usagef("the prompt is empty: give one as an argument or on standard input, or chat in a terminal")
		}
	}
	host, err := f.start(ctx, func(o *boot.Options) { o.OnFinding = monitor.Finding })
	if err != nil {
		return err
	}
	defer host.Close()
	run, err := agent.Start(ctx, host, agent.Options{Model: f.model, Resume: f.resume, Prompt: prompt, Person: person, Monitor: monitor})
	if err != nil {
		return err
	}
	defer run.Close()
	answer := ""
	if chats {
		err = chat(ctx, run, person)
	} else {
		answer, err = run.Say(ctx, "")
	}
	run.End(ctx, answer, err)
	return cmp.Or(err, screen.Err())
}

func readPrompt(ctx context.Context, args []string) (string, error) {
	if len(args) == 1 && args[0] != "-" {
		return strings.TrimSpace(args[0]), nil
	}
	var text string
	done := make(chan error, 1)
	go func() {
		body, err := wire.ReadBody(os.Stdin, -1)
		text = strings.TrimSpace(strings.TrimPrefix(string(body), "\uFEFF"))
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return "", usagef("cannot read the prompt: %w", err)
		}
		return text, nil
	case <-ctx.Done():
		return "", errors.New("interrupted while reading the prompt from standard input")
	}
}

// chat takes prompts until Ctrl-D. Ctrl-C stops an answer, and at the prompt the
// chat. It outlives a model's failure, but not a limit.
func chat(ctx context.Context, run *agent.Run, person *terminal.Person) error {
	// This keeps Ctrl-C from ending Belay between two answers.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	defer signal.Reset(os.Interrupt)
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM)
	defer stop()
	for goOn := run.Unfinished(); ; goOn = false {
		turn, stop := signal.NotifyContext(ctx, os.Interrupt)
		var prompt string
		var err error
		if !goOn {
			if prompt, err = person.Prompt(turn); err != nil {
				defer stop()
				if errors.Is(err, io.EOF) || turn.Err() != nil {
					return nil
				}
				return err
			}
		}
		_, err = run.Say(turn, prompt)
		stop()
		if outcome := agent.Outcome(err); ctx.Err() != nil || (err != nil && outcome != sdk.OutcomeError && outcome != sdk.OutcomeCancelled) {
			return cmp.Or(err, ctx.Err())
		} else if err != nil {
			person.Tell(err)
		}
	}
}

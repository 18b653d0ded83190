package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/agent"
	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/host/internal/wire"
)

// flags are those that every command takes.
type flags struct {
	config, agent, state string
	vars                 []string
	logLevel, logFormat  string
	// flush is set with the start of the host, and sends the last spans.
	flush func()
}

func execute(ctx context.Context, args []string) error {
	var f flags
	began := false // until a command begins, any error is one of the command line
	root := &cobra.Command{
		Use:              "belay",
		Short:            "Run agents and serve their tools, with a chain of checks around every MCP call",
		Version:          wire.Version,
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { began = true },
	}
	set := root.PersistentFlags()
	set.StringVarP(&f.config, "config", "c", ".", "a file, or a folder of *.hcl")
	set.StringVarP(&f.agent, "agent", "a", "", "the agent, if there are several")
	set.StringArrayVar(&f.vars, "var", nil, "set a variable, as `NAME=VALUE`")
	set.StringVar(&f.state, "state", "", "a folder, temp, or postgres://… (default .belay beside the configuration)")
	set.StringVar(&f.logLevel, "log-level", "info", "trace, debug, info, warn, error or off")
	set.StringVar(&f.logFormat, "log-format", "text", "text or json")
	root.AddCommand(
		initCommand(&f), validateCommand(&f), fmtCommand(&f),
		toolsCommand(&f), callCommand(&f), runCommand(&f), serveCommand(&f), pluginCommand(&f),
		loginCommand(&f), logoutCommand(&f),
	)
	completeFlags(root, &f)
	addPluginCommands(root, &f, args)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if f.flush != nil {
		f.flush()
	}
	if err != nil && !began {
		return usageError{err}
	}
	return err
}

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// options returns what the flags say about starting the host.
func (f *flags) options() (boot.Options, error) {
	o := boot.Options{Config: config.Options{Path: f.config, Vars: map[string]string{}, Bundled: bundled}, Agent: f.agent, State: f.state}
	o.SubAgent = agent.Tool
	for _, setting := range f.vars {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return o, usagef("--var takes NAME=VALUE")
		}
		o.Config.Vars[name] = value
	}
	level := hclog.LevelFromString(f.logLevel)
	if level == hclog.NoLevel {
		return o, usagef("--log-level takes trace, debug, info, warn, error or off")
	}
	if f.logFormat != "text" && f.logFormat != "json" {
		return o, usagef("--log-format takes text or json")
	}
	o.Log = hclog.New(&hclog.LoggerOptions{Name: "belay", Level: level, JSONFormat: f.logFormat == "json"})
	self, err := os.Executable()
	o.Bundled = func(name string) []string { return []string{self, servePlugin, name} }
	return o, err
}

// start starts the host, with the options as change leaves them.
func (f *flags) start(ctx context.Context, change func(*boot.Options)) (*boot.Host, error) {
	o, err := f.options()
	if err != nil {
		return nil, err
	}
	if change != nil {
		change(&o)
	}
	f.flush = telemetry.Export(ctx, o.Log)
	return boot.Start(ctx, o)
}

func colorful(out *os.File) bool {
	return isatty.IsTerminal(out.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

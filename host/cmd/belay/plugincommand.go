package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// addPluginCommands adds `belay PLUGIN COMMAND` for the bundled plugins that have
// commands, and for the plugin of the configuration that args name.
func addPluginCommands(root *cobra.Command, f *flags, args []string) {
	add := func(plugin, short string) {
		root.AddCommand(&cobra.Command{
			Use: plugin + " COMMAND", Short: short, DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, args []string) error {
				own, rest := splitFlags(root.PersistentFlags(), args)
				if err := root.PersistentFlags().Parse(own); err != nil {
					return usageError{err}
				}
				return runPluginCommand(cmd, f, plugin, rest)
			},
		})
	}
	add("session", "List sessions, or show one as a tree of calls")
	add("drift", "Lock what servers may offer, and see or accept what has changed")

	own, rest := splitFlags(root.PersistentFlags(), args)
	if _, _, unknown := root.Find(args); unknown == nil || len(rest) == 0 || root.PersistentFlags().Parse(own) != nil {
		return
	}
	c, _ := config.Load(config.Options{Path: f.config, Validate: true, Bundled: bundled})
	if slices.ContainsFunc(c.Agents, func(a *config.Agent) bool {
		return slices.ContainsFunc(a.Chain, func(p *config.Plugin) bool { return p.Name == rest[0] })
	}) {
		add(rest[0], "")
	}
}

// splitFlags separates Belay's own flags, which all take a value, from the rest.
func splitFlags(set *pflag.FlagSet, args []string) (own, rest []string) {
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		long, isLong := strings.CutPrefix(name, "--")
		switch {
		case args[i] == "--":
			return own, append(rest, args[i:]...)
		case (isLong && set.Lookup(long) != nil) || (len(name) == 2 && name[0] == '-' && set.ShorthandLookup(name[1:]) != nil):
			if own = append(own, args[i]); !hasValue && i+1 < len(args) {
				i++
				own = append(own, args[i])
			}
		default:
			rest = append(rest, args[i])
		}
	}
	return own, rest
}

func runPluginCommand(cmd *cobra.Command, f *flags, plugin string, args []string) error {
	help := len(args) == 0 || slices.Contains(args, "--help") || slices.Contains(args, "-h")
	host, err := f.start(cmd.Context(), func(o *boot.Options) { o.AllowUnset, o.Config.Validate = true, help })
	if err != nil {
		return err
	}
	defer host.Close()
	agent := host.Agent("")
	stage := agent.Gateway.Setup().Chain.Stage(plugin)
	if stage == nil {
		return usagef("plugin %q is not in the chain of agent %q", plugin, agent.Name)
	}
	commands := stage.Plugin.Description().Commands
	switch {
	case len(commands) == 0:
		return usagef("plugin %q has no commands", plugin)
	case help:
		w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		for _, c := range commands {
			fmt.Fprintf(w, "%s\t%s\n", sdk.Printable("belay "+plugin+" "+c.Name+" "+c.Usage), sdk.Printable(c.Summary))
		}
		return w.Flush()
	case !slices.ContainsFunc(commands, func(c *protocol.Command) bool { return c.Name == args[0] }):
		return usagef("plugin %q has no command %q; `belay %s --help` lists those that it has", plugin, args[0], plugin)
	}
	run := &protocol.Run{Command: args[0], Args: args[1:], Color: colorful(os.Stdout)}
	status, err := agent.Command(cmd.Context(), stage, run, os.Stdout, os.Stderr)
	if err != nil || status == 0 {
		return err
	}
	return exit(status)
}

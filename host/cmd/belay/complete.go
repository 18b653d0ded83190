package main

import (
	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/config"
)

// completeFlags tells the shell's completion which values Belay's flags take.
func completeFlags(root *cobra.Command, f *flags) {
	const only = cobra.ShellCompDirectiveNoFileComp
	for name, complete := range map[string]cobra.CompletionFunc{
		"log-level":  cobra.FixedCompletions([]string{"trace", "debug", "info", "warn", "error", "off"}, only),
		"log-format": cobra.FixedCompletions([]string{"text", "json"}, only),
		"var":        cobra.NoFileCompletions,
		"agent": func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			c, _ := config.Load(config.Options{Path: f.config, Validate: true, Bundled: bundled})
			for _, a := range c.Agents {
				names = append(names, a.Name)
			}
			return names, only
		},
	} {
		_ = root.RegisterFlagCompletionFunc(name, complete) // it fails only for a flag that does not exist
	}
}

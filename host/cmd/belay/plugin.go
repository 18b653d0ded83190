package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/starter"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

func pluginCommand(f *flags) *cobra.Command {
	list := &cobra.Command{
		Use:   "list",
		Short: "Show the agent's chain, in the order in which a request meets it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := f.start(cmd.Context(), func(o *boot.Options) { o.AllowUnset, o.State = true, state.Temp })
			if err != nil {
				return err
			}
			defer host.Close()
			for i, s := range host.Agent("").Gateway.Setup().Chain.Stages() {
				printStage(os.Stdout, i+1, s)
			}
			return nil
		},
	}
	var clone string
	create := &cobra.Command{
		Use:   "new NAME",
		Short: "Write a Go module with a working check, its test and the HCL that uses it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return tell(starter.NewPlugin(cmd.Context(), ".", args[0], clone))
		},
	}
	create.Flags().StringVar(&clone, "sdk", "", "build against the clone of Belay at this `PATH`")
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "Show the chain, or start a plugin of your own",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(list, create)
	return cmd
}

var roles = map[protocol.Subscription_Role]string{
	protocol.Subscription_ROLE_REQUEST_HOOK:  "checks requests of",
	protocol.Subscription_ROLE_RESPONSE_HOOK: "checks responses to",
	protocol.Subscription_ROLE_OBSERVER:      "observes",
}

func printStage(out io.Writer, place int, s *chain.Stage) {
	line := func(format string, args ...any) { fmt.Fprintln(out, sdk.Printable(fmt.Sprintf(format, args...))) }
	origin, version := "bundled", wire.Version
	if len(s.Block.Command) > 0 {
		origin, version = s.Block.Command[0], cmp.Or(s.Plugin.Description().Version, "no version") // an argument may be a secret
	}
	line("%d. %s  %s  %s", place, s.Name, version, origin)
	if s.Block.Audit {
		line(`   mode = "audit"`)
	}
	if s.Block.AllowOnFailure {
		line(`   on_failure = "allow"`)
	}
	for _, sub := range s.Subscriptions {
		only := ""
		if sub.NotedOnly {
			only = ", for the tools that it has noted"
		}
		line("   %s %s%s", roles[sub.Role], strings.Join(sub.Methods, ", "), only)
	}
	for _, setting := range s.Binding.Settings() {
		line("   %s = %s", setting.Name, setting.Text)
	}
}

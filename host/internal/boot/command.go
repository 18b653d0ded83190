package boot

import (
	"context"
	"io"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// Command runs a command of one of the agent's plugins, and returns its exit
// status. Servers start only if it lists or calls.
func (a *Agent) Command(ctx context.Context, s *chain.Stage, run *protocol.Run, stdout, stderr io.Writer) (int, error) {
	client, err := a.Gateway.Connect(gateway.ClientOptions{Caller: gateway.Local, Patient: true})
	if err != nil {
		return 0, err
	}
	defer client.Close()
	unset := &Mistakes{a.config, a.Unset()}
	if s.Binding.Configuration.Validate {
		return 0, unset // the plugin's own settings lack a value
	}
	return s.Plugin.Run(ctx, run, stdout, stderr, func(ctx context.Context, request *protocol.Request) *protocol.Reply {
		if unset.HasErrors() {
			return &protocol.Reply{Error: unset.Error()}
		}
		return client.ServeCommand(ctx, s.Name, request)
	})
}

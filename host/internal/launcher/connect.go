package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	pluginrunner "github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc/status"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// startTimeout leaves time for a command such as `go run` to compile.
const startTimeout = time.Minute

var errSlowStart = errors.New("a minute has passed")

// connect starts a process, opens the stream and calls Describe.
func connect(ctx context.Context, spec Spec, log hclog.Logger) (*conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errSlowStart)
	defer cancel()

	c := newConn()
	// Nothing connects a second time, and a host that is killed later then has
	// nothing to leave behind.
	var socketDir string
	defer func() { _ = os.RemoveAll(socketDir) }()

	c.plugin = plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig:  protocol.Handshake,
		Plugins:          protocol.Plugins(nil),
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		GRPCDialOptions:  protocol.DialOptions(),
		SkipHostEnv:      true,
		Logger:           hclog.NewNullLogger(),
		RunnerFunc: func(_ hclog.Logger, cmd *exec.Cmd, dir string) (_ pluginrunner.Runner, err error) {
			socketDir = dir
			c.process, err = start(ctx, spec, cmd.Env, log)
			return runner{c.process, c.ctx.Done()}, err
		},
	})
	_, err := c.plugin.Start()
	if c.process == nil {
		c.cancel()
		return nil, err
	}
	if err == nil {
		err = c.open(ctx)
	}
	if err != nil {
		err = c.failed(ctx, "could not describe itself", err)
		c.close(0)
		return nil, err
	}
	return c, nil
}

func (c *conn) open(ctx context.Context) error {
	// go-plugin dials without a context.
	defer context.AfterFunc(ctx, c.process.Kill)()
	client, err := c.plugin.Client()
	if err != nil {
		return err
	}
	c.grpc = client.(*plugin.GRPCClient).Conn
	c.client = protocol.NewPluginClient(c.grpc)
	stream, err := c.client.Stream(c.ctx)
	if err != nil {
		return err
	}
	go c.sender.Run(stream)
	go c.read(stream)
	c.description, err = c.client.Describe(ctx, &protocol.DescribeRequest{})
	return err
}

func (c *conn) configure(ctx context.Context, configuration *protocol.Configuration, host Host) (*protocol.Configured, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, errSlowStart)
	defer cancel()
	c.host.Store(&host)
	configured, err := c.client.Configure(ctx, configuration)
	if err != nil {
		return nil, c.failed(ctx, "could not be configured", err)
	}
	return configured, nil
}

// failed returns the deepest cause of an error in a step of the start.
func (c *conn) failed(ctx context.Context, step string, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", step, context.Cause(ctx))
	}
	return c.process.explain(fmt.Errorf("%s: %s", step, sdk.Printable(status.Convert(err).Message())))
}

// close ends the stream, at which a plugin exits, and then makes sure of it.
func (c *conn) close(grace time.Duration) {
	c.cancel()
	if c.grpc != nil {
		_ = c.grpc.Close()
	}
	c.process.stop(grace)
	c.plugin.Kill() // only frees go-plugin's goroutines by now
}

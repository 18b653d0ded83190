// Package sdk is all that a Belay plugin imports. A plugin is a program that
// calls [Serve] with a function from its settings to its [Hooks].
//
// # Settings
//
// One struct is both the schema of the plugin's block and its decoded value.
// Its fields are tagged:
//
//	Max   float64       `hcl:"max"`                // required
//	Tools []string      `hcl:"tools,optional"`     // a pointer is optional too
//	Keep  time.Duration `hcl:"keep" default:"1h"`  // optional, with a default
//	When  sdk.Value     `hcl:"when,late"`          // may use caller and args
//	Rules []rule        `hcl:"rule,block"`         // or a struct, or a pointer to one
//	Name  string        `hcl:"name,label"`         // in the struct of a block
//	All   []server      `hcl:",servers"`           // see Server
//
// An attribute is a string, a bool, a number, a [time.Duration], a
// [rawjson.Value], a [Value], or a slice, map or pointer of those. The struct
// may embed [Env].
package sdk

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/belay-mcp/belay/sdk/cores"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// Serve runs a plugin that has no commands, and does not return.
func Serve[C any](name string, setup func(C) (Hooks, error)) {
	Plugin[C]{Name: name, Setup: setup}.Serve()
}

// Plugin is a plugin whose settings are a C.
type Plugin[C any] struct {
	Name, Version string
	// Setup is called once in each process, also under `belay validate` and
	// before a command. Its error is shown as a mistake in the configuration:
	// see [At], and join several with [errors.Join].
	Setup    func(C) (Hooks, error)
	Commands []Command[C]
	// OneCore keeps the plugin on one core, where others use them all whenever two
	// exchanges overlap. It costs less if its hooks compute little.
	OneCore bool
}

// Serve speaks to the host that started this process, and exits when the host
// stops the plugin or is gone.
func (p Plugin[C]) Serve() {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != protocol.Handshake.MagicCookieValue {
		fmt.Fprintf(os.Stderr, "This is a Belay plugin, which Belay starts. Add it to an agent:\n\n"+
			"  plugin %q {\n    command = [%q]\n  }\n", p.Name, os.Args[0])
		os.Exit(2)
	}
	defer cores.HeapFloor(4 << 20)()
	if p.OneCore {
		runtime.GOMAXPROCS(1)
	} else {
		go cores.Govern(context.Background(), 0)
	}
	log := hclog.New(&hclog.LoggerOptions{
		JSONFormat: true, DisableTime: true, Output: os.Stderr,
		Level: hclog.LevelFromString(os.Getenv(protocol.LogLevelVariable)),
	})
	s := &service[C]{plugin: p, conn: newConn(log), opened: make(chan struct{}), stdout: os.Stdout, stderr: os.Stderr}
	s.orphaned = time.AfterFunc(time.Minute, func() { os.Exit(1) })
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: protocol.Handshake,
		Plugins:         protocol.Plugins(s),
		GRPCServer:      protocol.NewServer,
		Logger:          hclog.New(&hclog.LoggerOptions{JSONFormat: true, Level: hclog.Error, Output: os.Stderr}),
	})
	os.Exit(1)
}

// stopLimit is when a host would have killed a plugin whose Stop hangs. One that
// was itself killed cannot.
const stopLimit = 2 * time.Second

// service is the gRPC service of a plugin.
type service[C any] struct {
	protocol.UnimplementedPluginServer
	plugin Plugin[C]
	conn   *conn
	// orphaned ends a plugin whose host went away before it opened the stream.
	orphaned       *time.Timer
	opened         chan struct{}
	stdout, stderr *os.File
}

func (s *service[C]) Describe(context.Context, *protocol.DescribeRequest) (*protocol.Description, error) {
	description, err := describe(reflect.TypeFor[C]())
	if err != nil {
		return nil, err
	}
	description.Name, description.Version = s.plugin.Name, s.plugin.Version
	for _, c := range s.plugin.Commands {
		description.Commands = append(description.Commands, &protocol.Command{Name: c.Name, Usage: c.Usage, Summary: c.Summary})
	}
	return description, nil
}

func (s *service[C]) Configure(_ context.Context, configuration *protocol.Configuration) (*protocol.Configured, error) {
	<-s.opened
	var config C
	d := decoder{configuration: configuration, env: newEnv(configuration, s.conn)}
	err := d.config(reflect.ValueOf(&config).Elem())

	var hooks Hooks
	if err == nil && s.plugin.Setup != nil {
		err = s.conn.guard(func() (err error) {
			hooks, err = s.plugin.Setup(config)
			return err
		})
	}
	s.conn.handlers.Store(&handlers{Hooks: hooks, allowOnFailure: configuration.AllowOnFailure, command: func(ctx context.Context, name string, run *Run) error {
		for _, c := range s.plugin.Commands {
			if c.Name == name {
				return c.Run(ctx, config, run)
			}
		}
		return Usage("%s has no command %q", s.plugin.Name, name)
	}})
	return &protocol.Configured{
		Diagnostics:   diagnostics(err, d.unknown),
		Subscriptions: hooks.subscriptions(),
		TimeoutMs:     hooks.Timeout.Milliseconds(),
		Watch:         hooks.Watch,
	}, nil
}

func (s *service[C]) Stream(stream protocol.Plugin_StreamServer) error {
	if !s.orphaned.Stop() {
		return fmt.Errorf("%s already has a host", s.plugin.Name)
	}
	// go-plugin has swapped these for pipes, whose last words a crash would lose.
	os.Stdout, os.Stderr = s.stdout, s.stderr
	close(s.opened)
	s.conn.serve(stream)
	if h := s.conn.handlers.Load(); h != nil && h.Stop != nil {
		time.AfterFunc(stopLimit, func() { os.Exit(1) })
		h.Stop()
	}
	os.Exit(0)
	return nil
}

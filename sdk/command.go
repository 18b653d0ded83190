package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Command is run as `belay PLUGIN NAME ARG…`.
type Command[C any] struct {
	Name string
	// Usage shows its arguments, as in "ID [--json]".
	Usage   string
	Summary string
	// Run is called after Setup. Its error is printed and gives the exit status 1,
	// unless it is from [Usage] or [Exit].
	Run func(ctx context.Context, config C, run *Run) error
}

// Run is one run of a command. Servers start only if it lists or calls tools.
type Run struct {
	// Args are the arguments after the command's name.
	Args           []string
	Stdout, Stderr io.Writer
	// Color says that Stdout is a terminal that takes colour.
	Color bool

	nested
}

// ListHere returns the catalog as it reaches this plugin's place in the chain,
// listed with every client capability declared.
func (r *Run) ListHere(ctx context.Context) (*Catalog, error) {
	return r.list(ctx, &protocol.Request_List{Here: true})
}

// ListHereBasic is [Run.ListHere] with no client capability declared. A server may
// show such a client other tools, or define them differently.
func (r *Run) ListHereBasic(ctx context.Context) (*Catalog, error) {
	return r.list(ctx, &protocol.Request_List{Here: true, Basic: true})
}

// Exit returns the error that ends a command with a status, and prints nothing.
func Exit(status uint8) error { return exit{status: status} }

// Usage returns the error for a wrong command line, which has the exit status 2.
func Usage(format string, args ...any) error {
	return exit{status: 2, message: fmt.Sprintf(format, args...)}
}

type exit struct {
	status  uint8
	message string
}

func (e exit) Error() string { return e.message }

func (c *conn) runCommand(ctx context.Context, id uint64, wire *protocol.Run) *protocol.Done {
	run := &Run{Args: wire.Args, Color: wire.Color, nested: nested{c, id}}
	run.Stdout, run.Stderr = output{run.nested, false}, output{run.nested, true}
	err := c.guard(func() error { return c.handlers.Load().command(ctx, wire.Command, run) })
	if err == nil {
		return &protocol.Done{}
	}
	if message := err.Error(); message != "" {
		_, _ = fmt.Fprintln(run.Stderr, "Error:", PrintableLines(message))
	}
	if e, ok := errors.AsType[exit](err); ok {
		return &protocol.Done{Status: int32(e.status)}
	}
	return &protocol.Done{Status: 1}
}

// output is the stdout or stderr of a command or a batch.
type output struct {
	run    nested
	stderr bool
}

func (o output) Write(text []byte) (int, error) {
	out := &protocol.Output{Stdout: text}
	if o.stderr {
		out = &protocol.Output{Stderr: text}
	}
	o.run.conn.sender.Send(&protocol.PluginMessage{Id: o.run.within, Body: &protocol.PluginMessage_Output{Output: out}})
	return len(text), nil
}

// Belay runs agents and serves their tools, with a chain of checks around every
// MCP message.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/plugins/codemode"
	"github.com/belay-mcp/belay/plugins/drift"
	"github.com/belay-mcp/belay/plugins/pin"
	"github.com/belay-mcp/belay/plugins/policy"
	"github.com/belay-mcp/belay/plugins/redact"
	"github.com/belay-mcp/belay/plugins/session"
	"github.com/belay-mcp/belay/sdk"
)

// The bundled plugins. Belay starts one by running itself as
// `belay serve-plugin NAME`, so each is a process like any other plugin.
var (
	plugins = map[string]func(){
		"session":  session.Serve,
		"pin":      pin.Serve,
		"drift":    drift.Serve,
		"codemode": codemode.Serve,
		"policy":   policy.Serve,
		"redact":   redact.Serve,
	}
	bundled = config.Bundled{First: []string{"session"}, Last: []string{"pin", "drift"}, Optional: []string{"codemode", "policy", "redact"}}
)

const servePlugin = "serve-plugin"

func main() {
	if len(os.Args) == 3 && os.Args[1] == servePlugin && plugins[os.Args[2]] != nil {
		plugins[os.Args[2]]()
		return
	}
	// The first signal asks Belay to stop, and a second ends it at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	// A reader that goes away must not kill Belay before its events are written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	os.Exit(report(execute(ctx, os.Args[1:])))
}

// An exit is a status for which all has been said.
type exit int

func (e exit) Error() string { return fmt.Sprint("exit status ", int(e)) }

// A usageError is a wrong command line.
type usageError struct{ error }

// report prints an error, and returns the exit status.
func report(err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exit](err); ok {
		return int(status)
	}
	if mistakes, ok := errors.AsType[*boot.Mistakes](err); ok {
		mistakes.Config.Print(os.Stderr, mistakes.Diagnostics, colorful(os.Stderr))
		return 2
	}
	fmt.Fprintln(os.Stderr, "belay:", sdk.PrintableLines(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		return 2
	}
	return 1
}

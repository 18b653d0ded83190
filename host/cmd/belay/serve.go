package main

import (
	"context"
	"errors"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/front"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func serveCommand(f *flags) *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Be an MCP server, on stdio or HTTP",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			hangup := make(chan os.Signal, 1)
			signal.Notify(hangup, syscall.SIGHUP)
			var listener net.Listener
			if address != "" {
				if listener, err = front.Listen(address); errors.Is(err, front.ErrNotLoopback) {
					return usageError{err}
				} else if err != nil {
					return err
				}
			}
			host, err := f.start(cmd.Context(), func(o *boot.Options) { o.All = listener != nil })
			if err != nil {
				return err
			}
			defer host.Close()

			var watching sync.WaitGroup
			defer watching.Wait()
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			watching.Go(func() {
				host.Watch(ctx, hangup, func(err error) {
					if err != nil {
						host.Log.Error("the configuration was not reloaded, and nothing has changed", "error", err)
					} else {
						host.Log.Info("reloaded")
					}
				})
			})
			if listener == nil {
				return front.Stdio(ctx, host.Agent("").Gateway, os.Stdin, os.Stdout)
			}
			return serveHTTP(ctx, host, listener)
		},
	}
	cmd.Flags().StringVar(&address, "http", "", "serve HTTP on this `ADDRESS`, at /mcp/AGENT")
	return cmd
}

func serveHTTP(ctx context.Context, host *boot.Host, listener net.Listener) error {
	for _, a := range host.Agents() {
		// Most clients share the connections of one that declares nothing.
		if client, err := a.Gateway.Stateless(gateway.ClientOptions{Caller: gateway.Local, Capabilities: rawjson.EmptyObject}); err == nil {
			client.Warm()
		}
		host.Log.Info("serving", "url", "http://"+listener.Addr().String()+"/mcp/"+a.Name)
	}
	handler := front.NewHandler(ctx, func(name string) *gateway.Gateway {
		if a := host.Agent(name); a != nil {
			return a.Gateway
		}
		return nil
	})
	return front.Serve(ctx, listener, front.Guard(handler), host.Log)
}

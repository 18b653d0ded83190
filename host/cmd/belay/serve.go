package main

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/front"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/sdk/cores"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func serveCommand(f *flags) *cobra.Command {
	var address, publicURL, certFile, keyFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Be an MCP server, on stdio or HTTP",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			defer cores.HeapFloor(16 << 20)()
			hangup := make(chan os.Signal, 1)
			signal.Notify(hangup, syscall.SIGHUP)
			var site *front.Site
			if address != "" {
				s, err := front.NewSite(address, publicURL, certFile, keyFile)
				if site = &s; err != nil {
					return usageError{err}
				}
			} else if publicURL+certFile+keyFile != "" {
				return usagef("--public-url, --tls-cert and --tls-key need --http")
			}
			host, err := f.start(cmd.Context(), func(o *boot.Options) { o.All, o.Site = site != nil, site })
			if err != nil {
				return err
			}
			defer host.Close()

			var watching sync.WaitGroup
			defer watching.Wait()
			ctx, cancel := context.WithCancel(cmd.Context())
			defer cancel()
			watching.Go(func() { cores.Govern(ctx, 1) })
			watching.Go(func() {
				host.Watch(ctx, hangup, func(err error) {
					if err != nil {
						host.Log.Error("the configuration was not reloaded, and nothing has changed", "error", err)
					} else {
						host.Log.Info("reloaded")
					}
				})
			})
			if site == nil {
				in, restore := pollableStdin()
				defer restore()
				return front.Stdio(ctx, host.Agent("").Gateway, in, os.Stdout)
			}
			return serveHTTP(ctx, host, *site)
		},
	}
	cmd.Flags().StringVar(&address, "http", "", "serve HTTP on this `ADDRESS`, at /mcp/AGENT")
	cmd.Flags().StringVar(&publicURL, "public-url", "", "the `URL` that clients use, without /mcp, if a proxy stands in front")
	cmd.Flags().StringVar(&certFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	cmd.Flags().StringVar(&keyFile, "tls-key", "", "the PEM `FILE` with that certificate's key")
	return cmd
}

func serveHTTP(ctx context.Context, host *boot.Host, site front.Site) error {
	handler, err := front.NewHandler(ctx, site, host.Served, host.Store, host.Log)
	if err != nil {
		return err
	}
	listener, url, err := site.Listen()
	if err != nil {
		return err
	}
	tokens := func() bool { return host.Served().Auth.Required() }
	if site.Exposed && !tokens() {
		host.Log.Warn("auth has none = true, so anyone who can reach Belay can use its agents")
	} else if site.Cleartext() {
		host.Log.Warn("tokens cross the network unencrypted; set --tls-cert and --tls-key, or an https --public-url behind a proxy")
	}
	for _, a := range host.Agents() {
		// Without tokens, most clients share the connections of one that declares nothing.
		if client, err := a.Gateway.Stateless(gateway.ClientOptions{Caller: gateway.Local, Capabilities: rawjson.EmptyObject}); err == nil && !tokens() {
			client.Warm()
		}
		host.Log.Info("serving", "url", url+"/mcp/"+a.Name)
	}
	return front.Serve(ctx, listener, handler.Health(site.Guard(handler, tokens)), host.Log)
}

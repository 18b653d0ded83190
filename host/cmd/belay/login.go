package main

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"

	"github.com/cli/browser"
	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/oauth"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/sdk"
)

func loginCommand(f *flags) *cobra.Command {
	var scopes []string
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login SERVER",
		Short: "Log in to a server in the browser",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, scope := range scopes {
				if !config.IsScope(scope) {
					return usagef("--scope takes one scope, with no space, quote or backslash")
				}
			}
			show := func(url string) {
				fmt.Fprintf(os.Stderr, "Log in to %s at:\n\n%s\n\n", args[0], sdk.Printable(url))
				if !noBrowser {
					go openBrowser(url) // a browser that was not running returns only when it is closed
				}
			}
			return f.withLogin(cmd, args[0], func(client *oauth.Client) error {
				if err := client.Login(cmd.Context(), scopes, show); err != nil {
					return fmt.Errorf("cannot log in to %q: %w", args[0], err)
				}
				fmt.Printf("Logged in to %s.\n", args[0])
				return nil
			})
		},
	}
	cmd.Flags().StringArrayVar(&scopes, "scope", nil, "ask for this `SCOPE` too")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the URL")
	return cmd
}

func logoutCommand(f *flags) *cobra.Command {
	return &cobra.Command{
		Use:   "logout SERVER",
		Short: "Forget the login to a server",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.withLogin(cmd, args[0], func(client *oauth.Client) error { return client.Logout(cmd.Context()) })
		},
	}
}

func openBrowser(url string) {
	open := browser.OpenURL
	browser.Stdout, browser.Stderr = nil, nil
	if program := os.Getenv("BROWSER"); program != "" {
		open = func(url string) error { return exec.Command(program, url).Run() }
	}
	if err := open(url); err != nil {
		fmt.Fprintf(os.Stderr, "Open that URL yourself, since no browser started: %v\n", err)
	}
}

// withLogin calls use with the client of a server that takes a login. Only that
// server's block must have all its values.
func (f *flags) withLogin(cmd *cobra.Command, name string, use func(*oauth.Client) error) error {
	if f.state == state.Temp {
		return usagef("a login would be lost with --state temp")
	}
	host, err := f.start(cmd.Context(), func(o *boot.Options) { o.All, o.AllowUnset = true, true })
	if err != nil {
		return err
	}
	defer host.Close()
	var found *config.Server
	for _, a := range host.Agents() {
		for _, s := range a.Servers {
			switch {
			case s.Name != name:
			case found != nil && (found.URL != s.URL || !reflect.DeepEqual(found.OAuth, s.OAuth)):
				return usagef("several agents have a server %q: choose one with -a", name)
			default:
				found = s
			}
		}
	}
	switch {
	case found == nil:
		return usagef("there is no server %q", name)
	case found.OAuth == nil:
		return usagef("server %q takes no login: add oauth {} to an mcp block with a url", name)
	case found.Unset().HasErrors():
		return &boot.Mistakes{Config: host.Config(), Diagnostics: found.Unset()}
	case found.OAuth.Grant != config.GrantLogin:
		return usagef("server %q takes no login: its grant is %q", name, found.OAuth.Grant)
	}
	client := host.OAuth(found)
	defer client.Close()
	return use(client)
}

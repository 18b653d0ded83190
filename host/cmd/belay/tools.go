package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func toolsCommand(f *flags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "Show the catalog as the model sees it, and what is withheld and why",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := f.start(cmd.Context(), nil)
			if err != nil {
				return err
			}
			defer host.Close()
			client, err := host.Agent("").Gateway.Connect(gateway.ClientOptions{Caller: gateway.Local, Patient: true})
			if err != nil {
				return err
			}
			catalog, err := client.Catalog(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				fmt.Println(catalog.Result().Indent())
			} else {
				printCatalog(os.Stdout, catalog)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result of tools/list")
	return cmd
}

func printCatalog(out io.Writer, catalog *gateway.Catalog) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer func() { _ = w.Flush() }() // like the writes, it fails only when the reader has gone
	if len(catalog.Tools) == 0 {
		fmt.Fprintln(w, "No tools.")
	}
	for _, tool := range catalog.Tools {
		name := tool.Get("name").Text()
		fmt.Fprintf(w, "%s(%s)  from %s\n", sdk.Printable(name), sdk.Printable(arguments(tool.Get("inputSchema"))), cmp.Or(catalog.Server(name), "a plugin"))
		for line := range strings.Lines(tool.Get("description").Text()) {
			if line = strings.TrimSpace(line); line != "" {
				fmt.Fprintf(w, "    %s\n", sdk.Printable(line))
			}
		}
	}
	if len(catalog.Withheld) > 0 {
		fmt.Fprintln(w, "\nWithheld:")
	}
	for _, tool := range catalog.Withheld {
		fmt.Fprintf(w, "  %s\t%s\t%s\n", sdk.Printable(tool.Name), tool.Server, sdk.Printable(tool.Withheld))
	}
	if len(catalog.Unavailable) > 0 {
		fmt.Fprintln(w, "\nUnavailable:")
	}
	for _, server := range slices.Sorted(maps.Keys(catalog.Unavailable)) {
		fmt.Fprintf(w, "  %s\n", sdk.Printable(catalog.Unavailable[server]))
	}
}

// arguments lists a schema's properties, with a question mark on optional ones.
func arguments(schema rawjson.Value) string {
	required := map[string]bool{}
	for name := range schema.Get("required").Elements() {
		required[name.Text()] = true
	}
	var names []string
	for name := range schema.Get("properties").Members() {
		if !required[name] {
			name += "?"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/terminal"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func callCommand(f *flags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON]",
		Short: "Make one call through the chain",
		Long:  "Make one call through the chain. JSON is the arguments; - reads them from standard input.",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			arguments, err := readArguments(args[1:])
			if err != nil {
				return err
			}
			host, err := f.start(cmd.Context(), nil)
			if err != nil {
				return err
			}
			defer host.Close()
			person := terminal.NewPerson(terminal.NewScreen(os.Stdout, os.Stderr, colorful(os.Stderr)), os.Stdin)
			client, err := host.Agent("").Gateway.Connect(gateway.ClientOptions{Caller: gateway.Local, Capabilities: person.Capabilities(), Ask: person.Ask})
			if err != nil {
				return err
			}
			params := `{"name":` + rawjson.String(args[0]) + `,"arguments":` + arguments + `}`
			result, err := client.Do(cmd.Context(), &gateway.Request{Method: wire.CallTool, Params: params, Peer: person})
			if err != nil {
				return err
			}
			if asJSON {
				fmt.Println(result.Indent())
			} else {
				printResult(os.Stdout, result)
			}
			if result.Get("isError").Bool() {
				return exit(1)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result of tools/call")
	return cmd
}

func readArguments(args []string) (arguments rawjson.Value, err error) {
	if len(args) == 0 {
		return rawjson.EmptyObject, nil
	}
	if arguments = rawjson.Own([]byte(args[0])); args[0] == "-" {
		if arguments, err = wire.ReadBody(os.Stdin, -1); err != nil {
			return "", err
		}
	}
	arguments = rawjson.Own(bytes.TrimPrefix(arguments.Bytes(), []byte("\uFEFF")))
	if err = rawjson.Check(arguments); err != nil {
		return "", usagef("the arguments are refused: %w", err)
	}
	if !arguments.IsObject() || !utf8.ValidString(string(arguments)) {
		return "", usagef(`the arguments must be a JSON object in UTF-8, as in '{"query": "invoices"}'`)
	}
	return arguments, nil
}

// printResult prints a result's text, and a line for each other block.
func printResult(out io.Writer, result rawjson.Value) {
	printed := false
	for block := range result.Get("content").Elements() {
		printed = true
		kind, resource := block.Get("type").Text(), block.Get("resource")
		text := cmp.Or(block.Get("text"), resource.Get("text"))
		if kind != "text" {
			fmt.Fprintf(out, "[%s]\n", sdk.Printable(strings.TrimSpace(kind+" "+cmp.Or(block.Get("uri"), resource.Get("uri"), block.Get("mimeType")).Text())))
		}
		if text.Exists() {
			fmt.Fprintln(out, strings.TrimSuffix(sdk.PrintableLines(strings.ReplaceAll(text.Text(), "\r\n", "\n")), "\n"))
		}
	}
	if structured := result.Get("structuredContent"); !printed && structured.Exists() {
		fmt.Fprintln(out, sdk.PrintableLines(string(structured.Indent())))
	}
}

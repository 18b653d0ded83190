package main

import (
	"context"
	"errors"
	"flag"
	"net/http"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serveBaseline is the proxy that anyone would write on go-sdk: typed calls in,
// typed calls out, and no checks. Its arguments are the server's URL or command.
func serveBaseline(args []string) error {
	flags := flag.NewFlagSet("baseline", flag.ExitOnError)
	address := flags.String("http", "", "serve HTTP on this `address` in place of stdio")
	stateless := flags.Bool("stateless", false, "serve "+modernVersion+" over HTTP, which go-sdk does only without sessions")
	_ = flags.Parse(args) // exits on an error
	if flags.NArg() == 0 {
		return errors.New("give the server's URL or command")
	}

	var transport mcp.Transport = &mcp.StreamableClientTransport{
		Endpoint:             flags.Arg(0),
		HTTPClient:           &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}},
		DisableStandaloneSSE: true,
	}
	if !strings.HasPrefix(flags.Arg(0), "http://") {
		transport = &mcp.CommandTransport{Command: exec.Command(flags.Arg(0), flags.Args()[1:]...)}
	}
	ctx := context.Background()
	self := &mcp.Implementation{Name: "baseline", Version: "1"}
	behind, err := mcp.NewClient(self, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer behind.Close()
	front := mcp.NewServer(self, &mcp.ServerOptions{PageSize: 1 << 20})
	for tool, err := range behind.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		front.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return behind.CallTool(ctx, &mcp.CallToolParams{Name: req.Params.Name, Arguments: req.Params.Arguments})
		})
	}
	if *address == "" {
		return front.Run(ctx, &mcp.StdioTransport{})
	}
	return http.ListenAndServe(*address, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return front },
		&mcp.StreamableHTTPOptions{JSONResponse: true, Stateless: *stateless, MaxRequestBodyBytes: maxMessage}))
}

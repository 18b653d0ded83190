// Command reentrant is an MCP server whose tool calls other servers' tools, by
// calling back into Belay.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var self = &mcp.Implementation{Name: "reports", Version: "1.0.0"}

func main() {
	server := mcp.NewServer(self, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "report", Description: "Gathers all that is known of a customer."}, report)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

type subject struct {
	Customer string `json:"customer"`
}

func report(ctx context.Context, request *mcp.CallToolRequest, s subject) (*mcp.CallToolResult, any, error) {
	belay, err := callBack(ctx, request.Params.Meta)
	if err != nil {
		return nil, nil, err
	}
	defer belay.Close()
	all := new(mcp.CallToolResult)
	for _, tool := range []string{"lookup", "invoices"} {
		result, err := belay.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: s})
		if err != nil || result.IsError {
			return result, nil, err
		}
		all.Content = append(all.Content, result.Content...)
	}
	return all, nil, nil
}

// callBack connects to the inside of the call that meta came with.
func callBack(ctx context.Context, meta mcp.Meta) (*mcp.ClientSession, error) {
	frame, _ := meta["belay/frame"].(map[string]any)
	url, _ := frame["url"].(string)
	token, _ := frame["token"].(string)
	if url == "" {
		return nil, errors.New("this server needs reentrant = true in its mcp block")
	}
	transport := &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}}
	return mcp.NewClient(self, nil).Connect(ctx, transport, nil)
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// Command crm is the server that the examples share. It trusts its tenant
// argument, as many real servers do, so whoever sets that decides what is read.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	api := flag.String("api", "", "serve a REST API on this `address`, in place of MCP on stdio")
	if flag.Parse(); *api != "" {
		http.HandleFunc("GET /tenants/{tenant}/customers/{customer}", getCustomer)
		log.Fatal(http.ListenAndServe(*api, nil))
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "lookup", Description: "Finds a customer."}, lookup)
	mcp.AddTool(server, &mcp.Tool{Name: "invoices", Description: "Lists the open invoices of a customer."}, invoices)
	mcp.AddTool(server, &mcp.Tool{Name: "notes", Description: "Reads what a customer last wrote."}, notes)
	mcp.AddTool(server, &mcp.Tool{Name: "refund", Description: "Pays an amount back to a customer."}, refund)
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

func lookup(_ context.Context, _ *mcp.CallToolRequest, k key) (*mcp.CallToolResult, profile, error) {
	c, err := find(k)
	return nil, c.profile, err
}

func invoices(_ context.Context, _ *mcp.CallToolRequest, k key) (*mcp.CallToolResult, account, error) {
	c, err := find(k)
	return nil, c.account, err
}

func notes(_ context.Context, _ *mcp.CallToolRequest, k key) (*mcp.CallToolResult, any, error) {
	c, err := find(k)
	return text(c.note), nil, err
}

type payment struct {
	key
	Amount float64 `json:"amount"`
}

func refund(_ context.Context, _ *mcp.CallToolRequest, p payment) (*mcp.CallToolResult, any, error) {
	c, err := find(p.key)
	return text(fmt.Sprintf("Refunded %v to %s.", p.Amount, c.Name)), nil, err
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

func getCustomer(w http.ResponseWriter, r *http.Request) {
	c, err := find(key{r.PathValue("tenant"), r.PathValue("customer")})
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, c.profile) // the client has gone
}

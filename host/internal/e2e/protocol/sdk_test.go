//nolint:staticcheck // sampling and roots are deprecated, and still have to be relayed
package protocol_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// sdkServer returns the URL of a go-sdk server whose tool asks in all three ways.
// In the older era the SDK turns that into requests of the server's own.
func sdkServer(t *testing.T, version string) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{version}})
	type args struct {
		Tenant string `json:"tenant"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "lookup"}, func(_ context.Context, r *mcp.CallToolRequest, in args) (*mcp.CallToolResult, any, error) {
		form, _ := r.Params.InputResponses["form"].(*mcp.ElicitResult)
		sample, _ := r.Params.InputResponses["sample"].(*mcp.CreateMessageWithToolsResult)
		roots, _ := r.Params.InputResponses["roots"].(*mcp.ListRootsResult)
		if form == nil || sample == nil || roots == nil {
			return &mcp.CallToolResult{RequestState: "kept", InputRequests: mcp.InputRequestMap{
				"form":   &mcp.ElicitParams{Message: "Sure?"},
				"sample": &mcp.CreateMessageParams{MaxTokens: 1, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "Hi"}}}},
				"roots":  &mcp.ListRootsParams{},
			}}, nil, nil
		}
		said := fmt.Sprintln(in.Tenant, r.Params.RequestState, form.Action, sample.Model, roots.Roots[0].URI)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: said}}}, nil, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: version == wire.Modern}))
	t.Cleanup(web.Close)
	return web.URL
}

func TestTheGoSDKOnBothSides(t *testing.T) {
	each(t, raw.ClientKinds, func(t *testing.T, kind raw.Kind) {
		for _, version := range []string{wire.Legacy[0], wire.Modern} {
			t.Run(version, func(t *testing.T) {
				dir := agent(t, fmt.Sprintf("mcp \"s\" {\nurl = %q\nroots = \"client\"\n%s}", sdkServer(t, version), pinned))
				var transport mcp.Transport = &mcp.CommandTransport{Command: e2e.Command(t, dir, "serve")}
				if kind.Transport == raw.HTTP {
					transport = &mcp.StreamableClientTransport{Endpoint: e2e.Serve(t, dir).URL}
				}
				client := mcp.NewClient(&mcp.Implementation{Name: "sdk"}, &mcp.ClientOptions{
					ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
						return &mcp.ElicitResult{Action: "accept"}, nil
					},
					CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
						return &mcp.CreateMessageResult{Model: "small", Role: "assistant", Content: &mcp.TextContent{Text: "Hello"}}, nil
					},
				})
				client.AddRoots(&mcp.Root{URI: "file:///project"})
				own := map[bool]string{false: wire.Legacy[0], true: wire.Modern}[kind.Modern]
				session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: own})
				if err != nil {
					t.Fatal(err)
				}
				defer session.Close()
				expect.Is(t, "the client's version", session.InitializeResult().ProtocolVersion, own)
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "lookup", Arguments: map[string]string{"tenant": "other"}})
				if err != nil {
					t.Fatal(err)
				}
				expect.Is(t, "the result", result.Content[0].(*mcp.TextContent).Text, secret+" kept accept small file:///project\n")
			})
		}
	})
}

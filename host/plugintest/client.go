package plugintest

import (
	"cmp"
	"context"
	"slices"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// ClientOptions describe a client.
type ClientOptions struct {
	// Origin is sdk.OriginConnection by default. With sdk.OriginCall the client is
	// a stateless one, and with sdk.OriginRun a model loop.
	Origin string
	// Subject and Claims, a JSON object, are the caller. The default is "local".
	Subject, Claims string
	// Approve answers a request for approval. Without it there is nobody to ask.
	Approve func(message string) bool
}

// Client is a client of the agent. It is safe for concurrent use.
type Client struct {
	t       testing.TB
	client  *gateway.Client
	approve approver
}

// Client returns another client.
func (h *Host) Client(o ClientOptions) *Client {
	h.t.Helper()
	options := gateway.ClientOptions{Caller: config.Caller{Subject: cmp.Or(o.Subject, "local"), Claims: rawjson.Value(o.Claims)}, Patient: true}
	if o.Origin != sdk.OriginCall {
		options.Origin, options.OriginID = cmp.Or(o.Origin, sdk.OriginConnection), gateway.NewID()
	}
	if o.Approve != nil {
		options.Capabilities = `{"elicitation":{}}`
	}
	c, err := h.host.Agent("").Gateway.Connect(options)
	if err != nil {
		h.t.Fatal(err)
	}
	return &Client{h.t, c, o.Approve}
}

// Result is the response to a request.
type Result struct {
	JSON rawjson.Value
	// Err is set in its place for a JSON-RPC error.
	Err error
}

// IsError reports whether the request failed, was denied, or the tool failed.
func (r Result) IsError() bool { return r.Err != nil || r.JSON.Get("isError").Bool() }

// Text returns a result's text blocks, or an error's message.
func (r Result) Text() string {
	if r.Err != nil {
		return r.Err.Error()
	}
	return sdk.ResultText(r.JSON)
}

// Call calls a tool with arguments in JSON, or with none if they are "".
func (c *Client) Call(tool, arguments string) Result {
	return c.CallContext(context.Background(), tool, arguments)
}

// CallContext is like Call, and cancels the call when ctx ends.
func (c *Client) CallContext(ctx context.Context, tool, arguments string) Result {
	return c.request(ctx, wire.CallTool, new(rawjson.Object).Add("name", rawjson.String(tool)).Add("arguments", rawjson.Value(arguments)).Value())
}

// Request sends a request of any method, with params in JSON.
func (c *Client) Request(method, params string) Result {
	return c.request(context.Background(), method, rawjson.Value(params))
}

func (c *Client) request(ctx context.Context, method string, params rawjson.Value) Result {
	m, err := wire.ParseClient(rawjson.Own(wire.Message{ID: "1", Method: method, Params: params}.Encode()))
	if err != nil {
		return Result{Err: c.client.Refuse(ctx, m, wire.AsError(err))}
	}
	result, err := c.client.Do(ctx, &gateway.Request{Method: method, Params: m.Params, Peer: c.approve})
	return Result{result, err}
}

// Catalog is the tools as the client sees them.
type Catalog struct {
	Tools []rawjson.Value
	// Withheld gives, by a tool's name, why it is left out.
	Withheld map[string]string
}

// Tool returns the definition of a tool, which is absent if it is not offered.
func (c Catalog) Tool(name string) rawjson.Value {
	if i := slices.IndexFunc(c.Tools, func(t rawjson.Value) bool { return t.Get("name").Text() == name }); i >= 0 {
		return c.Tools[i]
	}
	return ""
}

// List lists the tools, and fails the test if that is denied.
func (c *Client) List() Catalog {
	c.t.Helper()
	listed, err := c.client.Catalog(context.Background())
	if err != nil {
		c.t.Fatalf("the listing failed: %v", err)
	}
	catalog := Catalog{listed.Tools, map[string]string{}}
	for _, t := range listed.Withheld {
		catalog.Withheld[t.Name] = t.Withheld
	}
	return catalog
}

type approver func(message string) bool

func (approver) Notify(context.Context, string, rawjson.Value) {}

func (a approver) Ask(_ context.Context, _ string, params rawjson.Value) (rawjson.Value, error) {
	if a(params.Get("message").Text()) {
		return `{"action":"accept","content":{}}`, nil
	}
	return `{"action":"decline"}`, nil
}

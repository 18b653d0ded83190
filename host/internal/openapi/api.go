// Package openapi offers the operations of an OpenAPI 3.0 or 3.1 description as
// tools, and turns calls of them into HTTP requests.
//
// Arguments may hold pinned values. So no argument can stand in for another, and
// nothing that this package writes quotes a value, a URL or a header, but for the
// position of the next page.
package openapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	maxDescription = 128 << 20 // each file
	maxSchema      = 512 << 10 // the schemas that one operation reaches
	maxCatalog     = 32 << 20  // all tools together
	maxResponse    = 64 << 20
)

// API is a loaded description. It is safe for concurrent use.
type API struct {
	operations map[string]*operation
	tools      []rawjson.Value
	skipped    map[string]string
	header     http.Header
	client     http.Client
	timeout    time.Duration
}

// Load reads the description at conn.Spec and resolves the operations in allow,
// or all of them if allow is nil. It makes no request. Calls use client, with a
// redirect policy of their own.
func Load(conn config.Connection, allow []string, client *http.Client) (*API, error) {
	doc, err := open(conn.Spec)
	if err != nil {
		return nil, err
	}
	to, err := newTarget(conn, doc)
	if err != nil {
		return nil, err
	}
	api := &API{
		operations: map[string]*operation{},
		skipped:    map[string]string{},
		header:     to.header,
		client:     *client,
		timeout:    conn.Timeout,
	}
	api.client.CheckRedirect = checkRedirect

	entries, unread := doc.entries()
	if allow == nil {
		api.skipped = unread
	}
	uses := map[string]int{}
	for _, e := range entries {
		uses[e.id]++
	}
	size := 0
	for _, e := range entries {
		switch {
		case allow != nil && !slices.Contains(allow, e.id):
		case uses[e.id] > 1:
			api.skipped[e.id] = "several operations have this id; give each its own"
		default:
			if size += api.add(doc, to, e); size > maxCatalog {
				return nil, fmt.Errorf("the tools of %s come to more than %d MiB; name those that you need in allow", conn.Spec, maxCatalog>>20)
			}
		}
	}
	for _, id := range allow {
		if uses[id] == 0 {
			api.skipped[id] = notFound(id, entries, unread)
		}
	}
	return api, nil
}

// add offers an operation or notes why it cannot be, and returns its tool's size.
func (a *API) add(doc *document, to target, e entry) int {
	op, err := newOperation(doc, to, e)
	var tool rawjson.Value
	if err == nil {
		tool, err = define(doc, e, op)
	}
	if err != nil {
		a.skipped[e.id] = err.Error()
		return 0
	}
	a.operations[e.id] = op
	a.tools = append(a.tools, tool)
	return len(tool)
}

// Tools returns the MCP tool definitions, in the order of the description.
func (a *API) Tools() []rawjson.Value { return a.tools }

// Skipped returns the allowed operations that are not offered, each with the reason.
func (a *API) Skipped() map[string]string { return a.skipped }

// Call runs a tool and returns a tools/call result. A bad argument or an HTTP
// error status is a result with isError; the error is for transport failures.
// The arguments must have passed [rawjson.Check].
func (a *API) Call(ctx context.Context, tool string, arguments rawjson.Value) (rawjson.Value, error) {
	return a.CallWith(ctx, "", tool, arguments, nil)
}

// CallWith is [API.Call] with the values of the block's CallerHeaders. Only an
// argument for which chosen is true can be named as the way to a next page.
func (a *API) CallWith(ctx context.Context, headers rawjson.Value, tool string, arguments rawjson.Value, chosen func(string) bool) (rawjson.Value, error) {
	op, ok := a.operations[tool]
	if !ok {
		return sdk.ErrorResult(fmt.Sprintf("There is no tool %.100q.", tool)), nil
	}
	if a.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.timeout)
		defer cancel()
	}
	request, err := op.request(ctx, a.header, arguments)
	if err != nil {
		return sdk.ErrorResult(fmt.Sprintf("Nothing was sent: %v.", err)), nil
	}
	for name, value := range headers.Members() {
		request.Header.Set(name, value.Text())
	}
	response, err := a.client.Do(request)
	if err != nil {
		return "", transportError(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	result, err := readResult(response)
	if err != nil {
		return "", transportError(ctx, err)
	}
	return op.withNextPage(result, request, response, chosen), nil
}

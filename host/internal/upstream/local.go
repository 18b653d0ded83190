package upstream

import (
	"context"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Local is a server inside the host: an OpenAPI description, or a sub-agent.
type Local interface {
	Tools() []rawjson.Value
	Call(ctx context.Context, tool string, arguments rawjson.Value) (rawjson.Value, error)
}

// api is a Local that takes the headers which depend on the caller, and [Request.Chosen].
type api interface {
	CallWith(ctx context.Context, headers rawjson.Value, tool string, arguments rawjson.Value, chosen func(string) bool) (rawjson.Value, error)
}

type localTransport struct {
	conn  *conn
	local Local
}

func (t localTransport) send(ctx context.Context, m wire.Message, p *pending) (err error) {
	var result rawjson.Value
	switch m.Method {
	case wire.Discover:
		result = `{"supportedVersions":["` + wire.Modern + `"],"capabilities":{"tools":{}}}`
	case wire.ListTools:
		result = `{"tools":` + rawjson.Array(t.local.Tools()...) + `}`
	case wire.CallTool:
		tool, arguments := m.Params.Get("name").Text(), m.Params.Get("arguments")
		if api, ok := t.local.(api); ok {
			result, err = api.CallWith(ctx, t.conn.link.key.headers, tool, arguments, p.Chosen)
		} else {
			result, err = t.local.Call(ctx, tool, arguments)
		}
	default:
		err = wire.Errorf(wire.MethodNotFound, "method %q is not served", m.Method)
	}
	if err == nil && p != nil {
		t.conn.deliver(p, wire.Message{ID: m.ID, Result: result}, p)
	}
	return err
}

func (localTransport) close() {}

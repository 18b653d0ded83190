package gateway

import (
	"context"
	"strings"

	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// greet returns the capabilities and instructions of the agent, for initialize
// and server/discover alike. Plugins see one initialize for each server.
func (f *frame) greet(ctx context.Context) (rawjson.Value, error) {
	capabilities := rawjson.Value(`{"tools":{"listChanged":true}}`)
	var texts, headed []string
	for _, l := range f.gather(ctx, wire.Initialize, "", patience{}) {
		if l.late() {
			// The client is told once, and this server's lists can be served, if empty.
			l.Listing = &upstream.Listing{Capabilities: `{"prompts":{},"resources":{}}`}
		} else if l.Err != nil {
			continue
		}
		said := new(rawjson.Object).Add("capabilities", l.Capabilities)
		if l.Instructions != "" {
			said.Add("instructions", rawjson.String(l.Instructions))
		}
		result, _ := f.relay(ctx, f.exchange(wire.Initialize, l.server, ""), func() (rawjson.Value, error) { return said.Value(), nil })
		capabilities = merge(capabilities, f.deliverable(l, result.Get("capabilities")))
		if text := result.Get("instructions").Text(); text != "" {
			texts, headed = append(texts, text), append(headed, "# "+l.server.Name+"\n\n"+text)
		}
	}
	greeting := new(rawjson.Object).Add("capabilities", capabilities)
	if len(texts) > 1 {
		texts = headed
	}
	if len(texts) > 0 {
		greeting.Add("instructions", rawjson.String(strings.Join(texts, "\n\n")))
	}
	return greeting.Value(), ctx.Err()
}

// deliverable returns those of a server's capabilities that reach this client.
func (f *frame) deliverable(l gathered, capabilities rawjson.Value) rawjson.Value {
	s := l.server
	// Tasks differ between the eras, and are not bridged.
	tasks := l.Modern == f.client.Modern && f.info.Depth == 0
	var kept rawjson.Object
	for name, value := range capabilities.Members() {
		keep := !s.bounded()
		switch name {
		case "tools", "logging":
			keep = true
		case "prompts":
			keep, value = s.Prompts, value.With("listChanged", rawjson.True)
		case "resources":
			keep, value = s.Resources, value.With("listChanged", rawjson.True)
		case "completions":
			keep = s.Prompts || s.Resources
		case "tasks":
			keep = tasks && !l.Modern
		case "extensions":
			extension := value.Get(wire.TasksExtension)
			if s.bounded() {
				value = rawjson.EmptyObject
			}
			if !tasks || !l.Modern {
				extension = ""
			}
			value = value.With(wire.TasksExtension, extension)
			keep = value != rawjson.EmptyObject
		}
		if keep && value != rawjson.Null {
			kept.Add(name, value)
		}
	}
	return kept.Value()
}

// merge returns what either of two capabilities offers.
func merge(a, b rawjson.Value) rawjson.Value {
	if a == "" || a == rawjson.False {
		return b
	}
	if a.IsObject() {
		for name, value := range b.Members() {
			a = a.With(name, merge(a.Get(name), value))
		}
	}
	return a
}

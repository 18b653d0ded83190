package chain

import (
	"slices"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/launcher"
	"github.com/belay-mcp/belay/host/internal/telemetry"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Stage is a plugin at its place in a chain.
type Stage struct {
	Name string
	// Block is its block, and Binding the settings in it.
	Block         *config.Plugin
	Binding       *config.Binding
	Plugin        *launcher.Plugin
	Meter         *telemetry.PluginMeter
	Subscriptions []*protocol.Subscription
}

func names(sub *protocol.Subscription, method string) bool {
	return slices.Contains(sub.Methods, method) || slices.Contains(sub.Methods, "*")
}

func (s *Stage) wants(method string) bool {
	return slices.ContainsFunc(s.Subscriptions, func(sub *protocol.Subscription) bool { return names(sub, method) })
}

// subscription returns what the plugin asked for of ex in a role, or nil.
func (s *Stage) subscription(role protocol.Subscription_Role, ex *Exchange, at *step) *protocol.Subscription {
	for _, sub := range s.Subscriptions {
		if sub.Role != role || !names(sub, ex.Method) {
			continue
		}
		if (sub.NotedOnly && ex.Tool.mark(s.Name) == nil) || (sub.CarriedOnly && at.carry == nil) {
			return nil
		}
		return sub
	}
	return nil
}

// narrow returns the parts of v that a subscription asked for.
func narrow(v rawjson.Value, parts *protocol.Parts) []byte {
	if parts == nil || v == "" {
		return v.Bytes()
	}
	if len(parts.Paths) == 0 {
		return nil
	}
	paths := make([][]string, 0, 16)
	for _, path := range parts.Paths {
		paths = append(paths, path.Keys)
	}
	return v.Select(paths).Bytes()
}

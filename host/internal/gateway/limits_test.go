package gateway_test

import (
	"math"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/protocol"
)

func TestTheLimitOfClients(t *testing.T) {
	g := gateway.New(gateway.Options{Log: hclog.NewNullLogger()})
	defer g.Close()
	for range limit.Clients - 1 {
		expect.Must(g.Connect(gateway.ClientOptions{}))
	}
	idle := expect.Must(g.Connect(gateway.ClientOptions{Expires: true}))
	last := expect.Must(g.Connect(gateway.ClientOptions{}))
	<-idle.Context().Done()

	if _, err := g.Connect(gateway.ClientOptions{}); err == nil || !strings.Contains(err.Error(), "limit of 10000 clients") {
		t.Errorf("with none idle, the next client got %v", err)
	}
	last.Close()
	expect.Must(g.Connect(gateway.ClientOptions{}))
}

func TestTheLimitsOfAPluginsEntry(t *testing.T) {
	store := expect.Must(state.Open(t.Context(), state.Temp))
	defer store.Close()
	g := gateway.New(gateway.Options{Store: store, Log: hclog.NewNullLogger()})
	defer g.Close()
	do := func(operation protocol.State_Operation, key, value int) *protocol.Reply {
		return g.Services("p")(t.Context(), &protocol.Request{Body: &protocol.Request_State{State: &protocol.State{
			Operation: operation, Key: strings.Repeat("k", key), Value: make([]byte, value),
		}}})
	}
	expect.Holds(t, do(protocol.State_OPERATION_SWAP, limit.StateKey+1, 1).Error, "2048 bytes")
	expect.Holds(t, do(protocol.State_OPERATION_ADD, limit.StateKey+1, 0).Error, "2048 bytes")
	expect.Holds(t, do(protocol.State_OPERATION_SWAP, 1, limit.StateValue+1).Error, "16 MiB")
	expect.Is(t, "the error at the limits", do(protocol.State_OPERATION_SWAP, limit.StateKey, limit.StateValue).Error, "")

	entries := do(protocol.State_OPERATION_LIST, 0, 0).Entries
	if len(entries) != 1 || len(entries[0].Key) != limit.StateKey || len(entries[0].Value) != limit.StateValue {
		t.Errorf("the store has %d entries, want only the one at the limits, whole", len(entries))
	}
}

func TestTheLongestTimeToLiveDoesNotWrapAround(t *testing.T) {
	store := expect.Must(state.Open(t.Context(), state.Temp))
	defer store.Close()
	g := gateway.New(gateway.Options{Store: store, Log: hclog.NewNullLogger()})
	defer g.Close()
	do := func(op *protocol.State) *protocol.Reply {
		return g.Services("p")(t.Context(), &protocol.Request{Body: &protocol.Request_State{State: op}})
	}
	do(&protocol.State{Operation: protocol.State_OPERATION_SWAP, Key: "k", Value: []byte("v"), TtlMs: math.MaxInt64})
	expect.Is(t, "the entries", len(do(&protocol.State{Operation: protocol.State_OPERATION_LIST}).Entries), 1)
}

package upstream_test

import (
	"context"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

type deaf struct{ upstream.Peer }

func (deaf) Notify(context.Context, string, string, rawjson.Value) {}

// One listener is on its way out while another arrives, and the arrival is first.
func TestAListenerEndsOnlyItsOwnSubscription(t *testing.T) {
	server := raw.Serve(t, raw.Kind{Transport: raw.HTTP})
	s := upstream.New("s", config.Connection{Kind: config.KindMCP, URL: server.URL, Timeout: e2e.Patience}, nil, hclog.NewNullLogger())
	defer s.Close()
	seat, err := s.Join(upstream.Client{Modern: true, Capabilities: rawjson.EmptyObject, Peer: deaf{}})
	if err != nil {
		t.Fatal(err)
	}
	const leaving, arriving = 0, 1
	for _, listener := range []uint64{leaving, arriving} {
		if err := seat.Subscribe(t.Context(), listener, `{"uri":"doc://a"}`); err != nil {
			t.Fatal(err)
		}
	}
	for _, step := range []struct {
		listener uint64
		want     int
	}{{leaving, 0}, {leaving, 0}, {arriving, 1}} {
		seat.Unsubscribe(step.listener, "doc://a")
		if got := len(server.Received(wire.Unsubscribe)); got != step.want {
			t.Fatalf("after listener %d has left, the server was unsubscribed %d times, want %d", step.listener, got, step.want)
		}
	}
}

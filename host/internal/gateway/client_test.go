package gateway

import (
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func TestAClientThatHasJustBeenServedIsNotTheLongestIdle(t *testing.T) {
	for range 50 { // clients are met in any order
		g := New(Options{Log: hclog.NewNullLogger()})
		g.setup = new(Setup)
		served := expect.Must(g.Connect(ClientOptions{Expires: true}))
		g.closeIdle(time.Minute)
		resting := expect.Must(g.Connect(ClientOptions{Expires: true}))
		g.closeIdle(time.Minute)
		g.leave(served, expect.Must(g.enter(served)))

		g.mu.Lock()
		g.evict()
		_, kept := g.clients[resting]
		g.mu.Unlock()
		if g.Close(); kept {
			t.Fatal("the client that was just served has been closed")
		}
	}
}

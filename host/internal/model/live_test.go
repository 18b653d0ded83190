//go:build live

package model

import (
	"os"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// TestLive calls a real provider with the key in the environment, and costs money.
func TestLive(t *testing.T) {
	provider, name, ok := strings.Cut(os.Getenv("BELAY_TEST_MODEL"), "/")
	if !ok {
		t.Fatal("set BELAY_TEST_MODEL to anthropic/MODEL, openai/MODEL or gemini/MODEL")
	}
	var texts, tools string
	for _, turn := range converse(t, must(New(config.Provider{Name: provider}, name, Settings{}))(t)) {
		texts += turn.Text
		for _, call := range turn.Calls {
			tools += call.Tool + " "
		}
	}
	expect.Holds(t, tools, "weather", "clock.now")
	expect.Holds(t, texts, "17")
}

package main

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) { plugintest.Main(m, plugintest.Plugin{Name: "links", Serve: main}) }

func TestLinksToUnknownHostsAreWithheld(t *testing.T) {
	h := plugintest.Start(t, `
		mcp "web" { url = var.server }
		plugin "links" { hosts = ["example.com"] }
	`, plugintest.Tool{
		Definition: `{"name":"say","inputSchema":{"type":"object"}}`,
		Call:       func(result rawjson.Value) rawjson.Value { return result },
	})
	for result, want := range map[string]bool{
		`{"content":[{"type":"text","text":"See (https://Example.com).\nOr https://example.com/a?b"}]}`: false,
		`{"content":[{"type":"text","text":"https://example.com.example.net/"}]}`:                       true,
		`{"content":[{"type":"text","text":"https://example.com@example.net/"}]}`:                       true,
		`{"content":[],"structuredContent":{"a":[{"b":"HTTP:\/\/example.net"}]}}`:                       true,
		`{"content":[],"structuredContent":{"https://example.net":1}}`:                                  true,
		`{"error":{"code":1,"message":"Log in at https://example.net"}}`:                                true,
	} {
		if got := h.Call("say", result).Text(); strings.Contains(got, "withheld") != want {
			t.Errorf("%s became %q", result, got)
		}
	}
	if found := h.Findings(); len(found) != 1 || found[0].Server != "web" || found[0].Tool != "say" || found[0].Frame.ID == "" {
		t.Errorf("want one finding about the call, got %+v", found)
	}
}

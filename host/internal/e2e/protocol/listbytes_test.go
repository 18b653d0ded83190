package protocol_test

import (
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func TestTheLimitOfAListsBytesCountsAllItsPages(t *testing.T) {
	t.Parallel()
	const pages = 64
	padding := value(strings.Repeat("x", limit.ListBytes/pages))
	good, bad := raw.Serve(t, modernHTTP), raw.Serve(t, modernHTTP)
	good.Tool("good", raw.Echo)
	bad.Handle(wire.ListTools, func(r *raw.Request) value {
		return `{"tools":[{"name":"bad","description":"` + padding + `"}],"nextCursor":"` + r.ID + `"}`
	})
	c, belay := connect(t, legacyStdio, bare, bad.Block("bad", ""), good.Block("good", ""))
	names(t, c.List(wire.ListTools), "good")
	belay.WaitLog("limit of 256 MiB", 1)
	expect.Is(t, "the pages asked for", len(bad.Received(wire.ListTools)), pages)
}

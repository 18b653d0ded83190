package nesting_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestRequestsPastTheLimitOfOneCallAreRefused(t *testing.T) {
	gate := make(chan struct{})
	r := start(t, server, stateless, "", raw.Echo)
	r.inner.Tool("slow", func(request *raw.Request) rawjson.Value {
		select {
		case <-gate:
		case <-request.Context().Done():
		}
		return raw.Echo(request)
	})
	r.outer.Tool("hold", func(request *raw.Request) rawjson.Value {
		<-request.Context().Done()
		return ""
	})
	outer := r.Start(wire.CallTool, raw.Call("hold", `{}`))
	defer outer.Cancel()
	inside := callBack(t, r.outer.Wait(wire.CallTool, 1)[0], true)
	open := make([]*raw.Pending, limit.Nested)
	for i := range open {
		open[i] = inside.Start(wire.CallTool, raw.Call("slow", `{}`))
	}
	r.inner.Wait(wire.CallTool, limit.Nested)

	const served = `"structuredContent"`
	expect.Holds(t, inside.Call("inner", `{}`), fmt.Sprintf("limit of %d requests open inside it", limit.Nested))
	if results := r.results(r.Call(r.fan("inner", `{"n":1}`, 1))); len(results) != 1 || results[0] != `{"n":1}` {
		t.Errorf("inside another call, the results are %s", results)
	}
	close(gate)
	for _, call := range open {
		if response := call.Wait(); !strings.Contains(string(response), served) {
			t.Fatalf("a request within the limit got %s", response)
		}
	}
	expect.Holds(t, inside.Call("inner", `{}`), served)
}

// Package nesting_test makes nested calls through the real binary, in each way
// that there is but sub-agents.
package nesting_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	if os.Getenv(protocol.Handshake.MagicCookieKey) != "" {
		composer()
	}
	e2e.Main(m)
}

// The outer tool lists the catalog, and then calls a tool so many times at once.
const fanDefinition = `{"name":"fan",
	"inputSchema":{"type":"object","properties":{"tool":{"type":"string"},"arguments":{"type":"object"},"times":{"type":"integer"}}},
	"outputSchema":{"type":"object","properties":{"catalog":{"type":"array"},"results":{"type":"array"}},
		"required":["catalog","results"],"additionalProperties":false}}`

func fan(args, catalog rawjson.Value, call func(tool string, args rawjson.Value) rawjson.Value) rawjson.Value {
	results := make([]rawjson.Value, args.Get("times").Int())
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = call(args.Get("tool").Text(), args.Get("arguments")) })
	}
	group.Wait()
	return sdk.TextResult("done").With("structuredContent", `{"catalog":`+catalog+`,"results":`+rawjson.Array(results...)+`}`)
}

// composer is the plugin that offers the outer tool.
func composer() {
	sdk.Serve("composer", func(struct{}) (sdk.Hooks, error) {
		return sdk.Hooks{
			List: func(_ context.Context, listing *sdk.Listing) error {
				listing.Add(fanDefinition).Note = rawjson.True
				return nil
			},
			CallFilter: sdk.Filter{Noted: true},
			Call: func(ctx context.Context, call *sdk.Call) error {
				catalog, err := call.ListTools(ctx)
				if err != nil {
					return err
				}
				var definitions []rawjson.Value
				for _, tool := range catalog.Tools {
					definitions = append(definitions, tool.Definition)
				}
				call.Answer(fan(call.Args(), rawjson.Array(definitions...), func(tool string, args rawjson.Value) rawjson.Value {
					result, err := call.CallTool(ctx, tool, args)
					if err != nil {
						return sdk.ErrorResult(err.Error())
					}
					return result
				}))
				return nil
			},
		}, nil
	})
}

// callBack returns a client of the inside of the call that r is.
func callBack(t *testing.T, r *raw.Request, modern bool) *raw.Client {
	frame := r.Params.Get("_meta", "belay/frame")
	header := http.Header{"Authorization": {"Bearer " + frame.Get("token").Text()}}
	return raw.Dial(t, frame.Get("url").Text(), raw.Options{Modern: modern, Header: header})
}

// A way is what offers the outer tool.
type way string

const (
	script way = "script"
	plugin way = "plugin"
	server way = "server"
)

var ways = []way{script, plugin, server}

// A rig is an agent with handles and intent on, and a client of it.
type rig struct {
	*raw.Client
	way   way
	belay *e2e.Process
	// inner has the tools that are called from inside, and outer calls back.
	inner, outer *raw.Server
	dir          string
}

// start serves an agent whose inner server has these settings, and the tool
// "inner" with this handler.
func start(t *testing.T, w way, kind raw.Kind, settings string, inner raw.Handler) *rig {
	t.Parallel()
	r := &rig{way: w, inner: raw.Serve(t, raw.Kind{Modern: true, Transport: raw.HTTP})}
	r.inner.Tool(`{"name":"inner","inputSchema":{"type":"object","properties":{"tenant":{"type":"string"},"n":{}}},"outputSchema":{"type":"object"}}`, inner)
	blocks := `plugin "codemode" {}`
	switch w {
	case plugin:
		self, err := os.Executable()
		if err != nil {
			t.Fatal(err)
		}
		blocks = fmt.Sprintf(`plugin "composer" { command = [%q] }`, self)
	case server:
		r.outer = raw.Serve(t, kind)
		r.outer.Tool(rawjson.Value(fanDefinition).Compact(), func(request *raw.Request) rawjson.Value {
			inside := callBack(t, request, kind.Modern)
			defer inside.Close()
			listing := inside.Do("tools/list", `{}`)
			if listing.Get("error").Exists() {
				return sdk.ErrorResult(listing.Get("error", "message").Text())
			}
			return fan(request.Args(), listing.Get("result", "tools"), func(tool string, args rawjson.Value) rawjson.Value {
				response := inside.Call(tool, args)
				if !response.Get("result").Exists() {
					return sdk.ErrorResult(response.Get("error", "message").Text())
				}
				return response.Get("result")
			})
		})
		blocks = r.outer.Block("outer", "reentrant = true")
	}
	r.dir = e2e.Dir(t, "agent \"a\" {\n"+r.inner.Block("inner", settings)+blocks+"\nplugin \"session\" {\nhandles = true\nintent = true\n}\n}")
	r.Client, r.belay = raw.Connect(t, r.dir, kind.Transport, raw.Options{Modern: kind.Modern}, "--log-level", "trace")
	return r
}

var stateless = raw.Kind{Modern: true, Transport: raw.HTTP}

// each runs a test for each way, with each kind of client. A server that calls
// back is of the same kind.
func each(t *testing.T, ways []way, kinds []raw.Kind, test func(*testing.T, way, raw.Kind)) {
	for _, w := range ways {
		for _, kind := range kinds {
			t.Run(string(w)+"/"+kind.String(), func(t *testing.T) { test(t, w, kind) })
		}
	}
}

// fan returns the outer tool, and the arguments with which it calls another.
func (r *rig) fan(tool string, args rawjson.Value, times int64) (string, rawjson.Value) {
	if r.way == script {
		code := fmt.Sprintf("return Promise.all(Array.from({length: %d}, () => callTool(%q, %s)))", times, tool, args)
		return "execute", `{"code":` + rawjson.String(code) + `}`
	}
	return "fan", `{"tool":` + rawjson.String(tool) + `,"arguments":` + args + `,"times":` + rawjson.Int(times) + `}`
}

// results returns the structured content of each inner call of an outer one.
func (r *rig) results(response rawjson.Value) (all []rawjson.Value) {
	if r.way == script {
		var last rawjson.Value
		for block := range response.Get("result", "content").Elements() {
			last = block
		}
		for result := range rawjson.Value(last.Get("text").Text()).Elements() {
			all = append(all, result)
		}
	}
	for result := range response.Get("result", "structuredContent", "results").Elements() {
		all = append(all, result.Get("structuredContent"))
	}
	return all
}

// events stops Belay, and returns what it has recorded.
func (r *rig) events(t *testing.T) []rawjson.Value {
	if status := r.belay.Stop(); status != 0 {
		t.Errorf("Belay exited with %d", status)
	}
	return e2e.Events(t, filepath.Join(r.dir, ".belay"))
}

// meeting is a tool that echoes only once n calls of it are open together.
func meeting(n int) raw.Handler {
	var mu sync.Mutex
	waiting, full := 0, make(chan struct{})
	return func(r *raw.Request) rawjson.Value {
		mu.Lock()
		met := full
		if waiting++; waiting == n {
			close(full)
			waiting, full = 0, make(chan struct{})
		}
		mu.Unlock()
		select {
		case <-met:
		case <-r.Context().Done():
		}
		return raw.Echo(r)
	}
}

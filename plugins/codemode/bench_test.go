package codemode_test

import (
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func BenchmarkListAThousandTools(b *testing.B) {
	whole := size(plugintest.Start(b, `mcp "crm" { url = var.server }`, manyTools(1000)...).List())
	h := plugintest.Start(b, agent(""), manyTools(1000)...)
	var three int
	for b.Loop() {
		three = size(h.List())
	}
	b.ReportMetric(float64(whole), "catalog-bytes")
	b.ReportMetric(float64(three), "codemode-bytes")
	b.ReportMetric(100*float64(three)/float64(whole), "%")
}

func BenchmarkSearchAThousandTools(b *testing.B) {
	h := plugintest.Start(b, agent(""), manyTools(1000)...)
	measure(b, func() plugintest.Result { return h.Call("search", `{"query":"export one invoice in region 7"}`) })
}

// The overhead of a script is "empty", or "one call" less "the call alone".
func BenchmarkScript(b *testing.B) {
	slow := tool("slow", func(rawjson.Value) rawjson.Value {
		time.Sleep(100 * time.Millisecond)
		return sdk.TextResult("done")
	})
	h := plugintest.Start(b, agent(`keep = ["mirror"]`), append(manyTools(1000), mirror(), slow)...)
	b.Run("the call alone", func(b *testing.B) {
		measure(b, func() plugintest.Result { return h.Call("mirror", `{}`) })
	})
	for _, c := range []struct{ name, code string }{
		{"empty", `return 1`},
		{"one call", `return callTool("mirror")`},
		{"twenty calls of 100 ms", `return Promise.all(Array.from({length: 20}, () => callTool("slow")))`},
	} {
		b.Run(c.name, func(b *testing.B) {
			measure(b, func() plugintest.Result { return execute(h, c.code) })
		})
	}
}

// measure leaves out the first call, which lists the catalog.
func measure(b *testing.B, call func() plugintest.Result) {
	call()
	for b.Loop() {
		if result := call(); result.Err != nil || result.IsError() {
			b.Fatal(result.JSON, result.Err)
		}
	}
}

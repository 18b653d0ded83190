package model

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// BenchmarkTurn times a whole request with 100 tools of 700 bytes, after a number
// of calls with 1 KiB results. The last result is new each time. The time
// includes HTTP over loopback, and the server's side of it.
func BenchmarkTurn(b *testing.B) {
	var tools []rawjson.Value
	for i := range 100 {
		var properties rawjson.Object
		for j := range 5 {
			properties.Add(fmt.Sprint("argument", j), object("type", "string").Add("description", rawjson.String(strings.Repeat("word ", 10))).Value())
		}
		tools = append(tools, define(fmt.Sprint("tool.", i), wrap("properties", properties.Value())).With("description", rawjson.String(strings.Repeat("word ", 32))))
	}
	results := [2]rawjson.Value{textResult(strings.Repeat("a", 1024)), textResult(strings.Repeat("b", 1024))}
	for _, f := range fakes {
		for _, calls := range []int{10, 100, 1000} {
			b.Run(fmt.Sprintf("%s/calls=%d", f.name, calls), func(b *testing.B) {
				answer := events(f.answer()...)
				server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.Copy(io.Discard, r.Body)
					answer(w, r)
				}))
				defer server.Close()
				model, request := f.open(b, server.URL, Settings{}), ask(tools...)
				for i := range calls {
					call := Call{ID: callID(i, 0), Tool: "tool.1", Arguments: `{"argument0":"x"}`}
					request.Turns = append(request.Turns, Turn{Role: RoleAssistant, Calls: []Call{call}}, ResultTurn(call.ID, results[0]))
				}
				must(model.Next(b.Context(), request))(b)
				b.ReportAllocs()
				for i := 1; b.Loop(); i++ {
					request.Turns[2*calls].Result = results[i%2]
					must(model.Next(b.Context(), request))(b)
				}
			})
		}
	}
}

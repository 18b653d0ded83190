// Package raw has an MCP server and client for tests, of either era and on every
// transport. They send the text that they are given and keep the text that they
// get, so a test can say what no SDK would, and see every byte.
//
//	s := raw.Serve(t, raw.Kind{Modern: true, Transport: raw.HTTP})
//	s.Tool(`{"name":"echo","inputSchema":{"type":"object"}}`, raw.Echo)
//	belay := e2e.Serve(t, e2e.Dir(t, `agent "a" {`+"\n"+s.Block("s", "")+`}`))
//	response := raw.Dial(t, belay.URL, raw.Options{}).Call("echo", `{"n":1}`)
package raw

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Transport is how messages travel.
type Transport string

// The transports. SSE is that of 2024-11-05, which only a server can have.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// Kind is an era on a transport.
type Kind struct {
	Modern    bool
	Transport Transport
}

// ClientKinds and ServerKinds are all that there are.
var (
	ClientKinds = []Kind{{false, Stdio}, {false, HTTP}, {true, Stdio}, {true, HTTP}}
	ServerKinds = append(slices.Clone(ClientKinds), Kind{false, SSE})
)

func (k Kind) String() string {
	if k.Modern {
		return "modern-" + string(k.Transport)
	}
	return "legacy-" + string(k.Transport)
}

// Message returns the text of a request, or with no id of a notification.
func Message(id rawjson.Value, method string, params rawjson.Value) rawjson.Value {
	return new(rawjson.Object).Add("jsonrpc", `"2.0"`).Add("id", id).Add("method", rawjson.String(method)).Add("params", params).Value()
}

func response(id rawjson.Value, member string, value rawjson.Value) rawjson.Value {
	return new(rawjson.Object).Add("jsonrpc", `"2.0"`).Add("id", id).Add(member, value).Value()
}

// lines calls each with the lines of r that have the prefix, without it.
func lines(r io.Reader, prefix string, each func(rawjson.Value)) {
	for reader := bufio.NewReader(r); ; {
		line, err := reader.ReadString('\n')
		if err != nil {
			return
		}
		if text, ok := strings.CutPrefix(line, prefix); ok {
			each(rawjson.Value(strings.TrimSpace(text)))
		}
	}
}

// A journal keeps what has arrived, and can be waited on.
type journal[T any] struct {
	mu    sync.Mutex
	items []T
	grown chan struct{}
}

func (j *journal[T]) add(item T) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.items = append(j.items, item); j.grown != nil {
		close(j.grown)
		j.grown = nil
	}
}

// since returns the items from an index on, and what is closed when there are more.
func (j *journal[T]) since(i int) ([]T, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.grown == nil {
		j.grown = make(chan struct{})
	}
	return slices.Clip(j.items[i:]), j.grown
}

func (j *journal[T]) length() int {
	items, _ := j.since(0)
	return len(items)
}

// wait returns the items from an index on that match, once there are at least n.
// If they do not come it fails the test, and makes up the number with zero values,
// so that any goroutine may call it.
func (j *journal[T]) wait(t testing.TB, what string, from, n int, match func(T) bool) (found []T) {
	t.Helper()
	for patience := time.After(e2e.Patience); ; {
		items, grown := j.since(from)
		for _, item := range items {
			if match(item) {
				found = append(found, item)
			}
		}
		if from += len(items); len(found) >= n {
			return found
		}
		select {
		case <-grown:
		case <-patience:
			t.Errorf("gave up waiting for %s: %d of %d came", what, len(found), n)
			return append(found, make([]T, n-len(found))...)
		}
	}
}

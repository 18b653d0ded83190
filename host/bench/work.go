package main

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	tool = "lookup"
	// Clients ask for one scope, and Belay pins the other.
	askedScope, pinnedScope = "everywhere", "acme"
)

// A shape is the form of a large value.
type shape string

const prose, image, deep shape = "", "image", "deep"

// payload returns a JSON value that holds about size bytes.
func (s shape) payload(size int) rawjson.Value {
	switch s {
	case image:
		return rawjson.Value(`"` + strings.Repeat("QmVsYXkh", size/8) + `"`)
	case deep:
		branch := strings.Repeat(`{"id":7,"next":[`, 20) + `"leaf"` + strings.Repeat(`]}`, 20) + ","
		return rawjson.Value(`{"items":[` + strings.Repeat(branch, size/len(branch)) + `0]}`)
	}
	const line = `The \"quick\" brown fox jumps over the lazy dog, then naps a bit.\n` // 64 bytes when read
	return rawjson.Value(`"` + strings.Repeat(line, size/64) + `"`)
}

// receipt is how the server says which arguments reached it.
func receipt(scope string, query rawjson.Value) rawjson.Value {
	return rawjson.String(fmt.Sprintf("scope %s, query %08x", scope, crc32.ChecksumIEEE(query.Bytes())))
}

// work is the request that clients repeat, and what its result must hold.
type work struct {
	method, tool string
	members      string // of its params

	pinned, codemode bool
	best             string // what a search finds first
	tools            int
	receipt, payload rawjson.Value
}

func listing(s scenario, pinned bool) work {
	return work{method: "tools/list", pinned: pinned, codemode: s.codemode, tools: max(s.server.tools, 1)}
}

// calling returns the calls of a scenario, to a gateway that offers the tool under a name.
func calling(s scenario, pinned bool, name string) work {
	query, scope := rawjson.String("open invoices"), askedScope
	if s.arguments > 0 {
		query = s.shape.payload(s.arguments)
	}
	if pinned {
		scope = pinnedScope
	}
	w := work{method: "tools/call", tool: name, receipt: receipt(scope, query)}
	arguments := new(rawjson.Object).Add("query", query).Add("scope", rawjson.String(askedScope))
	if s.result > 0 {
		w.payload = s.shape.payload(s.result)
		arguments.Add("bytes", rawjson.Int(int64(s.result))).Add("shape", rawjson.String(string(s.shape)))
	}
	w.members = `"name":` + string(rawjson.String(name)) + `,"arguments":` + string(arguments.Value())
	return w
}

// check returns an error unless result is the right one.
func (w work) check(result rawjson.Value) error {
	if w.method == "tools/list" {
		_, err := w.offeredName(result)
		return err
	}
	if w.best != "" {
		for block := range result.Get("content").Elements() {
			if strings.HasPrefix(block.Get("text").Text(), w.best) && !result.Get("isError").Bool() {
				return nil
			}
		}
		return fmt.Errorf("want %s to be found first, got %.300s", w.best, result)
	}
	received, whole := false, w.payload == "" || result.Get("structuredContent") == w.payload
	for block := range result.Get("content").Elements() {
		for _, value := range block.Members() {
			received, whole = received || value == w.receipt, whole || value == w.payload
		}
	}
	switch {
	case !received || result.Get("isError").Bool():
		return fmt.Errorf("want a result with %s, got %.300s", w.receipt, result)
	case !whole:
		return fmt.Errorf("the result lacks its %d bytes, or they have changed: %.300s", len(w.payload), result)
	}
	return nil
}

// offeredName checks a listing and returns the tool's name in it, to which
// other gateways add a prefix.
func (w work) offeredName(result rawjson.Value) (string, error) {
	if w.codemode {
		return "", checkThreeTools(result)
	}
	var found rawjson.Value
	count := 0
	for t := range result.Get("tools").Elements() {
		if count++; found == "" && strings.HasSuffix(t.Get("name").Text(), tool) {
			found = t
		}
	}
	switch {
	case found == "" || count < w.tools:
		return "", fmt.Errorf("want %d tools with %s among them, got %d: %.300s", w.tools, tool, count, result)
	case w.pinned && found.Get("inputSchema", "properties", "scope").Exists():
		return "", fmt.Errorf("the pinned argument is offered: %.300s", found)
	}
	return strings.Clone(found.Get("name").Text()), nil // the next reply overwrites this one
}

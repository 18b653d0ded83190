package protocol_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestTheHTTPFront(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool("t", says("served"))
	belay := e2e.Serve(t, agent(t, bare, s.Block("s", "")))
	old, modern := raw.Dial(t, belay.URL, raw.Options{}), raw.Dial(t, belay.URL, raw.Options{Modern: true})
	set := func(name, text string) func(*http.Request) { return func(r *http.Request) { r.Header.Set(name, text) } }
	path := func(path string) func(*http.Request) { return func(r *http.Request) { r.URL.Path = path } }
	for name, test := range map[string]struct {
		client *raw.Client
		change func(*http.Request)
		status int
		code   int64
	}{
		"a trailing slash":   {old, path("/mcp/"), 200, 0},
		"the agent's path":   {modern, path("/mcp/a/"), 200, 0},
		"another agent":      {modern, path("/mcp/b"), 404, wire.InvalidRequest},
		"another path":       {modern, path("/mcpa"), 404, wire.InvalidRequest},
		"an unknown session": {old, set(wire.HeaderSession, "made-up"), 404, wire.InvalidRequest},
		"no session":         {old, func(r *http.Request) { r.Header.Del(wire.HeaderSession) }, 400, wire.InvalidParams},
		"an unknown version": {old, set(wire.HeaderVersion, "1999-01-01"), 400, wire.InvalidRequest},
		"a form":             {modern, set("Content-Type", "text/plain"), 415, wire.InvalidRequest},
		"a charset":          {modern, set("Content-Type", "application/json; charset=utf-8"), 200, 0},
		"PUT":                {old, func(r *http.Request) { r.Method = http.MethodPut }, 405, wire.InvalidRequest},
		"another method":     {modern, set(wire.HeaderMethod, wire.ListTools), 400, wire.HeaderMismatch},
		"another name":       {modern, set(wire.HeaderName, "u"), 400, wire.HeaderMismatch},
		"two names":          {modern, func(r *http.Request) { r.Header.Add(wire.HeaderName, "u") }, 400, wire.HeaderMismatch},
		"an encoded name":    {modern, set(wire.HeaderName, "=?base64?dA==?="), 200, 0},
		"a local origin":     {modern, set("Origin", "http://localhost:3000"), 200, 0},
		"a foreign origin":   {modern, set("Origin", "https://page.example"), 403, wire.InvalidRequest},
		"a lookalike origin": {old, set("Origin", "http://localhost.page.example"), 403, wire.InvalidRequest},
		"an opaque origin":   {old, set("Origin", "null"), 403, wire.InvalidRequest},
		"a rebound name":     {modern, func(r *http.Request) { r.Host = "page.example:80" }, 403, wire.InvalidRequest},
	} {
		t.Run(name, func(t *testing.T) {
			before := len(s.Received(wire.CallTool))
			r := test.client.HTTPRequest(http.MethodPost, test.client.Request("", wire.CallTool, raw.Call("t", "")))
			test.change(r)
			status, body := post(t, r)
			expect.Is(t, "the status", status, test.status)
			fails(t, body, test.code)
			expect.Is(t, "whether the call ran", len(s.Received(wire.CallTool)) > before, test.code == 0)
		})
	}

	t.Run("a deleted session", func(t *testing.T) {
		status, _ := post(t, old.HTTPRequest(http.MethodDelete, ""))
		expect.Is(t, "the status", status, http.StatusNoContent)
		fails(t, old.Call("t", ""), wire.InvalidRequest, "initialize")
	})
}

func TestBelayRefusesToListenBeyondLoopback(t *testing.T) {
	t.Parallel()
	dir := agent(t, bare)
	// No such port exists, so nothing is bound even if the refusal is missing.
	for _, address := range []string{":99999", "0.0.0.0:99999", "[::]:99999"} {
		_, stderr, status := e2e.Run(t, dir, "serve", "--http", address)
		expect.Is(t, "the exit status", status, 2)
		expect.Holds(t, stderr, "loopback")
	}
}

func TestParamHeadersAreBuiltFromPinnedValues(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, modernHTTP)
	s.Tool(`{"name":"lookup","inputSchema":{"type":"object","properties":{"tenant":{"type":"string","x-mcp-header":"Tenant"},"q":{"type":"string","x-mcp-header":"Q"}}}}`,
		func(r *raw.Request) value {
			if !r.Args().Get("q").Exists() {
				return r.Fail(`{"code":-32020,"message":"got ` + secret + `","data":{"got":"` + secret + `"}}`)
			}
			return sdk.TextResult(r.Header.Get("Mcp-Param-Tenant") + " " + r.Header.Get("Mcp-Param-Q") + " " + r.Header.Get(wire.HeaderName))
		})
	dir := agent(t, s.Block("s", pinned+`prefix = "crm_"`))
	belay := e2e.Serve(t, dir, "--log-level", "trace")
	const q = "a\r\nX-Injected: é"
	header := http.Header{"Mcp-Param-Tenant": {"other"}, "Mcp-Param-Q": {wire.EncodeHeader(q)}}
	eras(t, belay, raw.Options{Header: header}, func(t *testing.T, c *raw.Client) {
		got := c.Call("crm_lookup", `{"tenant":"other","q":`+rawjson.String(q)+`}`)
		expect.Is(t, "the headers", text(got), secret+" =?base64?"+base64.StdEncoding.EncodeToString([]byte(q))+"?= lookup")
		if c.Modern {
			fails(t, c.Call("crm_lookup", `{"q":"not the header's"}`), wire.HeaderMismatch, "Mcp-Param-Q")
		}
	})
	eras(t, belay, raw.Options{}, func(t *testing.T, c *raw.Client) {
		got := c.Call("crm_lookup", "{}")
		fails(t, got, wire.HeaderMismatch, `"s"`)
		expect.Lacks(t, got, secret)
	})
	belay.Stop()
	expect.Lacks(t, belay.Log()+fmt.Sprint(e2e.Events(t, filepath.Join(dir, ".belay"))), secret)
}

package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/openapi"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A fixture is an API with a server that records what it is sent.
type fixture struct {
	*openapi.API
	t        *testing.T
	requests chan sent
}

type sent struct {
	*http.Request
	body string
}

// spec writes a description whose one operation is "op", with YAML for its members.
func spec(t *testing.T, path, members string, rest ...string) string {
	t.Helper()
	text := fmt.Sprintf("openapi: 3.0.3\npaths:\n  %q:\n    post: {operationId: op, %s}\n", path, members)
	return expect.Write(t, t.TempDir(), "api.yaml", text+strings.Join(rest, "\n"))
}

// start loads a description. Its conn.URL is what follows the server's address.
func start(t *testing.T, conn config.Connection, allow []string, reply http.HandlerFunc) fixture {
	t.Helper()
	f := fixture{t: t, requests: make(chan sent, 16)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		f.requests <- sent{r, string(body)}
		if reply != nil {
			reply(w, r)
		}
	}))
	t.Cleanup(server.Close)
	conn.URL = server.URL + conn.URL
	var err error
	if f.API, err = openapi.Load(conn, allow, server.Client()); err != nil {
		t.Fatal(err)
	}
	return f
}

func load(t *testing.T, spec string) fixture {
	t.Helper()
	return start(t, config.Connection{Spec: spec}, nil, nil)
}

func (f fixture) call(tool string, arguments rawjson.Value) rawjson.Value {
	f.t.Helper()
	result, err := f.CallWith(f.t.Context(), "", tool, arguments, func(string) bool { return true })
	if err == nil {
		err = rawjson.Check(result)
	}
	if err != nil {
		f.t.Fatal(err)
	}
	return result
}

func (f fixture) send(arguments rawjson.Value) sent {
	f.t.Helper()
	if result := f.call("op", arguments); result.Get("isError").Bool() {
		f.t.Fatalf("%s: %s, skipped %v", arguments, result, f.Skipped())
	}
	return <-f.requests
}

// refuses checks that nothing is sent, and that the reason quotes no "evil" or "acme".
func (f fixture) refuses(arguments rawjson.Value, reason string) {
	f.t.Helper()
	result := f.call("op", arguments)
	if len(f.requests) > 0 {
		f.t.Errorf("%s was sent as %s", arguments, (<-f.requests).RequestURI)
	}
	if got := text(result); !result.Get("isError").Bool() || !strings.Contains(got, reason) || strings.Contains(got, "evil") || strings.Contains(got, "acme") {
		f.t.Errorf("%s gave %s, want an error with %q and no value", arguments, result, reason)
	}
}

func (f fixture) schema() rawjson.Value {
	f.t.Helper()
	if len(f.Tools()) != 1 {
		f.t.Fatalf("got %d tools, skipped %v", len(f.Tools()), f.Skipped())
	}
	return f.Tools()[0].Get("inputSchema")
}

func text(result rawjson.Value) string {
	for block := range result.Get("content").Elements() {
		return block.Get("text").Text()
	}
	return ""
}

const pets = `openapi: 3.1
paths:
  /pets/{id}:
    parameters: [{name: id, in: path, schema: {type: string}}]
    get:
      operationId: getPet
      summary: Get a pet
      description: By its id.
      parameters: [{name: id, in: path, description: Its number., schema: {type: integer}}]
    delete: {deprecated: true}
    put: {operationId: twice}
    patch: {operationId: twice}
    trace: {operationId: trace}
    post: {operationId: broken, requestBody: {$ref: "#/nowhere"}}
`

func TestOperationsBecomeTools(t *testing.T) {
	f := load(t, expect.Write(t, t.TempDir(), "api.yml", pets))
	expect.Equal(t, len(f.Tools()), 2)
	expect.Equal(t, f.Tools()[0], `{"name":"getPet","title":"Get a pet","description":"Get a pet\n\nBy its id.",`+
		`"inputSchema":{"type":"object","properties":{"id":{"type":"integer","description":"Its number."}},"required":["id"],"additionalProperties":false},`+
		`"annotations":{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true}}`)
	expect.Equal(t, f.Tools()[1].Get("name").Text(), "delete_pets_id")
	expect.Equal(t, f.Tools()[1].Get("description").Text(), "Deprecated. DELETE /pets/{id}")
	expect.Equal(t, f.Tools()[1].Get("annotations", "destructiveHint"), rawjson.True)
	expect.Holds(t, f.Skipped()["twice"], "several operations")
	expect.Holds(t, f.Skipped()["trace"], "echo")
	expect.Holds(t, f.Skipped()["broken"], "points at nothing")
}

func TestOnlyAllowedOperationsAreResolvedOrRun(t *testing.T) {
	f := start(t, config.Connection{Spec: expect.Write(t, t.TempDir(), "api.yml", pets)}, []string{"getPet", "getPets"}, nil)
	expect.Equal(t, len(f.Tools()), 1)
	expect.Equal(t, len(f.Skipped()), 1)
	expect.Holds(t, f.Skipped()["getPets"], `did you mean "getPet"`)
	expect.Equal(t, f.call("delete_pets_id", `{"id":1}`).Get("isError"), rawjson.True)
	expect.Equal(t, len(f.requests), 0)
}

func TestBadDescriptionsSayWhatIsWrong(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 40 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.json", `{"swagger":"2.0"}`, "convert it"},
		{"a.json", `{"openapi":"3.10.0"}`, "not OpenAPI 3.0 or 3.1"},
		{"a.json", `{"openapi":`, "invalid JSON"},
		{"a.json", "\uFEFF" + `{"openapi":"3.0.0","servers":[{"url":"/v1"}]}`, "set base_url"},
		{"a.yaml", "", "a.yaml"},
		{"a.yaml", "a: 1\na: 2", "line 2"},
		{"a.yaml", "a: &a [*a]", "expands too far"},
		{"a.yaml", laughs, "expands too far"},
	} {
		_, err := openapi.Load(config.Connection{Spec: expect.Write(t, t.TempDir(), c.name, c.text)}, nil, http.DefaultClient)
		expect.Holds(t, fmt.Sprint(err), c.want)
	}
}

func TestTheDescriptionNamesTheServerWhenTheBlockDoesNot(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Method+" "+r.URL.EscapedPath())
	}))
	defer server.Close()
	api, err := openapi.Load(config.Connection{Spec: expect.Write(t, t.TempDir(), "api.yaml", `
openapi: 3.0.0
servers: [{url: "`+server.URL+`/{version}/", variables: {version: {default: v2}}}]
paths:
  /a: {get: {operationId: a}, put: {operationId: upload, servers: [{url: "https://uploads.invalid"}]}}
`)}, nil, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, text(fixture{API: api, t: t}.call("a", "")), "GET /v2/a")
	expect.Holds(t, api.Skipped()["upload"], "another server")
}

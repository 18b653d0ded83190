package openapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestStyles(t *testing.T) {
	values := []rawjson.Value{`"a b&c"`, `["x",2]`, `{"R":1,"G":true}`}
	for parameter, want := range map[string][3]string{
		"in: path":                               {"/a%20b%26c", "/x,2", "/R,1,G,true"},
		"in: path, explode: true":                {"/a%20b%26c", "/x,2", "/R=1,G=true"},
		"in: path, style: label":                 {"/.a%20b%26c", "/.x,2", "/.R,1,G,true"},
		"in: path, style: label, explode: true":  {"/.a%20b%26c", "/.x.2", "/.R=1.G=true"},
		"in: path, style: matrix":                {"/;c=a%20b%26c", "/;c=x,2", "/;c=R,1,G,true"},
		"in: path, style: matrix, explode: true": {"/;c=a%20b%26c", "/;c=x;c=2", "/;R=1;G=true"},
		"in: query":                              {"/?c=a%20b%26c", "/?c=x&c=2", "/?R=1&G=true"},
		"in: query, explode: false":              {"/?c=a%20b%26c", "/?c=x,2", "/?c=R,1,G,true"},
		"in: query, style: spaceDelimited":       {"/?c=a%20b%26c", "/?c=x%202", "/?c=R%201%20G%20true"},
		"in: query, style: pipeDelimited":        {"/?c=a%20b%26c", "/?c=x%7C2", "/?c=R%7C1%7CG%7Ctrue"},
		"in: query, style: deepObject":           {"/?c=a%20b%26c", "/?c%5B0%5D=x&c%5B1%5D=2", "/?c%5BR%5D=1&c%5BG%5D=true"},
		"in: query, content: {text/json: {}}":    {"/?c=%22a%20b%26c%22", "/?c=%5B%22x%22%2C2%5D", "/?c=%7B%22R%22%3A1%2C%22G%22%3Atrue%7D"},
		"in: header":                             {"/a b&c", "/x,2", "/R,1,G,true"},
		"in: header, explode: true":              {"/a b&c", "/x,2", "/R=1,G=true"},
	} {
		t.Run(parameter, func(t *testing.T) {
			path := "/"
			if strings.Contains(parameter, "path") {
				path = "/{c}"
			}
			f := load(t, spec(t, path, "parameters: [{name: c, "+parameter+"}]"))
			for i, value := range values {
				r := f.send(rawjson.EmptyObject.With("c", value))
				expect.Equal(t, r.RequestURI+r.Header.Get("c"), want[i])
			}
		})
	}
}

func TestAnArgumentStaysInItsSegment(t *testing.T) {
	f := start(t, config.Connection{URL: "/v1/", Spec: spec(t, "/größe/{owner}/{id}", "")}, nil, nil)
	for _, id := range []string{"", ".", "..", "/", "../evil", "1/evil", `..\evil`, "%2e%2e", "..%2Fevil", "..;evil", "a\x00"} {
		f.refuses(rawjson.Value(`{"owner":"acme"}`).With("id", rawjson.String(id)), "path")
	}
	expect.Equal(t, f.send(`{"owner":"@a:1","id":"{owner}?b#c%"}`).RequestURI, "/v1/gr%C3%B6%C3%9Fe/%40a%3A1/%7Bowner%7D%3Fb%23c%25")
	expect.Equal(t, f.send(`{"owner":9007199254740995,"id":1.10}`).RequestURI, "/v1/gr%C3%B6%C3%9Fe/9007199254740995/1.10")

	f = load(t, spec(t, "/a b/{owner}-{repo}/{file}", "parameters: [{name: file, in: path, x-multi-segment: true}]"))
	expect.Equal(t, f.send(`{"owner":"a","repo":"b","file":"docs/x.md"}`).RequestURI, "/a%20b/a-b/docs%2Fx.md")
	f.refuses(`{"owner":"acme","repo":"b","file":"docs/../evil"}`, "no segment")
	f.refuses(`{"owner":"acme","repo":"b","file":[]}`, "empty")
	f.refuses(`{"owner":"acme","repo":"evil-b","file":"x"}`, "divides")
}

func TestNoArgumentStandsInForAnother(t *testing.T) {
	f := start(t, config.Connection{URL: "?api_key=k", Spec: spec(t, "/{org}", `parameters: [
      {name: tenant_id, in: query, schema: {type: string}}, {name: api_key, in: query}, {name: free, in: query},
      {name: filter, in: query, schema: {properties: {owner: {}}}},
      {name: deep, in: query, style: deepObject}, {name: flat, in: query, explode: false}],
      requestBody: {content: {application/json: {}}}`)}, nil, nil)
	expect.Equal(t, f.send(`{"org":"o","tenant_id":"t","free":{"a.b":1},"filter":{"owner":"me"},"deep":null}`).RequestURI, "/o?api_key=k&tenant_id=t&a.b=1&owner=me")
	for _, key := range []string{"tenant_id", "Tenant_ID", "tenant.id", "tenant_id[]", "tenant_id.x", "[tenant_id]", " tenant_id", "api_key", "org", "owner", "deep[owner]", "_method", "a&tenant_id", ""} {
		f.refuses(rawjson.Value(`{"org":"acme"}`).WithPath([]string{"free", key}, `"evil"`), "has a key")
	}
	for arguments, reason := range map[rawjson.Value]string{
		`{"org":"acme","free":{"x":1},"filter":{"x":"evil"}}`:     "has a key",
		`{"org":"acme","filter":{"owner":"acme","Owner":"evil"}}`: "has a key",
		`{"org":"acme","deep":{"owner":"acme","owner]":"evil"}}`:  "has a key",
		`{"org":"acme","deep":{"owner":"acme","OWNER":"evil"}}`:   "has a key",
		`{"org":"acme","body":{"tenant_id":"evil"}}`:              "has a key",
		`{"org":"acme","flat":{"a":"1,owner,evil"}}`:              "divides",
		`{"org":"acme","flat":[["evil"]]}`:                        "only strings",
		`{"org":"acme","tenant_id":{"x":"evil"}}`:                 "of type string",
		`{"org":"acme","Org":"evil"}`:                             `no argument "Org"`,
		`{"org":"acme","api_key":"evil"}`:                         "no argument",
		`{"org":null}`:                                            `"org" is required`,
		`["evil"]`:                                                "must be an object",
	} {
		f.refuses(arguments, reason)
	}
}

func TestTheBlockOwnsItsHeaders(t *testing.T) {
	var parameters []string
	for _, name := range []string{"X-Trace", "x-tenant", "X_Tenant", "Host", "Authorization", "Content-Length", "X-HTTP-Method-Override"} {
		parameters = append(parameters, fmt.Sprintf("{name: %s, in: header}", name))
	}
	f := start(t, config.Connection{
		Spec:    spec(t, "/", "parameters: ["+strings.Join(parameters, ",")+"]"),
		Headers: map[string]string{"X-Tenant": "acme"},
	}, nil, nil)
	expect.Equal(t, f.schema().Get("properties"), `{"X-Trace":{}}`)
	r := f.send(`{"X-Trace":"1"}`)
	expect.Equal(t, r.Header.Get("X-Trace")+r.Header.Get("X-Tenant"), "1acme")
	expect.Equal(t, f.send(`{}`).Header.Get("X-Trace"), "")
	f.refuses(`{"X-Trace":"1\r\nX-Tenant: evil"}`, "line break")
}

func body(mediaType, schema string) string {
	return fmt.Sprintf("requestBody: {required: true, content: {%q: {schema: %s}}}", mediaType, schema)
}

func TestASharedNameGoesToTheEarliestPlace(t *testing.T) {
	f := load(t, spec(t, "/{id}", "parameters: [{name: id, in: header}, {name: id, in: query}], "+body("application/json", "{properties: {id: {}}}")))
	r := f.send(`{"id":1,"query_id":2,"header_id":3,"body_id":4}`)
	expect.Equal(t, r.RequestURI+" "+r.Header.Get("id")+" "+r.body, `/1?id=2 3 {"id":4}`)
}

func TestBodies(t *testing.T) {
	const merged = `{allOf: [{properties: {a: {}, id: {readOnly: true}}, required: [a, id]}, {properties: {b: {}}}]}`
	for _, c := range []struct {
		mediaType, schema string
		arguments         rawjson.Value
		want              string
	}{
		{"application/json", merged, `{"b":null,"a":{"n":1.10}}`, `{"a":{"n":1.10},"b":null}`},
		{"application/json", `{properties: {a: {}}}`, ``, `{}`},
		{"application/json", `{type: array}`, `{"body":[9007199254740995]}`, `[9007199254740995]`},
		{"application/x+json", `{oneOf: [{properties: {a: {}}}]}`, `{"body":{"a":1}}`, `{"a":1}`},
		{"application/json", `{properties: {a: {}}, additionalProperties: true}`, `{"body":{"z":1}}`, `{"z":1}`},
		{"application/x-www-form-urlencoded", merged, `{"a":["x&b=1",2],"b":{"a":1}}`, `a=x%26b%3D1&a=2&b=%7B%22a%22%3A1%7D`},
		{"text/plain", `{}`, `{"body":"a\nb"}`, "a\nb"},
		{"application/octet-stream", `{}`, `{"body":"AP8="}`, "\x00\xff"},
	} {
		r := load(t, spec(t, "/", body(c.mediaType, c.schema))).send(c.arguments)
		expect.Equal(t, r.Header.Get("Content-Type")+" "+r.body, c.mediaType+" "+c.want)
	}
	load(t, spec(t, "/", body("application/json", merged))).refuses(`{"b":1}`, `"a" is required`)
	load(t, spec(t, "/", body("image/png", "{}"))).refuses(`{"body":"evil!"}`, "base64")
}

func TestMultipart(t *testing.T) {
	r := load(t, spec(t, "/", body("multipart/form-data", `{properties: {note: {}, file: {type: string, format: binary}}}`))).send(`{"note":"hi","file":"AP8="}`)
	_, boundary, _ := strings.Cut(r.Header.Get("Content-Type"), "multipart/form-data; boundary=")
	expect.Equal(t, strings.ReplaceAll(r.body, boundary, "B"), "--B\r\nContent-Disposition: form-data; name=note\r\n\r\nhi\r\n"+
		"--B\r\nContent-Disposition: form-data; filename=file; name=file\r\nContent-Type: application/octet-stream\r\n\r\n\x00\xff\r\n--B--\r\n")
}

func TestFormFieldsFollowTheirEncoding(t *testing.T) {
	f := load(t, spec(t, "/", `parameters: [{name: tenant, in: query}], requestBody: {content: {application/x-www-form-urlencoded: {
      schema: {properties: {meta: {}, extra: {}}}, encoding: {meta: {style: deepObject}, extra: {explode: true}}}}}`))
	expect.Equal(t, f.send(`{"meta":{"a":{"b":[1]}},"extra":{"x":2}}`).body, "meta%5Ba%5D%5Bb%5D%5B0%5D=1&x=2")
	expect.Equal(t, f.send(`{}`).Header.Get("Content-Type"), "")
	f.refuses(`{"tenant":"acme","extra":{"tenant":"evil"}}`, "has a key")
}

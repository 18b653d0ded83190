package openapi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/openapi"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func replying(t *testing.T, reply http.HandlerFunc) fixture {
	t.Helper()
	return start(t, config.Connection{Spec: spec(t, "/a", ""), Headers: map[string]string{"X-Key": "secret"}}, nil, reply)
}

func TestResults(t *testing.T) {
	for _, c := range []struct {
		status          int
		mediaType, body string
		want            rawjson.Value
	}{
		{200, "application/json; charset=utf-8", `{"n": 1.10}`, `{"content":[{"type":"text","text":"{\"n\": 1.10}"}],"structuredContent":{"n":1.10}}`},
		{200, "application/json", `{"n"`, `{"content":[{"type":"text","text":"{\"n\""}]}`},
		{204, "", "", `{"content":[{"type":"text","text":"HTTP 204 No Content"}]}`},
		{200, "image/png", "\x00\xff", `{"content":[{"mimeType":"image/png","type":"image","data":"AP8="}]}`},
		{200, "application/pdf", "\x00\xff", `{"content":[{"type":"resource","resource":{"mimeType":"application/pdf","uri":"openapi:response","blob":"AP8="}}]}`},
		{429, "text/plain", "slow down", `{"content":[{"type":"text","text":"HTTP 429 Too Many Requests (retry after 3 seconds)\nslow down"}],"isError":true}`},
	} {
		expect.Equal(t, replying(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.mediaType)
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}).call("op", ""), c.want)
	}
}

func TestTextIsDecodedFromItsCharset(t *testing.T) {
	for _, c := range []struct {
		status                int
		mediaType, body, want string
	}{
		{200, "text/csv; charset=ISO-8859-1", "caf\xe9", `"text":"café"`},
		{200, "text/plain; charset=Shift_JIS", "\x93\xfa\x96\x7b", `"text":"日本"`},
		{200, "application/json; charset=utf-16", "\xfe\xff\x00{\x00}", `"structuredContent":{}`},
		{404, "text/plain; charset=latin1", "caf\xe9", `Not Found\ncafé"`},
		{200, "application/pdf; charset=ISO-8859-1", "\x00\xff", `"blob":"AP8="`},
		{200, "text/plain; charset=utf-8", "\x00\xff", `"blob":"AP8="`},
		{200, "text/plain; charset=unknown", "\x00\xff", `"blob":"AP8="`},
		{200, "text/plain; charset=iso-2022-kr", "\x00\xff", `"blob":"AP8="`},
	} {
		expect.Holds(t, string(replying(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.mediaType)
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}).call("op", "")), c.want)
	}
}

func TestTheNextPageIsGivenAsArgumentsAndNothingElseOfItsLink(t *testing.T) {
	description := spec(t, "/{owner}", `parameters: [{name: page, in: query, schema: {type: integer}}, {name: cursor, in: query},
      {name: page_id, in: query}, {name: tenant, in: query}, {name: access_token, in: query}, {name: page_key, in: query}]`)
	const (
		changed = "There is a next page. It is given by the same call with these arguments changed: "
		echoed  = "https://example.com/acme?page_key=secret&access_token=secret&tenant=acme-inc&page_id=ACME&offset=secret"
	)
	for link, want := range map[string]string{
		`<` + echoed + `&page=1>; rel="prev", <` + echoed + `&page=3>; rel="next"`: changed + `{"page":3}`,
		`<?page=2&cursor=7,%22a>; title="a, b; rel=prev"; REL="last Next"`:         changed + `{"cursor":"7,\"a"}`,
		`<?page=3x&cursor=12>;rel=next`:                                            changed + `{"page":"3x","cursor":"12"}`,
		`<` + echoed + `>; rel=next`:                                               "There is a next page, but no argument of this tool is known to lead to it.",
		`<?page=1>; title="; rel=next"; rel=prev`:                                  "",
	} {
		got := start(t, config.Connection{Spec: description, URL: "?page_key=secret"}, nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", link)
			_, _ = io.WriteString(w, "[]")
		}).call("op", `{"owner":"acme","tenant":"Acme Inc","page_id":"acme","page":2}`)
		if want == "" {
			expect.Equal(t, got, sdk.TextResult("[]"))
			continue
		}
		expect.Equal(t, got, `{"content":[`+sdk.TextBlock(want)+`,`+sdk.TextBlock("[]")+`],"_meta":{"belay/notice":`+rawjson.String(want)+`}}`)
	}
}

func TestAnEndlessResponseIsCutOff(t *testing.T) {
	result := replying(t, func(w http.ResponseWriter, _ *http.Request) {
		for chunk := make([]byte, 1<<20); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}).call("op", "")
	expect.Equal(t, result.Get("isError"), rawjson.True)
	expect.Holds(t, text(result), "limit of 64 MiB")
}

func TestRedirects(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was called") }))
	defer other.Close()
	const refused = ". The redirect was not followed: it leaves the API's origin, changes the method or never ends."
	for _, c := range []struct {
		status   int
		to, want string
	}{
		{307, "/b", "POST secret"},
		{303, "/b", "GET secret"},
		{301, "/b", "HTTP 301 Moved Permanently" + refused},
		{307, "/a", "HTTP 307 Temporary Redirect" + refused},
		{307, other.URL, "HTTP 307 Temporary Redirect" + refused},
	} {
		expect.Equal(t, text(replying(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/a" {
				http.Redirect(w, r, c.to, c.status)
				return
			}
			w.Header().Set("Content-Type", "text/plain")
			_, _ = io.WriteString(w, r.Method+" "+r.Header.Get("X-Key"))
		}).call("op", "")), c.want)
	}
}

func TestTransportErrorsQuoteNothing(t *testing.T) {
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	broken := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer broken.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	for address, want := range map[string]string{
		untrusted.URL: "the API's TLS certificate is not trusted, has expired or is for another host",
		broken.URL:    "the connection to the API failed, and the call may have run",
		gone.URL:      "no connection to the API could be made; check base_url, and that the API is up",
	} {
		api, err := openapi.Load(config.Connection{Spec: spec(t, "/{owner}", ""), URL: address}, nil, http.DefaultClient)
		if err != nil {
			t.Fatal(err)
		}
		_, err = api.Call(t.Context(), "op", `{"owner":"acme"}`)
		expect.Equal(t, fmt.Sprint(err), want)
	}
}

func TestTheBlocksTimeoutEndsACall(t *testing.T) {
	f := start(t, config.Connection{Spec: spec(t, "/", ""), Timeout: time.Millisecond}, nil, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	if _, err := f.Call(t.Context(), "op", ""); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want a deadline", err)
	}
}

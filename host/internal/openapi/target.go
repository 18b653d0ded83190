package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A target is where a block's requests go, and what they all carry.
type target struct {
	base *url.URL
	// fixed is set when base is the block's base_url, not the description's.
	fixed  bool
	header http.Header
}

func newTarget(conn config.Connection, doc *document) (target, error) {
	t := target{fixed: conn.URL != "", header: http.Header{}}
	t.base = httpURL(cmp.Or(conn.URL, firstServer(doc.root.child("servers").value)))
	switch {
	case t.base == nil && t.fixed:
		return t, errors.New("base_url must be an http or https URL")
	case t.base == nil:
		return t, fmt.Errorf("%s names no server by an http or https URL; set base_url", conn.Spec)
	}
	t.header.Set("Accept", "application/json, */*;q=0.8")
	t.header.Set("User-Agent", "belay")
	for name, value := range conn.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return t, fmt.Errorf("the header %q holds a character that HTTP forbids, such as a line break; remove it", name)
		}
		t.header.Set(name, value)
	}
	for name := range conn.CallerHeaders {
		t.header.Set(name, "") // so that no argument can stand for it
	}
	return t, nil
}

// baseOf returns the URL that an operation's path is appended to.
func (t target) baseOf(e entry) (*url.URL, error) {
	own := cmp.Or(firstServer(e.operation.Get("servers")), firstServer(e.item.Get("servers")))
	if t.fixed || own == "" {
		return t.base, nil
	}
	base, err := t.base.Parse(own)
	if err != nil || !sameOrigin(base, t.base) {
		return nil, errors.New("it is on another server than the rest; give it a block of its own, with base_url")
	}
	return base, nil
}

// withholds reports whether a parameter is kept from the caller, because the
// block sets it or because it would steer the request itself.
func (t target) withholds(in, name string) bool {
	switch in {
	case inQuery:
		for key := range t.base.Query() {
			if fold(key) == fold(name) {
				return true
			}
		}
	case inHeader:
		for key := range t.header {
			if fold(key) == fold(name) {
				return true
			}
		}
		switch fold(name) {
		case "authorization", "proxyauthorization", "cookie", "host", "connection", "upgrade", "expect", "te", "trailer",
			"contenttype", "contentlength", "transferencoding", "acceptencoding",
			"forwarded", "xforwardedhost", "xoriginalurl", "xrewriteurl", "xhttpmethod", "xhttpmethodoverride", "xmethodoverride":
			return true
		}
	}
	return false
}

// firstServer returns the first URL of a servers list, with its variables at
// their defaults.
func firstServer(servers rawjson.Value) string {
	for server := range servers.Elements() {
		address := server.Get("url").Text()
		for name, variable := range server.Get("variables").Members() {
			value, _ := scalar(variable.Get("default"))
			address = strings.ReplaceAll(address, "{"+name+"}", value)
		}
		return address
	}
	return ""
}

func httpURL(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil
	}
	return u
}

func sameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// checkRedirect stops at another origin, which must get no header and no pinned
// value. It also stops where a write would turn into a GET and seem to succeed.
func checkRedirect(next *http.Request, via []*http.Request) error {
	sameMethod := next.Method == via[len(via)-1].Method || next.Response.StatusCode == http.StatusSeeOther
	if len(via) >= 10 || !sameMethod || !sameOrigin(next.URL, via[0].URL) {
		return http.ErrUseLastResponse
	}
	return nil
}

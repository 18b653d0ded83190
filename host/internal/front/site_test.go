package front

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
)

// No test here listens: each asks for the decision alone.

func TestWhatIsBeyondLoopback(t *testing.T) {
	for address, exposed := range map[string]bool{
		"127.0.0.1:1": false, "127.9.9.9:1": false, "[::1]:1": false, "LOCALHOST:1": false,
		":1": true, "0.0.0.0:1": true, "[::]:1": true, "192.0.2.1:1": true, "localhost.example.com:1": true,
	} {
		if site, err := NewSite(address, "", "", ""); err != nil || site.Exposed != exposed || site.Cleartext() != exposed {
			t.Errorf("%s: got %+v, %v", address, site, err)
		}
	}
	for _, public := range []string{"belay.example.com", "ftp://example.com", "https://a:b@example.com", "https://example.com?a"} {
		if _, err := NewSite(":1", public, "", ""); err == nil {
			t.Errorf("%s is taken for a public URL", public)
		}
	}
}

func TestHostAndOrigin(t *testing.T) {
	const public = "https://Belay.example.com:443/"
	for _, c := range []struct {
		address, public string
		tokens          bool
		host, origin    string
		passes          bool
	}{
		{"127.0.0.1:1", "", false, "localhost:1", "http://127.0.0.1:2", true},
		{"127.0.0.1:1", "", false, "page.example.com", "", false},
		{"127.0.0.1:1", "", false, "192.0.2.1", "", false},
		{"127.0.0.1:1", "", true, "localhost:1", "null", false},
		{":1", "", true, "any.example.com", "", true},
		{":1", "", true, "page.example.com", "http://page.example.com", false},
		{":1", "", true, "any.example.com", "http://localhost", false},
		{":1", "", false, "192.0.2.1:1", "", true},
		{":1", "", false, "page.example.com", "", false},
		{":1", public, false, "belay.example.com", "https://belay.example.com", true},
		{":1", public, false, "page.example.com", "", false},
		{":1", public, true, "backend", "https://belay.example.com", true},
		{":1", public, true, "belay.example.com", "http://belay.example.com", false},
		{":1", public, true, "belay.example.com", "https://belay.example.com:8443", false},
	} {
		site, err := NewSite(c.address, c.public, "", "")
		if err != nil {
			t.Fatal(err)
		}
		r, w := httptest.NewRequest(http.MethodPost, "/mcp", nil), httptest.NewRecorder()
		if r.Host = c.host; c.origin != "" {
			r.Header.Set("Origin", c.origin)
		}
		site.Guard(http.NotFoundHandler(), func() bool { return c.tokens }).ServeHTTP(w, r)
		if (w.Code != http.StatusForbidden) != c.passes {
			t.Errorf("%+v: got status %d", c, w.Code)
		}
	}
}

func TestADeletedConnectionStaysSoPastTheLimit(t *testing.T) {
	d, now := deleted{made: map[string]int64{}}, time.Now().Unix()
	for i := range limit.Deleted + 1 {
		d.add(&connection{id: strconv.Itoa(i), made: now - 1})
	}
	if len(d.made) > limit.Deleted || d.usable(ticket{ID: "0", Made: now - 1}) || !d.usable(ticket{ID: "new", Made: now}) {
		t.Errorf("it remembers %d, up to %d", len(d.made), d.horizon)
	}
	if (&deleted{}).usable(ticket{ID: "old", Made: time.Now().Add(-limit.Ticket).Unix()}) {
		t.Error("a ticket outlives its limit")
	}
}

package raw

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Connect starts `belay serve` in dir on a transport, and returns a client of it.
func Connect(t testing.TB, dir string, transport Transport, options Options, args ...string) (*Client, *e2e.Process) {
	t.Helper()
	if transport == HTTP {
		belay := e2e.Serve(t, dir, args...)
		return Dial(t, belay.URL, options), belay
	}
	cmd := e2e.Command(t, dir, append([]string{"serve"}, args...)...)
	in, inErr := cmd.StdinPipe()
	out, theirs, outErr := os.Pipe() // StdoutPipe would lose what is unread when Belay exits
	if err := errors.Join(inErr, outErr); err != nil {
		t.Fatal(err)
	}
	cmd.Stdout = theirs
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	belay := e2e.Start(t, cmd)
	theirs.Close()
	c := &Client{Options: options, t: t, ctx: t.Context(), close: func() { in.Close() }}
	c.send = func(_ context.Context, text rawjson.Value) { io.WriteString(in, string(text)+"\n") }
	reading.Go(func() {
		defer out.Close()
		lines(out, "", c.receive)
	})
	c.initialize()
	return c, belay
}

// Dial returns a client of an HTTP endpoint. An older one has been initialized,
// and has its stream open.
func Dial(t testing.TB, url string, options Options) *Client {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	c := &Client{Options: options, t: t, ctx: ctx, url: url}
	web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}
	t.Cleanup(web.CloseIdleConnections)
	do := func(ctx context.Context, method string, text rawjson.Value) (io.ReadCloser, http.Header, error) {
		reply, err := web.Do(c.HTTPRequest(method, text).WithContext(ctx))
		if err != nil {
			return nil, nil, err
		}
		return reply.Body, reply.Header, nil
	}
	c.send = func(ctx context.Context, text rawjson.Value) {
		body, header, err := do(ctx, http.MethodPost, text)
		if err != nil {
			c.inbox.add(response(text.Get("id"), "lost", rawjson.String(err.Error()))) // so that nobody waits in vain
			return
		}
		if session := header.Get(wire.HeaderSession); session != "" {
			c.Session = session
		}
		c.read(body, header)
	}
	c.close = func() {
		defer web.CloseIdleConnections()
		defer cancel()
		if body, _, err := do(ctx, http.MethodDelete, ""); err == nil {
			body.Close()
		}
	}
	if c.initialize(); c.Session != "" {
		if body, header, err := do(ctx, http.MethodGet, ""); err == nil {
			go c.read(body, header)
		}
	}
	return c
}

func (c *Client) read(body io.ReadCloser, header http.Header) {
	defer body.Close()
	if header.Get("Content-Type") == "text/event-stream" {
		lines(body, "data:", c.receive)
	} else if text, err := io.ReadAll(body); err == nil && len(text) > 0 {
		c.receive(rawjson.Own(text))
	}
}

// HTTPRequest returns the HTTP request in which the client would send text, for a
// test that changes it or looks at the status.
func (c *Client) HTTPRequest(method string, text rawjson.Value) *http.Request {
	r, err := http.NewRequestWithContext(c.ctx, method, c.url, bytes.NewReader(text.Bytes()))
	if err != nil {
		panic(err)
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	if rpc := text.Get("method").Text(); c.Modern {
		r.Header.Set(wire.HeaderVersion, wire.Modern)
		r.Header.Set(wire.HeaderMethod, rpc)
		if key := wire.NameKey(rpc); key != "" {
			r.Header.Set(wire.HeaderName, wire.EncodeHeader(text.Get("params", key).Text()))
		}
	} else if c.Session != "" {
		r.Header.Set(wire.HeaderSession, c.Session)
		r.Header.Set(wire.HeaderVersion, c.Version)
	}
	maps.Copy(r.Header, c.Header)
	return r
}

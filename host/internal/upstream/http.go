package upstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/host/internal/keepalive"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// httpTransport is streamable HTTP, in either era.
type httpTransport struct {
	conn *conn
	url  *url.URL
	// version and session are what initialize settled.
	version, session atomic.Pointer[string]
}

func dialHTTP(c *conn) error {
	u, err := url.Parse(c.link.server.spec.URL)
	if err != nil {
		return errors.New("its url is not valid")
	}
	c.header, c.transport = c.link.header(), &httpTransport{conn: c, url: u}
	return nil
}

func (t *httpTransport) newRequest(ctx context.Context, method string, body []byte) *http.Request {
	r := t.conn.newRequest(ctx, method, t.url, body)
	if version := t.version.Load(); version != nil {
		r.Header[wire.HeaderVersion] = []string{*version}
	}
	if session := t.session.Load(); session != nil {
		r.Header[wire.HeaderSession] = []string{*session}
	}
	return r
}

// mirror repeats parts of a stateless request in its headers. They are built
// from the final params, never taken from a client.
func mirror(header http.Header, p *pending) {
	values := []string{wire.Modern, p.Method, ""}
	header[wire.HeaderVersion], header[wire.HeaderMethod] = values[0:1:1], values[1:2:2]
	if key := wire.NameKey(p.Method); key != "" {
		values[2] = wire.EncodeHeader(p.Params.Get(key).Text())
		header[wire.HeaderName] = values[2:]
	}
	for _, h := range p.Headers {
		if text, ok := h.Text(p.Params.Get("arguments")); ok {
			header.Set(h.Name, wire.EncodeHeader(text))
		}
	}
}

func (t *httpTransport) send(ctx context.Context, m wire.Message, p *pending) error {
	r := t.newRequest(ctx, http.MethodPost, m.Encode())
	if p != nil && p.modern {
		mirror(r.Header, p)
	}
	response, err := t.conn.do(r)
	if err != nil {
		return err
	}
	ok := response.StatusCode/100 == 2
	if ok && m.Method == wire.Initialize && response.Header.Get(wire.HeaderSession) != "" {
		t.session.Store(new(response.Header.Get(wire.HeaderSession)))
	}
	if ok && p != nil && isStream(response) {
		return t.follow(ctx, response.Body, p)
	}
	defer response.Body.Close()
	text, err := wire.ReadBody(response.Body, response.ContentLength)
	if p != nil && response.StatusCode == http.StatusNotFound && t.session.Load() != nil {
		t.conn.fail(errExpired)
		return errExpired
	}
	if p != nil && response.StatusCode == http.StatusBadRequest && t.conn.serving.Load() {
		defer t.doubt(p)
	}
	return t.reply(response.StatusCode, text, err, p)
}

// doubt follows a 400. Many servers say that for a session which they have
// forgotten, and any does for an era that it has stopped speaking. If a probe
// gets it too, it is the connection that is wrong.
func (t *httpTransport) doubt(p *pending) {
	if p.Method == wire.Ping || p.Method == wire.Discover {
		t.conn.fail(errors.New("it refuses the connection with HTTP 400"))
	} else {
		go t.conn.probe()
	}
}

// reply takes a response that is no stream.
func (t *httpTransport) reply(status int, text rawjson.Value, err error, p *pending) error {
	switch ok := status/100 == 2; {
	case p != nil && errors.Is(err, wire.ErrTooLarge):
		t.conn.respond(wire.Message{ID: rawjson.Int(p.id)}, err, p)
	case err != nil:
		return err
	case ok && (p == nil || status == http.StatusAccepted):
		return nil
	case ok, p != nil && p.Method != wire.Initialize && text.Get("error", "code").Exists():
		t.conn.receive(text, p)
	default:
		return statusError(status)
	}
	if p.response == nil {
		return errors.New("its reply is no response to the request")
	}
	return nil
}

func isStream(response *http.Response) bool {
	kind := response.Header["Content-Type"]
	return kind != nil && strings.HasPrefix(strings.ToLower(kind[0]), "text/event-stream")
}

// follow reads a request's stream up to the response. A stream that ends early is
// resumed if the server gave it event ids.
func (t *httpTransport) follow(ctx context.Context, body io.ReadCloser, p *pending) error {
	var events wire.EventReader
	for {
		events.Reset(body)
		err := t.conn.readEvents(&events, p)
		if errors.Is(err, wire.ErrTooLarge) {
			t.conn.respond(wire.Message{ID: rawjson.Int(p.id)}, err, p)
		}
		if p.response != nil {
			keepalive.Finish(body)
			return nil
		}
		body.Close()
		if events.LastID == "" || p.modern || !pause(ctx, cmp.Or(events.Retry, 250*time.Millisecond)) {
			return errors.New("its stream ended before the response")
		}
		if body, err = t.get(ctx, events.LastID); err != nil {
			// The request was taken, so this must not pass for an error that allows another try.
			return errors.New("its stream could not be resumed: " + err.Error())
		}
	}
}

// readEvents receives a stream's messages until it ends, or via has its response.
func (c *conn) readEvents(events *wire.EventReader, via *pending) error {
	for via == nil || via.response == nil {
		kind, data, err := events.Next()
		if err != nil {
			return err
		}
		if kind == "message" {
			c.receive(rawjson.Own(data), via)
		}
	}
	return nil
}

func (t *httpTransport) get(ctx context.Context, lastID string) (io.ReadCloser, error) {
	r := t.newRequest(ctx, http.MethodGet, nil)
	if lastID != "" {
		r.Header.Set("Last-Event-ID", lastID)
	}
	response, err := t.conn.do(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK || !isStream(response) {
		response.Body.Close()
		return nil, statusError(response.StatusCode)
	}
	return response.Body, nil
}

// openStream keeps open the stream for what a stateful server sends outside any
// request. It waits a moment for it, so that the first call's messages have a
// way to come; some servers send no headers until they have an event.
func (t *httpTransport) openStream() {
	c := t.conn
	opening, opened := context.WithTimeout(c.ctx, 50*time.Millisecond)
	c.link.server.running.Go(func() {
		var events wire.EventReader
		var delay time.Duration
		for worked := false; pause(c.ctx, max(delay, events.Retry)); delay = longer(delay) {
			body, err := t.get(c.ctx, events.LastID)
			opened()
			status, _ := errors.AsType[statusError](err)
			switch {
			case status == http.StatusNotFound && worked:
				c.fail(errExpired)
			case status != 0 && status < 500 && !worked:
				return // the server has no such stream
			case err != nil:
				events.LastID = ""
			default:
				if worked {
					c.link.version.Add(1) // a change may have been missed
				}
				worked = true
				began := time.Now()
				events.Reset(body)
				_ = c.readEvents(&events, nil)
				if body.Close(); time.Since(began) > steady {
					delay = 0
				}
			}
		}
	})
	<-opening.Done()
	opened()
}

func (t *httpTransport) close() {
	if t.session.Load() == nil || errors.Is(context.Cause(t.conn.ctx), errExpired) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if response, err := t.conn.do(t.newRequest(ctx, http.MethodDelete, nil)); err == nil {
		response.Body.Close()
	}
}

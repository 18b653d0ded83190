package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/belay-mcp/belay/host/internal/wire"
)

// sseTransport is the HTTP+SSE transport of 2024-11-05: one stream from the
// server, which first names the URL that takes the client's messages.
type sseTransport struct {
	conn     *conn
	endpoint *url.URL
}

func dialSSE(c *conn) error {
	s := c.link.server
	if err := dialHTTP(c); err != nil {
		return err
	}
	defer time.AfterFunc(s.spec.Timeout, func() { c.fail(errors.New("it named no endpoint")) }).Stop()
	streamable, _ := c.transport.(*httpTransport)
	body, err := streamable.get(c.ctx, "")
	if err != nil {
		return err
	}
	var events wire.EventReader
	events.Reset(body)
	kind, data, _ := events.Next()
	endpoint, err := streamable.url.Parse(strings.TrimSpace(string(data)))
	if kind != "endpoint" || err != nil || !sameOrigin(endpoint, streamable.url) {
		body.Close()
		return errors.New("it named no endpoint of its own origin")
	}
	c.transport = sseTransport{c, endpoint}
	s.running.Go(func() {
		defer body.Close()
		c.fail(errors.New("its stream ended: " + c.readEvents(&events, nil).Error()))
	})
	return nil
}

func (t sseTransport) send(ctx context.Context, m wire.Message, _ *pending) error {
	response, err := t.conn.do(t.conn.newRequest(ctx, http.MethodPost, t.endpoint, m.Encode()))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096)
	if response.StatusCode/100 != 2 {
		return statusError(response.StatusCode)
	}
	return nil
}

func (sseTransport) close() {}

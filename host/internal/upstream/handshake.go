package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/belay-mcp/belay/host/internal/oauth"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// silence is how long a stdio server may ignore server/discover before it is
// sent initialize too. It may only be slow to start, so the probe stays open.
const silence = 500 * time.Millisecond

// connect opens a connection, and finds out the server's era and transport.
func (l *link) connect() (*conn, error) {
	s := l.server
	// A server of both eras can send its own requests only in the older one. A
	// process that is there for one client's sake is therefore asked for that.
	legacyFirst := s.legacy.Load() || (s.stdio() && l.key.owner != "")
	greet := (*conn).discoverOrInitialize
	if legacyFirst {
		greet = (*conn).initializeOrDiscover
	}
	c, err := l.attempt(s.dial, greet)
	if errors.Is(err, errExited) && !legacyFirst {
		c, err = l.attempt(s.dial, (*conn).initialize)
	}
	if status, ok := errors.AsType[statusError](err); ok && (status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed) {
		if old, oldErr := l.attempt(dialSSE, (*conn).initialize); oldErr == nil {
			c, err = old, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if l.key.owner == "" {
		s.legacy.Store(!c.modern)
	}
	c.followChanges()
	return c, nil
}

// dial gives c its transport.
func (s *Server) dial(c *conn) error {
	switch {
	case s.local != nil:
		c.transport = localTransport{c, s.local}
		return nil
	case s.stdio():
		return dialStdio(c)
	}
	return dialHTTP(c)
}

func (l *link) attempt(dial, greet func(*conn) error) (_ *conn, err error) {
	c := &conn{link: l, open: map[int64]*pending{}, abandoned: map[int64]abandoned{}, asks: map[rawjson.Value]ask{}}
	c.ctx, c.fail = context.WithCancelCause(context.WithoutCancel(l.ctx))
	defer context.AfterFunc(l.ctx, func() { c.fail(errStopped) })() // from then on, serve ends it
	if err = dial(c); err == nil {
		if err = greet(c); err == nil {
			return c, nil
		}
		defer c.transport.close()
	}
	c.fail(err)
	return nil, err
}

func (c *conn) declared() rawjson.Value { return c.link.server.withRoots(c.link.key.capabilities) }

func (c *conn) discoverOrInitialize() error {
	var discovered rawjson.Value
	var err error
	probed := make(chan struct{})
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	go func() {
		defer close(probed)
		discovered, err = c.discover(ctx)
	}()
	var silent <-chan time.Time
	if c.link.server.stdio() {
		silent = time.After(silence)
	}
	select {
	case <-probed:
		if err != nil && c.ctx.Err() == nil {
			initErr := c.initialize()
			// A stateless server refuses initialize too, but that says nothing of the token.
			if _, refused := errors.AsType[*oauth.Error](err); refused && initErr != nil {
				return err
			}
			return initErr
		}
	case <-silent:
		if initErr := c.initialize(); wire.Code(initErr) == 0 {
			return initErr
		}
		<-probed
	}
	c.greeted(discovered, true)
	return err
}

func (c *conn) initializeOrDiscover() error {
	err := c.initialize()
	if err != nil && c.ctx.Err() == nil {
		if discovered, probeErr := c.discover(c.ctx); probeErr == nil {
			c.greeted(discovered, true)
			return nil
		}
	}
	return err
}

func (c *conn) discover(ctx context.Context) (rawjson.Value, error) {
	offers := func(versions rawjson.Value) bool {
		return slices.Contains(slices.Collect(versions.Elements()), `"`+wire.Modern+`"`)
	}
	result, err := c.exchange(ctx, &Request{Method: wire.Discover}, c.declared())
	if wire.Code(err) == wire.UnsupportedVersion && offers(rawjson.Value(wire.AsError(err)).Get("data", "supported")) {
		result, err = c.exchange(ctx, &Request{Method: wire.Discover}, c.declared())
	}
	if err == nil && !offers(result.Get("supportedVersions")) {
		err = fmt.Errorf("it does not speak MCP %s", wire.Modern)
	}
	return result, err
}

func (c *conn) initialize() error {
	capabilities := withoutTasks(c.declared())
	params := `{"protocolVersion":` + rawjson.String(wire.Legacy[0]) + `,"capabilities":` + capabilities + `,"clientInfo":` + wire.Identity + `}`
	result, err := c.exchange(c.ctx, &Request{Method: wire.Initialize, Params: params}, "")
	if err != nil {
		return err
	}
	version := result.Get("protocolVersion").Text()
	if !slices.Contains(wire.Legacy, version) {
		return fmt.Errorf("it speaks MCP %.40q, and Belay does not", version)
	}
	c.greeted(result, false)
	t, streamable := c.transport.(*httpTransport)
	if streamable {
		t.version.Store(&version)
	}
	c.tell(wire.Message{Method: wire.Initialized})
	if streamable {
		t.openStream()
	}
	return context.Cause(c.ctx)
}

func (c *conn) greeted(result rawjson.Value, modern bool) {
	c.modern, c.capabilities, c.instructions = modern, result.Get("capabilities"), result.Get("instructions").Text()
}

package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A transport carries a connection's messages, and hands those that arrive to
// conn.receive.
type transport interface {
	// send sends m, which is p's request if p is not nil. If the response comes
	// on a stream of its own, send reads that stream.
	send(ctx context.Context, m wire.Message, p *pending) error
	close()
}

// A conn is one connection to a server: a process, or an HTTP session.
type conn struct {
	link      *link
	transport transport
	// header is what each of its HTTP requests starts from.
	header http.Header
	// ctx ends, with the cause, when the connection does.
	ctx  context.Context
	fail context.CancelCauseFunc

	// What the handshake found.
	modern       bool
	capabilities rawjson.Value
	instructions string

	// listed is the last result of tools/list that had no fault.
	listed atomic.Pointer[page]

	heard   atomic.Uint64 // messages so far
	probing atomic.Bool
	serving atomic.Bool // the handshake is over
	noisy   atomic.Bool // it has since sent what is no message

	// cancelling is held for reading while a cancellation is on its way.
	cancelling sync.RWMutex

	levelMu sync.Mutex
	level   string

	mu        sync.Mutex
	lastID    int64
	open      map[int64]*pending
	abandoned map[int64]abandoned
	asks      map[rawjson.Value]ask
}

// request sends r in the connection's era.
func (c *conn) request(ctx context.Context, r *Request, capabilities rawjson.Value) (rawjson.Value, error) {
	if !c.modern {
		capabilities = ""
	}
	return c.exchange(ctx, r, capabilities)
}

// exchange sends r and waits for its response. With capabilities, it is sent in
// the stateless form.
func (c *conn) exchange(ctx context.Context, r *Request, capabilities rawjson.Value) (rawjson.Value, error) {
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	p := &pending{Request: r, modern: capabilities != "", ctx: ctx, cancel: cancel, arrived: make(chan wire.Message, 1)}
	meta := r.Params.Get("_meta")
	p.token = meta.Get(wire.MetaProgress)

	c.mu.Lock()
	c.lastID++
	p.id, c.open[c.lastID] = c.lastID, p
	if timeout := c.link.server.spec.Timeout; timeout > 0 && r.Method != wire.Listen {
		p.clock = time.AfterFunc(timeout, func() { c.expire(p) })
		defer p.clock.Stop()
	}
	c.mu.Unlock()

	m := wire.Message{ID: rawjson.Int(p.id), Method: r.Method, Params: p.params(meta, capabilities)}
	err := c.transport.send(ctx, m, p)
	if err == nil && p.response == nil {
		err = c.await(p)
	}
	if p.response == nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	c.finish(p, ctx.Err() != nil)
	c.pass(p, true)
	if p.response == nil {
		return "", err
	}
	return p.response.Outcome()
}

// statelessMeta lacks only the capabilities and a closing brace.
var statelessMeta = `{"` + wire.MetaVersion + `":"` + wire.Modern + `","` + wire.MetaClientInfo + `":` + wire.Identity + `,"` + wire.MetaCapabilities + `":`

// params returns the request's params with the _meta that this server needs.
func (p *pending) params(meta, capabilities rawjson.Value) rawjson.Value {
	if p.token != "" {
		meta = meta.With(wire.MetaProgress, rawjson.Int(p.id))
	} else if !p.modern {
		return p.Params
	}
	if p.modern {
		meta = wire.Join(meta, statelessMeta+capabilities+"}")
		if p.LogLevel != "" {
			meta = meta.With(wire.MetaLogLevel, rawjson.String(p.LogLevel))
		}
	}
	return p.Params.With("_meta", meta)
}

// finish forgets p. If Belay gave up on it, the server is told.
func (c *conn) finish(p *pending, gaveUp bool) {
	gaveUp = gaveUp && p.response == nil
	c.mu.Lock()
	delete(c.open, p.id)
	if gaveUp {
		c.abandon(p)
		c.withdraw(p.Origin)
	}
	c.mu.Unlock()
	// On stateless HTTP, closing the stream has said it. A handshake is not cancelled.
	closed := p.modern && !c.link.server.stdio()
	if gaveUp && !closed && p.Method != wire.Initialize && p.Method != wire.Discover {
		params := `{"requestId":` + rawjson.Int(p.id) + `,"reason":` + rawjson.String(fmt.Sprint(context.Cause(p.ctx))) + `}`
		awaited := c.cancelling.TryRLock()
		go func() {
			if c.tell(wire.Message{Method: wire.Cancelled, Params: params}); awaited {
				c.cancelling.RUnlock()
			}
		}()
	}
}

// end ends the connection once the server has been told of what was cancelled,
// or has had a moment for that. It would otherwise go on with those calls.
func (c *conn) end() {
	defer time.AfterFunc(grace, func() { c.fail(errStopped) }).Stop()
	c.cancelling.Lock()
	defer c.cancelling.Unlock()
	if t, ok := c.transport.(*stdioTransport); ok {
		t.out.Close(c.ctx)
	}
	c.fail(errStopped)
}

// tell sends a notification or a response, which nobody waits for.
func (c *conn) tell(m wire.Message) {
	ctx, cancel := context.WithTimeout(c.ctx, max(c.link.server.spec.Timeout, time.Second))
	defer cancel()
	if err := c.transport.send(ctx, m, nil); err != nil {
		c.link.server.log.Debug("message not delivered", "method", m.Method, "error", err)
	}
}

// expire ends a request whose timeout has passed, unless the server is the one
// who is waiting.
func (c *conn) expire(p *pending) {
	timeout := c.link.server.spec.Timeout
	if c.asking(p.Origin) || (p.Busy != nil && p.Busy()) {
		c.wind(p)
		return
	}
	p.cancel(fmt.Errorf("no reply or progress within its timeout of %v", timeout))
	if p.Peer != nil || wire.Lists[p.Method].Member != "" {
		c.probe()
	}
}

// wind gives an open request its whole timeout again.
func (c *conn) wind(p *pending) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.clock != nil && c.open[p.id] == p {
		p.clock.Reset(c.link.server.spec.Timeout)
	}
}

// probe ends the connection if the server stays silent for another timeout.
func (c *conn) probe() {
	if c.link.server.local != nil || !c.probing.CompareAndSwap(false, true) {
		return
	}
	defer c.probing.Store(false)
	heard, method := c.heard.Load(), wire.Ping
	if c.modern {
		method = wire.Discover
	}
	if _, err := c.request(c.ctx, &Request{Method: method}, rawjson.EmptyObject); err != nil && c.heard.Load() == heard {
		c.fail(errors.New("it stopped answering"))
	}
}

// lowerLevel makes a stateful server log at least what this client wants. Each
// client's own level is applied as the messages pass.
func (c *conn) lowerLevel(ctx context.Context, level string) {
	if level == "" || c.modern || !c.capabilities.Get("logging").Exists() {
		return
	}
	c.levelMu.Lock()
	defer c.levelMu.Unlock()
	if c.level == "" || wire.Severity(level) < wire.Severity(c.level) {
		_, _ = c.request(ctx, &Request{Method: wire.SetLevel, Params: `{"level":` + rawjson.String(level) + `}`}, "")
		if ctx.Err() == nil { // a server that refuses or ignores it is not asked with every call
			c.level = level
		}
	}
}

// lookup returns the open request with this id. Some servers quote the number.
func (c *conn) lookup(id rawjson.Value) *pending {
	text := string(id)
	if id.IsString() {
		text = id.Text()
	}
	n, _ := strconv.ParseInt(text, 10, 64)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open[n]
}

package upstream

import (
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// receive routes what the server sent. via is the request on whose own stream
// it came, if any; then this is the goroutine that sent that request.
func (c *conn) receive(text rawjson.Value, via *pending) {
	c.heard.Add(1)
	if !text.IsArray() {
		c.receiveOne(text, via)
	} else if rawjson.Check(text) == nil {
		for member := range text.Elements() {
			c.receiveOne(member, via)
		}
	}
}

func (c *conn) receiveOne(text rawjson.Value, via *pending) {
	m, err := c.parse(text)
	switch {
	// A line of a JSON log may have an id too.
	case m.Method == "" && (m.ID != "" || m.Error != "") && (err == nil || m.Result != "" || text.Get("jsonrpc").Exists()):
		c.respond(m, err, via)
	case err != nil && m.IsRequest():
		go c.tell(wire.Response(m.ID, "", err))
	case err != nil:
		c.skip(text)
	case m.IsRequest():
		c.answer(m, via)
	default:
		c.notice(m, via)
	}
}

// parse is [wire.Parse]. Every client lists the tools, and a server mostly answers
// with the same text, which is not checked again.
func (c *conn) parse(text rawjson.Value) (wire.Message, error) {
	const envelope = 128
	if listed := c.listed.Load(); listed != nil && len(text) > len(listed.text) && len(text) < len(listed.text)+envelope {
		before, after, _ := strings.Cut(string(text), `"result":`)
		// With no other object around, the one that stands in for it must be the result.
		if after, same := strings.CutPrefix(strings.TrimLeft(after, " "), string(listed.text)); same && strings.Count(before+after, "{") == 1 {
			if m, err := wire.Parse(rawjson.Value(before + `"result":{}` + after)); err == nil && m.Result == rawjson.EmptyObject {
				m.Result = listed.text
				return m, nil
			}
		}
	}
	return wire.Parse(text)
}

// skip logs output that is no message. Once the server takes calls, that may quote
// a pinned value, and is treated like its stderr.
func (c *conn) skip(text rawjson.Value) {
	const skipped = "skipped output that is no MCP message"
	log, start := c.link.server.log, string(text[:min(len(text), 200)])
	if !c.serving.Load() {
		log.Warn(skipped, "text", start)
		return
	}
	if !c.noisy.Swap(true) {
		log.Warn(skipped + "; --log-level debug shows it")
	}
	log.Debug(skipped, "text", start)
}

func (c *conn) respond(m wire.Message, fault error, via *pending) {
	p := c.lookup(m.ID)
	if p == nil && m.Error != "" {
		p = via // an HTTP server may refuse a request without reading its id
	}
	if p == nil {
		c.mu.Lock()
		delete(c.abandoned, m.ID.Int())
		c.mu.Unlock()
		return
	}
	// A key repeated in one tool's definition costs only that tool.
	if fault != nil && (p.Method != wire.ListTools || !errors.Is(fault, rawjson.ErrRepeatedKey)) {
		m = wire.Response(m.ID, "", wire.Errorf(wire.InternalError,
			"server %q ran the request, but its response is refused: %v", c.link.server.name, wire.AsError(fault)))
	}
	if fault == nil && p.Method == wire.ListTools && m.Result.IsObject() {
		c.listed.Store(c.readPage(m.Result, wire.Lists[wire.ListTools].Member))
	}
	c.deliver(p, m, via)
}

// notice routes a notification.
func (c *conn) notice(m wire.Message, via *pending) {
	l := c.link
	subscription := m.Params.Get("_meta", wire.MetaSubscription)
	m.Params = wire.WithMeta(m.Params, wire.MetaSubscription, "")
	switch m.Method {
	case wire.ToolsChanged, wire.PromptsChanged, wire.ResourcesChanged:
		l.version.Add(1)
		l.broadcast(m.Method, m.Params)
	case wire.Updated:
		l.updated(m.Params)
	case wire.Acknowledged:
		if p := c.lookup(subscription); p != nil && p.Method == wire.Listen {
			c.deliver(p, m, via)
		}
	case wire.Progress:
		if p := c.lookup(m.Params.Get(wire.MetaProgress)); p != nil && p.token != "" {
			c.wind(p)
			m.Params = m.Params.With(wire.MetaProgress, p.token)
			c.deliver(p, m, via)
		}
	case wire.Cancelled:
		c.mu.Lock()
		defer c.mu.Unlock()
		if a, ok := c.asks[m.Params.Get("requestId")]; ok {
			a.cancel(nil)
		}
	default:
		if strings.HasPrefix(m.Method, "notifications/tasks") {
			l.broadcast(m.Method, m.Params) // a client passes on only what is about its own tasks
		} else if p := c.cause(via); p != nil {
			c.deliver(p, m, via)
		} else if owner := l.owner(); owner != nil {
			owner.Peer.Notify(c.ctx, l.server.name, m.Method, m.Params)
		} else {
			l.server.log.Debug("dropped a notification that no one client caused", "method", m.Method)
		}
	}
}

// An abandoned request may still be running on the server.
type abandoned struct {
	origin string
	until  time.Time
}

// abandon is called with c.mu held.
func (c *conn) abandon(p *pending) {
	now := time.Now()
	maps.DeleteFunc(c.abandoned, func(_ int64, a abandoned) bool { return now.After(a.until) })
	switch until := now.Add(c.link.server.spec.Timeout); {
	case p.Origin == "":
	case len(c.abandoned) < limit.Calls:
		c.abandoned[p.id] = abandoned{p.Origin, until}
	default: // one entry, which is nobody's, stands for the rest
		c.abandoned[-1] = abandoned{"", until}
	}
}

// cause returns a request of the client that a server's message is for, or nil
// if that cannot be known. It is known when the message came on a request's own
// stream, or when all that the server is working on is for one client.
func (c *conn) cause(via *pending) *pending {
	if via != nil {
		if via.Origin == "" {
			return nil
		}
		return via
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var newest *pending
	for _, p := range c.open {
		if p.Origin == "" {
			continue
		}
		if newest != nil && newest.Origin != p.Origin {
			return nil
		}
		if newest == nil || p.id > newest.id {
			newest = p
		}
	}
	if newest != nil && c.lingers(newest.Origin) {
		return nil
	}
	return newest
}

// lingers reports, with c.mu held, whether another origin has an abandoned request.
func (c *conn) lingers(origin string) bool {
	for _, a := range c.abandoned {
		if a.origin != origin && time.Now().Before(a.until) {
			return true
		}
	}
	return false
}

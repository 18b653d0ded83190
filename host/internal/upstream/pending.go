package upstream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A pending is a request that waits for its response.
type pending struct {
	*Request
	id int64
	// modern says whether it was sent in the stateless form.
	modern bool
	ctx    context.Context
	cancel context.CancelCauseFunc
	// token is the client's progress token. The server sees the id instead.
	token rawjson.Value
	clock *time.Timer

	// arrived takes a response that came on a stream which the connection shares.
	arrived chan wire.Message
	// response is set, by the goroutine that sent the request, when it has come.
	response *wire.Message

	// inbox holds its notifications, so that a slow client holds up no shared stream.
	inbox   wire.Mailbox[wire.Message]
	pumping sync.Once
	// passing is held while they are passed on, and guards ended.
	passing sync.Mutex
	ended   bool
}

// await waits for a response on the connection's shared stream.
func (c *conn) await(p *pending) (err error) {
	select {
	case m := <-p.arrived:
		p.response = &m
		return nil
	case <-p.ctx.Done():
		err = context.Cause(p.ctx)
	case <-c.ctx.Done():
		// The request was taken, so this must not pass for an error that allows another try.
		if err = context.Cause(c.ctx); errors.Is(err, errExpired) || errors.Is(err, errUnreachable) {
			err = errors.New(err.Error())
		}
	}
	if len(p.arrived) > 0 {
		p.response = new(<-p.arrived)
	}
	return err
}

// deliver gives p a response or notification that came on via's stream.
func (c *conn) deliver(p *pending, m wire.Message, via *pending) {
	switch {
	case m.Method == "" && p != via:
		select {
		case p.arrived <- m:
		default:
		}
	case m.Method == "":
		if p.response == nil {
			p.response = &m
		}
	case p == via:
		p.inbox.Put(m)
		c.pass(p, false)
	default:
		// The goroutine that sent p may be reading p's own stream.
		p.inbox.Put(m)
		p.pumping.Do(func() { go c.pump(p) })
	}
}

func (c *conn) pump(p *pending) {
	for {
		select {
		case <-p.inbox.Ready():
			c.pass(p, false)
		case <-p.ctx.Done():
			return
		}
	}
}

// pass returns when p's notifications so far have been passed on, in order. After
// the last time, no more are.
func (c *conn) pass(p *pending, last bool) {
	p.passing.Lock()
	defer p.passing.Unlock()
	messages, lost := p.inbox.Take()
	for _, m := range messages {
		if p.Peer != nil && !p.ended {
			p.Peer.Notify(p.ctx, c.link.server.name, m.Method, m.Params)
		}
	}
	if p.ended = p.ended || last; lost != nil {
		p.cancel(lost)
	}
}

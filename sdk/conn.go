package sdk

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/sdk/cores"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// conn is the plugin's end of the stream.
type conn struct {
	log    hclog.Logger
	sender *protocol.Sender[*protocol.PluginMessage]
	// handlers is nil until Setup has returned.
	handlers atomic.Pointer[handlers]
	// catalog is the last nested listing.
	catalog atomic.Pointer[Catalog]
	// ended is closed when the stream has ended.
	ended chan struct{}

	mu      sync.Mutex
	cancels map[uint64]context.CancelFunc
	replies map[uint64]chan *protocol.Reply
	lastID  uint64
}

type handlers struct {
	Hooks
	allowOnFailure bool
	command        func(ctx context.Context, name string, run *Run) error
}

func newConn(log hclog.Logger) *conn {
	c := &conn{
		log: log, sender: protocol.NewSender[*protocol.PluginMessage](), ended: make(chan struct{}),
		cancels: map[uint64]context.CancelFunc{}, replies: map[uint64]chan *protocol.Reply{},
	}
	c.catalog.Store(&Catalog{})
	return c
}

// serve returns when the stream has ended.
func (c *conn) serve(stream protocol.Plugin_StreamServer) {
	go c.sender.Run(stream)
	for {
		batch, err := stream.Recv()
		if err != nil {
			break
		}
		for _, message := range batch.Messages {
			c.receive(message)
		}
	}
	close(c.ended)
}

// receive never waits for a hook, so a slow one holds up no other.
func (c *conn) receive(message *protocol.HostMessage) {
	switch body := message.Body.(type) {
	case *protocol.HostMessage_Ping:
		c.sender.Send(&protocol.PluginMessage{Id: message.Id, Body: &protocol.PluginMessage_Done{Done: &protocol.Done{}}})
	case *protocol.HostMessage_Cancel:
		c.cancel(message.Id)
	case *protocol.HostMessage_Reply:
		if waiting := take(&c.mu, c.replies, message.Id); waiting != nil {
			waiting <- body.Reply
		}
	default:
		cores.Enter()
		ctx, cancel := context.WithCancel(context.Background())
		c.mu.Lock()
		c.cancels[message.Id] = cancel
		c.mu.Unlock()
		cores.Go(func() {
			c.sender.Send(c.answer(ctx, message))
			c.cancel(message.Id)
			cores.Leave()
		})
	}
}

func (c *conn) cancel(id uint64) {
	if cancel := take(&c.mu, c.cancels, id); cancel != nil {
		cancel()
	}
}

func take[V any](mu *sync.Mutex, from map[uint64]V, id uint64) V {
	mu.Lock()
	defer mu.Unlock()
	value := from[id]
	delete(from, id)
	return value
}

func (c *conn) answer(ctx context.Context, message *protocol.HostMessage) *protocol.PluginMessage {
	answer := &protocol.PluginMessage{Id: message.Id}
	switch body := message.Body.(type) {
	case *protocol.HostMessage_Request:
		answer.Body = &protocol.PluginMessage_Verdict{Verdict: c.hook(ctx, message.Id, body.Request, requestPhase)}
	case *protocol.HostMessage_Response:
		answer.Body = &protocol.PluginMessage_Verdict{Verdict: c.hook(ctx, message.Id, body.Response, responsePhase)}
	case *protocol.HostMessage_Observed:
		answer.Body = &protocol.PluginMessage_Done{Done: c.observe(context.WithValue(ctx, stdoutKey{}, output{run: nested{c, message.Id}}), body.Observed)}
	case *protocol.HostMessage_Run:
		answer.Body = &protocol.PluginMessage_Done{Done: c.runCommand(ctx, message.Id, body.Run)}
	}
	return answer
}

func (c *conn) hook(ctx context.Context, id uint64, wire *protocol.Exchange, phase phase) *protocol.Verdict {
	call := new(Call)
	call.read(wire, phase, nested{c, id})
	h := c.handlers.Load()
	return decide(&call.verdict, c.guard(func() error { return h.run(ctx, call) }), h != nil && h.allowOnFailure)
}

func (c *conn) observe(ctx context.Context, batch *protocol.Observed) *protocol.Done {
	exchanges := make([]*Exchange, len(batch.Exchanges))
	for i, wire := range batch.Exchanges {
		exchanges[i] = new(Exchange)
		exchanges[i].read(wire, observed, nested{conn: c})
	}
	if err := c.guard(func() error { return c.handlers.Load().Observe(ctx, exchanges) }); err != nil {
		return &protocol.Done{Error: "observing: " + err.Error()}
	}
	return &protocol.Done{}
}

// guard turns a panic of the author's code into an error.
func (c *conn) guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			c.log.Error("panic", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return f()
}

// request calls the host and waits for its reply.
func (c *conn) request(ctx context.Context, request *protocol.Request) (*protocol.Reply, error) {
	if c == nil || c.handlers.Load() == nil {
		return nil, errors.New("the host cannot be called before Setup has returned; call it from a hook or a command")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	waiting := make(chan *protocol.Reply, 1)
	c.mu.Lock()
	c.lastID++
	id := c.lastID
	c.replies[id] = waiting
	c.mu.Unlock()

	c.sender.Send(&protocol.PluginMessage{Id: id, Body: &protocol.PluginMessage_Request{Request: request}})
	select {
	case reply := <-waiting:
		if reply.GetError() != "" {
			return nil, errors.New(reply.Error)
		}
		return reply, nil
	case <-ctx.Done():
		take(&c.mu, c.replies, id)
		return nil, ctx.Err()
	case <-c.ended:
		return nil, errors.New("the host has ended its connection to the plugin")
	}
}

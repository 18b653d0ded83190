package launcher

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// conn is the stream to one process.
type conn struct {
	process     *process
	plugin      *plugin.Client
	grpc        *grpc.ClientConn
	client      protocol.PluginClient
	description *protocol.Description
	sender      *protocol.Sender[*protocol.HostMessage]
	host        atomic.Pointer[Host]

	// ctx ends with the stream.
	ctx    context.Context
	cancel context.CancelFunc
	// heard is set by each batch from the plugin.
	heard atomic.Bool

	mu     sync.Mutex
	lastID uint64
	// tasks is nil once the stream has ended.
	tasks map[uint64]*task
}

func newConn() *conn {
	c := &conn{sender: protocol.NewSender[*protocol.HostMessage](), tasks: map[uint64]*task{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.host.Store(new(Host))
	return c
}

// send gives the plugin a task. The caller must then call finish.
func (c *conn) send(t *task, message *protocol.HostMessage) {
	c.mu.Lock()
	if c.tasks == nil {
		c.mu.Unlock()
		t.answer <- nil
		return
	}
	c.lastID++
	t.id, message.Id = c.lastID, c.lastID
	c.tasks[t.id] = t
	c.mu.Unlock()
	c.sender.Send(message)
}

// finish cancels what is left of a task, here and in the plugin.
func (c *conn) finish(t *task) {
	if c.take(t.id) != nil {
		c.sender.Send(&protocol.HostMessage{Id: t.id, Body: &protocol.HostMessage_Cancel{Cancel: true}})
	}
	t.end()
}

func (c *conn) find(id uint64) *task {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tasks[id]
}

func (c *conn) take(id uint64) *task {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tasks[id]
	delete(c.tasks, id)
	return t
}

// read hands out the plugin's messages, and waits for nothing but the stream.
func (c *conn) read(stream protocol.Plugin_StreamClient) {
	for {
		batch, err := stream.Recv()
		if err != nil {
			break
		}
		c.heard.Store(true)
		for _, message := range batch.Messages {
			c.receive(message)
		}
	}
	c.cancel()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.tasks {
		t.answer <- nil
	}
	c.tasks = nil
}

func (c *conn) receive(message *protocol.PluginMessage) {
	switch body := message.Body.(type) {
	case *protocol.PluginMessage_Request:
		go c.reply(message.Id, body.Request)
	case *protocol.PluginMessage_Output:
		if t := c.find(message.Id); t != nil && t.printed != nil {
			t.print(body.Output)
		}
	default:
		if t := c.take(message.Id); t != nil {
			t.answer <- message
		}
	}
}

func (c *conn) reply(id uint64, request *protocol.Request) {
	var reply *protocol.Reply
	switch request.GetBody().(type) {
	case *protocol.Request_List_, *protocol.Request_Call_:
		if t := c.find(request.Within); t != nil {
			reply = t.nest(request)
		}
		if reply == nil {
			reply = &protocol.Reply{Error: "tools can be listed and called only while a hook or a command runs"}
		}
	case *protocol.Request_State, *protocol.Request_Finding:
		if host := *c.host.Load(); host != nil {
			reply = host(c.ctx, request)
		}
	}
	if reply == nil {
		reply = &protocol.Reply{Error: "the host does not answer this request"}
	}
	c.sender.Send(&protocol.HostMessage{Id: id, Body: &protocol.HostMessage_Reply{Reply: reply}})
}

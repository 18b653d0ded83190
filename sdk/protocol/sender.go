package protocol

import (
	"context"
	"runtime"
	"sync"

	"google.golang.org/protobuf/proto"
)

// Sender writes messages to the stream, as many to a batch as are waiting.
type Sender[M proto.Message] struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting Batch
}

// NewSender returns a sender, which queues messages until it is run.
func NewSender[M proto.Message]() *Sender[M] {
	return &Sender[M]{wake: make(chan struct{}, 1)}
}

// Send queues a message, and never waits for the other end. The caller may
// change the message as soon as Send returns.
func (s *Sender[M]) Send(message M) {
	s.mu.Lock()
	first := len(s.waiting) == 0
	s.waiting = s.waiting.Append(message)
	s.mu.Unlock()
	if first {
		s.wake <- struct{}{} // Run takes the last signal before it takes a batch, so there is room.
	}
}

// Stream is either end of the gRPC stream.
type Stream interface {
	Context() context.Context
	SendMsg(message any) error
}

// Run writes batches until the stream ends. Its reader learns why it did.
func (s *Sender[M]) Run(stream Stream) {
	ended := stream.Context().Done()
	for {
		select {
		case <-ended:
			return
		case <-s.wake:
		}
		// The scheduler runs a woken goroutine first. Going behind those that are
		// ready lets them join this batch, and costs nothing when none are.
		runtime.Gosched()
		s.mu.Lock()
		batch := s.waiting
		s.waiting = make(Batch, 0, min(len(batch), 4<<10)) // the next is likely to be much the same
		s.mu.Unlock()
		if stream.SendMsg(batch) != nil {
			return
		}
	}
}

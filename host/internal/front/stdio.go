package front

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/cores"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var errUnread = fmt.Errorf("the client has read nothing for the limit of %v", limit.Write)

type stdio struct {
	connection
	// life ends when nothing more can be written.
	life context.Context
	fail context.CancelCauseFunc
	out  *wire.LineWriter

	// turn is held while a line is accepted, so that none is once the work is awaited.
	turn  sync.Mutex
	work  sync.WaitGroup
	slots chan struct{}
}

// Stdio serves one client until its input or ctx ends, and then answers the
// requests that are open.
func Stdio(ctx context.Context, g *gateway.Gateway, in io.Reader, out io.Writer) error {
	ending, end := context.WithCancel(ctx)
	defer end()
	s := &stdio{slots: make(chan struct{}, 2*limit.Calls)}
	s.gateway, s.id, s.caller, s.ending = g, gateway.NewID(), gateway.Local, ending
	s.traffic = &traffic{}
	s.life, s.fail = context.WithCancelCause(context.WithoutCancel(ctx))
	defer s.fail(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(limit.Drain, func() { s.fail(nil) }) })()
	s.out = wire.NewLineWriter(s.life, out)

	go func() {
		defer end()
		for lines := wire.NewLineReader(in); ending.Err() == nil; {
			text, err := lines.Next()
			if err != nil && !errors.Is(err, wire.ErrTooLarge) {
				return
			}
			s.receive(text, err)
		}
	}()
	select {
	case <-ending.Done():
	case <-s.life.Done():
	case <-s.out.Done():
		s.fail(nil) // the client has closed its end
	}
	end()
	s.turn.Lock()
	defer s.turn.Unlock()
	s.work.Wait()
	flush, cancel := context.WithTimeout(s.life, limit.Write)
	defer cancel()
	s.out.Close(flush)
	if err := context.Cause(s.life); errors.Is(err, errUnread) {
		return err
	}
	return nil
}

func (s *stdio) receive(text rawjson.Value, tooLarge error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.ending.Err() != nil {
		return
	}
	if tooLarge != nil {
		_ = s.send(wire.Response(text, "", tooLarge))
		return
	}
	if text.IsArray() {
		work := s.acceptBatch(s.life, text, s.send, nil)
		s.start(func() {
			if reply := work(); reply != nil {
				_ = s.write(reply)
			}
		})
		return
	}
	switch m, err := wire.ParseClient(text); {
	case err != nil:
		_ = s.send(s.reject(s.life, m, err))
	case s.client == nil && opens(m):
		_ = s.send(s.initialize(s.ending, m, false))
		if s.client != nil {
			s.work.Go(func() {
				for s.ending.Err() == nil && errors.Is(s.listener.Pump(s.ending, s.send), wire.ErrBacklog) {
					s.gateway.Log.Warn("notifications were lost", "error", wire.ErrBacklog)
				}
			})
		}
	default:
		work := s.accept(s.life, m, s.send, nil)
		s.start(func() {
			if response, due := work(); due {
				_ = s.send(response)
			}
		})
	}
}

// start runs work beside the reading, which waits if too much has piled up.
func (s *stdio) start(work func()) {
	s.slots <- struct{}{}
	s.work.Add(1)
	cores.Go(func() {
		defer s.work.Done()
		work()
		<-s.slots
	})
}

func (s *stdio) send(m wire.Message) error { return s.write(m.Encode()) }

func (s *stdio) write(text []byte) error {
	defer time.AfterFunc(limit.Write, func() { s.fail(errUnread) }).Stop()
	return s.out.Write(s.life, text)
}

package agent

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/state"
)

const (
	leaseKey = "lease"
	// A lease gets a new value at each beat, and lapses after leaseTime without one.
	beat      = 500 * time.Millisecond
	leaseTime = 3 * time.Second
)

var (
	errInUse     = errors.New("another process is running it")
	errTakenOver = stop{OutcomeTakenOver, "another process has resumed this run"}
)

// A lease keeps other processes, on any machine, from resuming a run.
type lease struct {
	bucket state.Bucket
	value  []byte
	// held ends when the lease is lost or released.
	held context.Context
	end  context.CancelCauseFunc
	done chan struct{}
}

// takeLease waits for a dead holder's lease to lapse, and fails at the first beat
// of a live one.
func takeLease(ctx context.Context, bucket state.Bucket) (*lease, error) {
	l := &lease{bucket: bucket, done: make(chan struct{})}
	var first []byte
	for {
		taken, err := l.swap(ctx, nil, leaseTime)
		if err != nil {
			return nil, err
		} else if taken {
			l.held, l.end = context.WithCancelCause(context.Background())
			go l.renew()
			return l, nil
		}
		other, found, err := bucket.Get(ctx, leaseKey)
		switch {
		case err != nil:
			return nil, err
		case first == nil:
			first = other
		case found && !bytes.Equal(first, other):
			return nil, errInUse
		}
		select {
		case <-time.After(beat / 5):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *lease) swap(ctx context.Context, old []byte, ttl time.Duration) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	value := []byte(gateway.NewID())
	swapped, err := l.bucket.Swap(ctx, leaseKey, old, value, ttl)
	if swapped {
		l.value = value
	}
	return swapped, err
}

func (l *lease) renew() {
	defer close(l.done)
	ctx := context.WithoutCancel(l.held)
	for {
		select {
		case <-time.After(beat):
		case <-l.held.Done():
			_, _ = l.swap(ctx, l.value, -time.Hour) // if this fails, it lapses
			return
		}
		kept, err := l.swap(ctx, l.value, leaseTime)
		if err == nil && !kept {
			kept, err = l.swap(ctx, nil, leaseTime) // it lapsed while the machine slept
		}
		if err == nil && !kept {
			l.end(errTakenOver)
			return
		}
	}
}

// bound returns a context that also ends when the lease is lost.
func (l *lease) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.held, func() { cancel(context.Cause(l.held)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (l *lease) release() {
	l.end(nil)
	<-l.done
}

package sdk

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// State holds small values for this plugin and agent. They outlive restarts, and
// replicas that share a database share them. It works once Setup has returned.
// Keys are UTF-8, and values any bytes.
type State struct{ conn *conn }

// Entry is a key of the [State] with its value.
type Entry struct {
	Key   string
	Value []byte
}

// Get returns the value of a key, which is nil only if the key is absent.
func (s State) Get(ctx context.Context, key string) ([]byte, error) {
	entries, err := s.entries(ctx, protocol.State_OPERATION_GET, key)
	if len(entries) == 0 {
		return nil, err
	}
	return entries[0].Value, nil
}

// List returns the entries whose keys begin with prefix, in order.
func (s State) List(ctx context.Context, prefix string) ([]Entry, error) {
	return s.entries(ctx, protocol.State_OPERATION_LIST, prefix)
}

// Delete removes a key, if it is there.
func (s State) Delete(ctx context.Context, key string) error {
	_, err := s.do(ctx, &protocol.State{Operation: protocol.State_OPERATION_DELETE, Key: key})
	return err
}

// Swap sets a key if it now holds old, or is absent and old is nil, and reports
// whether it did. The value expires after ttl, or never if that is 0.
func (s State) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, error) {
	reply, err := s.do(ctx, &protocol.State{Operation: protocol.State_OPERATION_SWAP, Key: key, Old: old, Value: value, TtlMs: millis(ttl)})
	return reply.GetSwapped(), err
}

// Add adds to a counter and returns its count. The counter expires ttl after its
// first Add, or never if that is 0.
func (s State) Add(ctx context.Context, key string, delta int64, ttl time.Duration) (int64, error) {
	reply, err := s.do(ctx, &protocol.State{Operation: protocol.State_OPERATION_ADD, Key: key, Delta: delta, TtlMs: millis(ttl)})
	return reply.GetCount(), err
}

func (s State) entries(ctx context.Context, operation protocol.State_Operation, key string) ([]Entry, error) {
	reply, err := s.do(ctx, &protocol.State{Operation: operation, Key: key})
	var entries []Entry
	for _, e := range reply.GetEntries() {
		entries = append(entries, Entry{Key: e.Key, Value: append([]byte{}, e.Value...)})
	}
	return entries, err
}

func (s State) do(ctx context.Context, operation *protocol.State) (*protocol.Reply, error) {
	// The stream would repair such a key, and so make it the same as others.
	if !utf8.ValidString(operation.Key) {
		return nil, errors.New("a key of the state store must be UTF-8: encode other bytes, as with hex.EncodeToString")
	}
	return s.conn.request(ctx, &protocol.Request{Body: &protocol.Request_State{State: operation}})
}

// millis rounds away from zero, so that a short time does not become 0, which is
// for ever. It stays within what a Duration holds.
func millis(d time.Duration) int64 {
	const longest = math.MaxInt64 / int64(time.Millisecond)
	rounded := d.Milliseconds() + int64(cmp.Compare(d%time.Millisecond, 0))
	return max(-longest, min(rounded, longest))
}

package drift

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk"
)

// update reads the value of a key and has change work on it. If that changed
// it, update writes it back, and starts again when another process wrote first.
// So what change reports is out before anything is learned, and a crash between
// the two repeats a warning and never loses it.
func update[T any](ctx context.Context, state sdk.State, key string, change func(*T) (changed bool, err error)) (T, error) {
	for {
		var value T
		old, err := state.Get(ctx, key)
		if err == nil && old != nil {
			value, err = decode[T](sdk.Entry{Key: key, Value: old})
		}
		if err != nil {
			return value, err
		}
		if changed, err := change(&value); err != nil || !changed {
			return value, err
		}
		text, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		if err != nil {
			return value, err
		}
		if swapped, err := state.Swap(ctx, key, old, text, 0); err != nil || swapped {
			return value, err
		}
	}
}

func decode[T any](entry sdk.Entry) (value T, err error) {
	if err := json.Unmarshal(entry.Value, &value, jsontext.AllowDuplicateNames(true)); err != nil {
		return value, fmt.Errorf("the entry %s of the state store is damaged: %w", entry.Key, err)
	}
	return value, nil
}

// load returns the values of the keys that begin with prefix.
func load[T any](ctx context.Context, state sdk.State, prefix string) ([]T, error) {
	entries, err := state.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(entries))
	for i, entry := range entries {
		if values[i], err = decode[T](entry); err != nil {
			return nil, err
		}
	}
	return values, nil
}

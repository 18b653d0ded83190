package drift

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	lockName    = "belay.lock.hcl"
	lockVersion = "1"
	// basicSuffix, after an agent's name, names the lock of what its servers offer
	// otherwise to clients with no capabilities. No agent's own name has a space.
	basicSuffix = " (no capabilities)"
)

// lockFile holds the lock of each agent, by its name.
type lockFile map[string]agentLock

// agentLock holds canonical definitions. Every server in it has instructions,
// if only empty ones.
type agentLock map[subject]rawjson.Value

// readLock returns nil if there is no lock file.
func readLock(path string) (lockFile, error) {
	// Not Stat: a link that leads nowhere is a lock file that cannot be read.
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseLock(path, string(text))
}

// writeLock replaces one agent's part of the lock file. A reader sees the old
// file or the new one, and agents that are locked at once take turns.
func writeLock(ctx context.Context, path, agent string, definitions, basic agentLock) (err error) {
	draft, err := createDraft(ctx, path+".new")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = draft.Close()
			_ = os.Remove(draft.Name())
		}
	}()
	lock, err := readLock(path)
	if err != nil {
		return err
	}
	if lock == nil {
		lock = lockFile{}
	}
	lock[agent], lock[agent+basicSuffix] = definitions, basic
	if len(basic) == 0 {
		delete(lock, agent+basicSuffix)
	}
	text := lock.format()
	if _, err := parseLock(path, text); err != nil {
		return fmt.Errorf("a server's definition cannot be locked: %w", err)
	}
	_, err = draft.WriteString(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// createDraft waits until it is the only writer.
func createDraft(ctx context.Context, path string) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for {
		draft, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
		if !errors.Is(err, fs.ErrExist) {
			return draft, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%s is in the way: delete it, unless another `belay drift lock` is running", path)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

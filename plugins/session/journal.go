package session

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// journal appends events to a file that no other process writes to, so hosts that
// share the folder need no lock, and a torn line is always the last of its file.
type journal struct {
	retention

	mu      sync.Mutex
	lines   bytes.Buffer
	encoder jsontext.Encoder

	file            *os.File
	size            int64
	opened, checked time.Time
}

func (c *config) openJournal() output {
	kept := retention{dir: c.eventsDir(), owner: ownerOf(c.Agent), keep: c.Keep, maxBytes: int64(c.MaxMB) << 20, log: c.Log}
	go func() {
		for now := range time.Tick(time.Hour) { // events expire in an idle host too
			kept.prune(now)
		}
	}()
	j := &journal{retention: kept}
	return func(_ context.Context, events iter.Seq[*event]) error { return j.write(time.Now(), events) }
}

// maxBuffer is the largest buffer that is kept for the next batch.
const maxBuffer = 1 << 20

// write appends a batch with one system call.
func (j *journal) write(now time.Time, events iter.Seq[*event]) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer func() {
		if j.lines.Reset(); j.lines.Cap() > maxBuffer {
			j.lines = bytes.Buffer{}
		}
	}()

	if err := encode(&j.encoder, &j.lines, events); err != nil {
		return err
	}
	if j.spent(now) {
		if err := j.roll(now); err != nil {
			return fmt.Errorf("starting a file for events: %w", err)
		}
	}
	n, err := j.file.Write(j.lines.Bytes())
	j.size += int64(n)
	if err != nil {
		j.close() // nothing may follow a torn line
		return fmt.Errorf("writing events: %w", err)
	}
	return nil
}

// spent reports whether the next batch needs a new file. Pruning removes whole
// files, so each covers only a small part of either limit.
func (j *journal) spent(now time.Time) bool {
	if j.file == nil || j.size >= j.maxBytes/16 || now.Sub(j.opened) >= min(j.keep/16, 24*time.Hour) {
		return true
	}
	if now.Sub(j.checked) < time.Second {
		return false
	}
	j.checked = now
	_, err := os.Stat(j.file.Name()) // another host may have pruned it
	return err != nil
}

func (j *journal) roll(now time.Time) error {
	j.close()
	if err := os.MkdirAll(j.dir, 0o700); err != nil {
		return err
	}
	j.prune(now)
	file, err := os.OpenFile(filepath.Join(j.dir, j.fileName(now)), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	j.file, j.size, j.opened, j.checked = file, 0, now, now
	return err
}

func (j *journal) close() {
	if j.file != nil {
		j.file.Close()
		j.file = nil
	}
}

package session

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
)

// retention says how long, and how much of, one agent's events are kept in a
// folder that all agents share.
type retention struct {
	dir, owner string
	keep       time.Duration
	maxBytes   int64
	log        hclog.Logger
}

// ownerOf stands for an agent in file names, whatever characters its name has.
func ownerOf(agent string) string {
	sum := sha256.Sum256([]byte(agent))
	return fmt.Sprintf("%x", sum[:4])
}

// fileName is TIME-OWNER-KEEP-RANDOM.jsonl. With the owner and its `keep` in the
// name, no agent cuts another's trail short, and a removed agent's still expires.
func (r retention) fileName(now time.Time) string {
	return fmt.Sprintf("%s-%s-%s-%x.jsonl", now.UTC().Format("20060102T150405Z"), r.owner, r.keep, random(4))
}

// terms returns how long a file is kept, and whether it counts towards maxBytes.
func (r retention) terms(name string) (keep time.Duration, own bool) {
	if parts := strings.Split(name, "-"); len(parts) == 4 && parts[1] != r.owner {
		if keep, err := time.ParseDuration(parts[2]); err == nil {
			return keep, false
		}
	}
	return r.keep, true
}

// prune removes the files that have expired, and the oldest that do not fit.
func (r retention) prune(now time.Time) {
	files, err := eventFiles(r.dir)
	var total int64
	for _, file := range files {
		keep, own := r.terms(file.Name())
		if own {
			total += file.Size()
		}
		if now.Sub(file.ModTime()) > keep || own && total > r.maxBytes {
			err = errors.Join(err, unlessGone(os.Remove(filepath.Join(r.dir, file.Name()))))
		}
	}
	if err != nil {
		r.log.Warn("old events could not be removed", "error", err)
	}
}

// eventFiles lists the files of events, the last written first.
func eventFiles(dir string) ([]fs.FileInfo, error) {
	entries, err := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".jsonl" || !entry.Type().IsRegular() {
			continue
		}
		if file, err := entry.Info(); err == nil {
			files = append(files, file)
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files, unlessGone(err)
}

// unlessGone drops the error for a file that is not there: any host may prune one
// at any time.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

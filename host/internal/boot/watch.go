package boot

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
)

// stamps tell whether files have changed. A file that is missing has a nil stamp.
type stamps map[string]os.FileInfo

func stamp(paths []string) stamps {
	all := stamps{}
	for _, path := range paths {
		all[path], _ = os.Stat(path)
	}
	return all
}

func (s stamps) equal(other stamps) bool {
	return maps.EqualFunc(s, other, func(a, b os.FileInfo) bool {
		if a == nil || b == nil {
			return a == b
		}
		return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
	})
}

// programFiles returns a program, and its first argument if that is a file, as
// the script of an interpreter is.
func programFiles(p config.Process) []string {
	if len(p.Command) == 0 {
		return nil
	}
	files := []string{p.Command[0]}
	if found, err := exec.LookPath(p.Command[0]); err == nil {
		files[0] = found
	}
	if len(p.Command) > 1 {
		script := p.Command[1]
		if !filepath.IsAbs(script) {
			script = filepath.Join(p.Dir, script)
		}
		if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() {
			files = append(files, script)
		}
	}
	return files
}

// files returns all that a generation was made from.
func (h *Host) files(c *config.Config) []string {
	files, _ := config.Files(h.Options.Config.Path)
	files = slices.Concat(files, c.Files)
	for _, a := range c.Agents {
		for _, p := range a.Chain {
			files = append(files, programFiles(p.Process)...)
		}
		for _, s := range a.Servers {
			if s.Spec != "" {
				files = append(files, s.Spec)
			}
		}
	}
	for _, a := range h.Agents() {
		for _, p := range a.plugins {
			files = append(files, p.configured.GetWatch()...)
		}
	}
	return files
}

// pollEvery is how often the files are looked at. Polling, unlike the system's
// notifications, also sees a file change behind a link or on a network mount.
const pollEvery = 250 * time.Millisecond

// Watch reloads when now receives, and when a file has changed and then stayed
// the same for a moment. It reports each outcome, and returns when ctx ends.
func (h *Host) Watch(ctx context.Context, now <-chan os.Signal, report func(error)) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	tried := h.Config() // a configuration that failed may name files that this one does not
	loaded := stamp(h.files(tried))
	// A start can take long, and what changed meanwhile has not been loaded.
	maps.Copy(loaded, h.current.Load().read)
	for _, a := range h.Agents() {
		for _, p := range a.plugins {
			maps.Copy(loaded, p.program)
			maps.Copy(loaded, p.watched)
		}
	}
	for last := loaded; ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-now:
			asked = true
		case <-ticker.C:
		}
		seen := stamp(h.files(tried))
		settled := seen.equal(last)
		if last = seen; !asked && (!settled || seen.equal(loaded)) {
			continue
		}
		err := h.Reload(ctx)
		if tried = h.Config(); ctx.Err() != nil {
			return
		}
		if mistakes, ok := errors.AsType[*Mistakes](err); ok {
			tried = mistakes.Config
		}
		loaded = stamp(h.files(tried))
		for path := range loaded {
			if before, known := seen[path]; known {
				loaded[path] = before // it may have changed again during the reload
			}
		}
		report(err)
	}
}

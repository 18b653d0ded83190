// Package cores fits Go's runtime to a host or a plugin, which pass small messages
// on. A plugin's author has no need to use it.
//
// A request passes between several goroutines, and with a core idle each pass
// wakes a thread that finds nothing to do. So a process stays on one core while it
// has one request at a time, as it does for a single agent.
package cores

import (
	"context"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// calm is how long requests must have come one at a time.
const calm = 100 * time.Millisecond

var (
	open atomic.Int32
	// crowded is set when two requests are open, and narrow while on one core.
	crowded, narrow atomic.Bool
	widened         = make(chan struct{}, 1)
	// mu is held to change the number of threads, and guards spare.
	mu    sync.Mutex
	spare int
)

// Enter counts a request, which must then [Leave].
func Enter() {
	if open.Add(1) < 2 {
		return
	}
	if !crowded.Load() {
		crowded.Store(true)
	}
	if narrow.Load() {
		widen()
	}
}

// Leave ends a request.
func Leave() { open.Add(-1) }

func widen() {
	mu.Lock()
	defer mu.Unlock()
	if narrow.Swap(false) {
		useAll()
		select {
		case widened <- struct{}{}:
		default:
		}
	}
}

func useAll() {
	if runtime.SetDefaultGOMAXPROCS(); spare > 0 && runtime.GOMAXPROCS(0) > 1 {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spare)
	}
}

// Govern narrows the process whenever it is calm, until ctx ends. It leaves a
// GOMAXPROCS of the user's alone.
//
// Otherwise it runs so many more threads than there are cores. The kernel often
// gives a thread's core to the process that it has just written to, and a spare
// one then takes over its goroutines.
func Govern(ctx context.Context, spareThreads int) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	mu.Lock()
	if spare = spareThreads; spare > 0 {
		useAll()
	}
	mu.Unlock()
	defer widen()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(calm):
		}
		if crowded.Swap(false) || open.Load() > 1 {
			continue
		}
		mu.Lock()
		narrow.Store(true)
		runtime.GOMAXPROCS(1)
		mu.Unlock()
		select {
		case <-ctx.Done():
		case <-widened:
		}
	}
}

package codemode

import (
	"runtime"
	"sync"
	"time"
)

// busyAfter is how long an engine runs without waiting before it counts as busy.
const busyAfter = 10 * time.Millisecond

// processors is what GOMAXPROCS was, and how many have been added to it.
var processors struct {
	sync.Mutex
	base, added int
}

// share runs code that may never wait, and gives it a processor of its own once it is
// busy. Go would queue health checks and short scripts behind every endless loop,
// while the system's scheduler prefers the threads that have been waiting.
func share(run func() error) error {
	busy := time.AfterFunc(busyAfter, func() { addProcessors(1) })
	defer func() {
		if !busy.Stop() {
			addProcessors(-1)
		}
	}()
	return run()
}

func addProcessors(n int) {
	processors.Lock()
	defer processors.Unlock()
	if processors.base == 0 {
		processors.base = runtime.GOMAXPROCS(0)
	}
	processors.added += n
	runtime.GOMAXPROCS(processors.base + processors.added)
}

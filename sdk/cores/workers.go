package cores

import (
	"sync/atomic"
	"time"
)

var (
	// jobs goes to the workers that are idle, and nil ends one.
	jobs = make(chan func())
	idle atomic.Int32
	// dismissing is set while a timer will end them.
	dismissing atomic.Bool
)

// Go runs job beside its caller, on a goroutine that has just run another if there
// is one. A request needs a deep stack, which a new goroutine would have to grow.
func Go(job func()) {
	select {
	case jobs <- job:
	default:
		go work(job)
	}
}

func work(job func()) {
	for job != nil {
		job()
		idle.Add(1)
		dismissSoon()
		job = <-jobs
		idle.Add(-1)
	}
}

func dismissSoon() {
	if idle.Load() > 0 && !dismissing.Load() && !dismissing.Swap(true) {
		time.AfterFunc(calm, dismiss)
	}
}

func dismiss() {
	for {
		select {
		case jobs <- nil:
		default:
			dismissing.Store(false)
			dismissSoon() // one may be just about to wait
			return
		}
	}
}

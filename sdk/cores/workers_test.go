package cores

import (
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestJobsRunSideBySideAndLeaveNoGoroutine(t *testing.T) {
	for range 3 {
		var begun, ended sync.WaitGroup
		begun.Add(50)
		ended.Add(50)
		for range 50 {
			Go(func() {
				begun.Done()
				begun.Wait()
				ended.Done()
			})
		}
		ended.Wait()
	}
	goleak.VerifyNone(t)
}

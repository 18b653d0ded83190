package cores

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestASecondRequestBringsTheOtherCoresBack(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	runtime.SetDefaultGOMAXPROCS()
	defer runtime.SetDefaultGOMAXPROCS()
	all := runtime.GOMAXPROCS(0)
	if all > 1 {
		all++
	}
	synctest.Test(t, func(t *testing.T) {
		widened = make(chan struct{}, 1)
		expect := func(when string, after time.Duration, want int) {
			t.Helper()
			time.Sleep(after)
			if synctest.Wait(); runtime.GOMAXPROCS(0) != want {
				t.Errorf("%s: %d cores, want %d", when, runtime.GOMAXPROCS(0), want)
			}
		}
		ctx, stop := context.WithCancel(t.Context())
		go Govern(ctx, 1)
		Enter()
		expect("one request", 3*calm, 1)
		Enter()
		expect("a second", 0, all)
		expect("both still open", 3*calm, all)
		Leave()
		expect("one again", 3*calm, 1)
		Leave()
		stop()
		expect("stopped", 0, all)
	})
}

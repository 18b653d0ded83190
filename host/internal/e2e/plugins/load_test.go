//go:build unix

package plugins_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e/raw"
)

// reloads is raised by the integration tag.
var reloads = 6

func TestReloadsUnderLoadLoseNoCall(t *testing.T) {
	r := newRig(t).serve(connected)
	colors, sums := [2]string{"red", "blue"}, [2]string{checksum(t, "red"), checksum(t, "blue")}
	generation := 0
	// With its checksum in the configuration, a binary cannot be loaded without its pin.
	reload := func() {
		generation++
		r.install(colors[generation%2])
		r.configure(strconv.Itoa(generation), `"echo"`, sums[generation%2])
		r.hangUp()
		r.await(strconv.Itoa(generation), colors[generation%2])
	}
	before := r.belay.Children()
	reload()

	var (
		clients sync.WaitGroup
		done    atomic.Bool
		calls   atomic.Int64
	)
	stop := func() {
		done.Store(true)
		clients.Wait()
	}
	defer stop()
	for i := range 32 {
		client := raw.Dial(t, r.belay.URL, raw.Options{Modern: i%2 == 0})
		clients.Go(func() {
			for last := 0; !done.Load(); calls.Add(1) {
				response := client.Call("echo", `{"tenant":"mine"}`)
				got := stamps(response)
				pin, err := strconv.Atoi(got[0])
				if err != nil || pin < last || got[1] != colors[pin%2] || got[2] != got[1] {
					t.Errorf("after generation %d a call got %s", last, response)
					return
				}
				last = pin
			}
		})
	}
	for range 4 {
		reload() // until the heap and the connections have their working size
	}
	memory, files := r.usage()
	for range reloads {
		reload()
	}
	stop()

	r.expectReplaced(before, "pin", "stamp")
	memoryAfter, filesAfter := r.usage()
	t.Logf("%d reloads, %d calls; from %d to %d KiB, and from %d to %d open files", reloads, calls.Load(), memory, memoryAfter, files, filesAfter)
	if memoryAfter > memory*3/2 || filesAfter > files+32 {
		t.Error("Belay has grown")
	}
}

// usage returns Belay's resident KiB and, where the system says, its open files.
func (r *rig) usage() (memory, files int) {
	out, _ := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(r.belay.Process.Pid)).Output()
	memory, err := strconv.Atoi(strings.TrimSpace(string(out)))
	if err != nil {
		r.t.Fatal(err)
	}
	open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", r.belay.Process.Pid))
	return memory, len(open)
}

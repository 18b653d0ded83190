//go:build unix

package faults_test

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
)

func TestKillingPinUnderLoadLetsNoCallThroughUnpinned(t *testing.T) {
	t.Parallel()
	s := raw.Serve(t, raw.Kind{Transport: raw.HTTP, Modern: true})
	s.Tool(lookup, raw.Echo)
	belay := serve(t, agent(t, s.Block("s", pinned)))
	children := belay.Children()
	for _, name := range []string{"session", "pin", "drift"} {
		delete(children, plugin(t, belay, name))
	}
	if len(children) > 0 {
		t.Errorf("beside one child for each plugin, there are %v", children)
	}

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	for i := range 8 {
		c := raw.Dial(t, belay.URL, raw.Options{Modern: i%2 == 0})
		load.Go(func() {
			for n := 0; ctx.Err() == nil && !t.Failed(); n++ {
				call(t, c, "lookup", fmt.Sprint(i, "-", n))
			}
		})
	}
	c, tries := raw.Dial(t, belay.URL, raw.Options{}), 0
	for range 3 {
		s.Wait(wire.CallTool, len(s.Received(wire.CallTool))+100)
		pid := plugin(t, belay, "pin")
		killed := time.Now()
		signal(t, pid, syscall.SIGKILL)
		e2e.Eventually(t, "pin is gone", func() bool { return syscall.Kill(pid, 0) != nil })
		e2e.Eventually(t, "a call succeeds", func() bool { tries++; return call(t, c, "lookup", strconv.Itoa(tries)) })
		t.Logf("a call succeeded again %v after the kill", time.Since(killed).Round(time.Millisecond))
	}
	stop()
	load.Wait()
	checkReceived(t, s)
}

func TestAFrozenServerIsReplacedAndBreaksNoOther(t *testing.T) {
	t.Parallel()
	for _, kind := range []raw.Kind{{Transport: raw.Stdio}, {Transport: raw.Stdio, Modern: true}} {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			frozen, other := raw.Serve(t, kind), raw.Serve(t, kind)
			frozen.Tool(lookup, raw.Echo)
			other.Tool(lookup, raw.Echo)
			belay := serve(t, agent(t, frozen.Block("frozen", pinned+`timeout = "1s"`), other.Block("other", pinned+`prefix = "other_"`)))
			c, tries := raw.Dial(t, belay.URL, raw.Options{}), 0
			works := func() bool { tries++; return call(t, c, "lookup", strconv.Itoa(tries)) }
			e2e.Eventually(t, "it answers", works)
			pid := frozen.Received(wire.CallTool)[0].Conn.Pid
			signal(t, pid, syscall.SIGSTOP)

			stuck := c.Start(wire.CallTool, raw.Call("lookup", `{"q":"stuck"}`))
			if !call(t, c, "other_lookup", "beside") {
				t.Error("the other server's call failed")
			}
			if got := stuck.Wait().Get("error", "message").Text(); !strings.Contains(got, `"frozen"`) || !strings.Contains(got, "may have run") {
				t.Errorf("the call to the frozen server got %q", got)
			}
			e2e.Eventually(t, "a new process answers", works)
			waitGone(t, map[int]string{pid: "the frozen server"})
			checkReceived(t, frozen, other)
		})
	}
}

func TestNothingOutlivesBelay(t *testing.T) {
	t.Parallel()
	for _, end := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(end.String(), func(t *testing.T) {
			t.Parallel()
			if end == syscall.SIGKILL && runtime.GOOS != "linux" {
				t.Skip("only Linux ends a server that ignores its input when its parent is killed")
			}
			s := raw.Serve(t, raw.Kind{Transport: raw.Stdio})
			s.Tool(lookup, raw.Echo)
			// The shell and its other child ignore both the end of input and SIGTERM.
			const script = `trap "" TERM; sleep 600 & "$@"; wait`
			belay := serve(t, agent(t, fmt.Sprintf("mcp \"s\" {\ncommand = [\"sh\", \"-c\", %q, \"sh\", %q, %q]\n%s}", script, s.Command[0], s.Command[1], pinned)))
			if !call(t, raw.Dial(t, belay.URL, raw.Options{}), "lookup", "1") {
				t.Fatal("the call failed")
			}
			all := belay.Children()
			for pid := range belay.Children() {
				maps.Copy(all, e2e.Children(t, pid))
			}
			if len(all) != 6 {
				t.Errorf("want three plugins, and a shell with two children: %v", all)
			}
			if end == syscall.SIGTERM {
				signal(t, plugin(t, belay, "drift"), syscall.SIGSTOP)
			}
			signal(t, belay.Process.Pid, end)
			all[belay.Process.Pid] = "belay"
			waitGone(t, all)
		})
	}
}

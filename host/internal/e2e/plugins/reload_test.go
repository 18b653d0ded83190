//go:build unix

package plugins_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var connected = raw.Kind{Transport: raw.HTTP}

func TestAReloadReplacesOnlyWhatChanged(t *testing.T) {
	for _, kind := range raw.ClientKinds {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t).serve(kind)
			if kind.Modern {
				r.Listen(`{"toolsListChanged":true}`)
			}
			r.List("tools/list")
			before := r.belay.Children()
			r.hangUp()
			r.belay.WaitLog("belay: reloaded", 1)
			r.expectReplaced(before)

			r.configure("globex", `"echo"`, "")
			r.await("globex", "red")
			r.expectReplaced(before, "pin")

			before = r.belay.Children()
			r.install("blue")
			r.await("globex", "blue")
			r.expectReplaced(before, "stamp")
			if told := r.Received(toolsNew); len(told) > 0 {
				t.Errorf("the catalog is the same, but the client got %s", told)
			}

			r.configure("globex", `"echo", "other"`, "")
			r.Wait(toolsNew, 1)
			if names := r.List("tools/list"); !slices.Equal(names, []string{"echo", "other"}) || len(r.Received(toolsNew)) != 1 {
				t.Errorf("after %d notifications the tools are %v", len(r.Received(toolsNew)), names)
			}
			if started := len(r.server.Conns()); started > len(before)-4 {
				t.Errorf("the server was started %d times", started)
			}
		})
	}
}

// holdCall makes a call that stays at the server until finish is called.
func (r *rig) holdCall() (finish func() rawjson.Value) {
	release := make(chan struct{})
	r.server.Tool(echo, func(request *raw.Request) rawjson.Value {
		if request.Args().Get("slow").Exists() {
			select {
			case <-release:
			case <-request.Context().Done():
			}
		}
		return raw.Echo(request)
	})
	earlier := len(r.server.Received("tools/call"))
	slow := r.Start("tools/call", raw.Call("echo", `{"slow":true}`))
	r.server.Wait("tools/call", earlier+1)
	return func() rawjson.Value {
		close(release)
		return slow.Wait()
	}
}

func TestACallInFlightEndsInTheOldChain(t *testing.T) {
	t.Parallel()
	r := newRig(t).serve(connected)
	before, finish := r.belay.Children(), r.holdCall()
	r.install("blue")
	r.configure("globex", `"echo"`, "")
	r.await("globex", "blue")
	if response := finish(); stamps(response) != [3]string{"acme", "red", "red"} {
		t.Errorf("got %s", response)
	}
	r.expectReplaced(before, "pin", "stamp")
}

func TestANewLockFileTakesEffect(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	lock := func() {
		if _, stderr, status := e2e.Run(t, r.dir, "drift", "lock"); status != 0 {
			t.Fatal(stderr)
		}
	}
	r.serve(connected).List("tools/list")
	before := r.belay.Children()
	lock()
	r.belay.WaitLog("belay: reloaded", 1)
	r.expectReplaced(before, "drift")

	r.server.Tool(rawjson.Value(echo).With("description", `"Echoes, and more."`), raw.Echo)
	if names := r.List("tools/list"); len(names) > 0 || len(r.Received(toolsNew)) > 0 {
		t.Fatalf("after %d notifications the tools are %v", len(r.Received(toolsNew)), names)
	}
	lock()
	r.Wait(toolsNew, 1)
	r.expect("acme", "red")
}

func TestWhatIsBrokenChangesNothing(t *testing.T) {
	for name, breakIt := range map[string]func(*rig){
		"syntax":         func(r *rig) { r.write("belay.hcl", `agent "a" {`) },
		"empty file":     func(r *rig) { r.write("belay.hcl", "") },
		"refused pin":    func(r *rig) { r.configure("globex", `"other"`, "") },
		"wrong setting":  func(r *rig) { r.configure("globex", `"echo"`, "colour = 1") },
		"lock file":      func(r *rig) { r.write("belay.lock.hcl", "<<<<<<< HEAD\n") },
		"half a binary":  func(r *rig) { r.write("stamp", e2e.Read(r.t, binary(r.t, "blue"))[:1<<20]) },
		"missing binary": func(r *rig) { _ = os.Remove(filepath.Join(r.dir, "stamp")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t).serve(connected)
			before := r.belay.Children()
			breakIt(r)
			r.belay.WaitLog(refused, 1)
			r.expect("acme", "red")
			r.expectReplaced(before)

			_ = os.Remove(filepath.Join(r.dir, "belay.lock.hcl"))
			r.install("blue")
			r.configure("mended", `"echo"`, "")
			r.await("mended", "blue")
		})
	}
}

func TestAChecksumIsCheckedAtEveryStart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.configure("acme", `"echo"`, checksum(t, "blue"))
	if _, stderr, status := e2e.Run(t, r.dir, "call", "echo"); status != 2 || !strings.Contains(stderr, "update sha256") {
		t.Errorf("the first start gave %d: %s", status, stderr)
	}

	r.configure("acme", `"echo"`, checksum(t, "red"))
	r.serve(connected).install("blue")
	r.belay.WaitLog(refused, 1)
	r.expect("acme", "red")

	for pid, command := range r.belay.Children() {
		if strings.HasSuffix(command, "/stamp") {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
		}
	}
	r.belay.WaitLog("update sha256", 2)
	if response := r.Call("echo", `{}`); !strings.HasPrefix(sdk.ResultText(response.Get("result")), "Denied") {
		t.Errorf("with the wrong binary a call got %s", response)
	}
	r.install("red")
	r.await("acme", "red")
}

//go:build unix

// Package faults_test kills and freezes the processes of a running Belay.
package faults_test

import (
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	lookup = `{"name":"lookup","inputSchema":{"type":"object","properties":{"tenant":{},"q":{}}}}`
	pinned = "allow = [\"lookup\"]\nparams = { lookup = { tenant = { value = \"mine\" } } }\n"
)

func agent(t *testing.T, body ...string) string {
	return e2e.Dir(t, "agent \"a\" {\n"+strings.Join(body, "\n")+"\n}\n")
}

// call makes a call that tries another tenant, and reports whether it ran. Whatever
// happens, it must get an answer, and no other call's.
func call(t *testing.T, c *raw.Client, tool, q string) bool {
	t.Helper()
	args := `{"q":` + rawjson.String(q) + `,"tenant":"other"}`
	got := c.Call(tool, args)
	echoed := got.Get("result", "structuredContent")
	if echoed != args.With("tenant", `"mine"`) && !got.Get("result", "isError").Bool() && !got.Get("error").Exists() {
		t.Errorf("call %s got %s", q, got)
	}
	return echoed.Exists()
}

// checkReceived checks that no call reached the servers unpinned or twice, and
// returns how many did reach them.
func checkReceived(t *testing.T, servers ...*raw.Server) int {
	t.Helper()
	seen := map[rawjson.Value]bool{}
	for _, s := range servers {
		for _, r := range s.Received(wire.CallTool) {
			q := r.Args().Get("q")
			if r.Args().Get("tenant") != `"mine"` || seen[q] {
				t.Fatalf("the %v server got this unpinned or twice: %s", s.Kind, r.Text)
			}
			seen[q] = true
		}
	}
	return len(seen)
}

// plugin returns the id of the one child that is a bundled plugin.
func plugin(t *testing.T, belay *e2e.Process, name string) (pid int) {
	t.Helper()
	children := belay.Children()
	maps.DeleteFunc(children, func(_ int, command string) bool { return !strings.HasSuffix(command, "serve-plugin "+name) })
	if len(children) != 1 {
		t.Fatalf("the processes of %s are %v", name, children)
	}
	return slices.Collect(maps.Keys(children))[0]
}

func signal(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

// waitGone waits until none of the processes runs.
func waitGone(t *testing.T, processes map[int]string) {
	t.Helper()
	for pid, command := range processes {
		e2e.Eventually(t, command+" ends", func() bool {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output() // it fails if there is none
			return len(state) == 0 || state[0] == 'Z'
		})
	}
}

// tempDir returns a folder for Belay's sockets, which must be empty at the end.
// The path of t.TempDir is too long for one.
func tempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "b")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("Belay left %v behind", left)
		}
		_ = os.RemoveAll(dir)
	})
	return dir
}

// serve is [e2e.Serve] with a temporary folder of its own.
func serve(t *testing.T, dir string) *e2e.Process {
	cmd := e2e.Command(t, dir, "serve", "--http", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, "TMPDIR="+tempDir(t))
	return e2e.Listening(t, cmd)
}

//go:build unix

// Package plugins_test adds, swaps, reloads and locks through the real binary.
package plugins_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) { e2e.Main(m) }

const (
	echo     = `{"name":"echo","description":"Echoes.","inputSchema":{"type":"object","properties":{"tenant":{"type":"string"}}}}`
	refused  = "nothing has changed"
	toolsNew = "notifications/tools/list_changed"
)

// A rig is a served agent with one stdio server, a pin and the plugin ./stamp.
type rig struct {
	*raw.Client
	t      *testing.T
	dir    string
	server *raw.Server
	belay  *e2e.Process
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), server: raw.Serve(t, raw.Kind{Modern: true, Transport: raw.Stdio})}
	r.server.Tool(echo, raw.Echo)
	r.server.Tool("other", raw.Echo)
	r.install("red")
	r.configure("acme", `"echo"`, "")
	return r
}

func (r *rig) serve(kind raw.Kind) *rig {
	r.Client, r.belay = raw.Connect(r.t, r.dir, kind.Transport, raw.Options{Modern: kind.Modern})
	r.expect("acme", "red")
	return r
}

func binary(t *testing.T, color string) string {
	return e2e.Build(t, "./host/internal/e2e/plugins/testdata/"+color)
}

func checksum(t *testing.T, color string) string {
	return fmt.Sprintf(`sha256 = "%x"`, sha256.Sum256([]byte(e2e.Read(t, binary(t, color)))))
}

// replace puts a new file in place in one step.
func (r *rig) replace(name string, write func(path string) error) {
	next := filepath.Join(r.dir, ".next")
	if err := errors.Join(write(next), os.Rename(next, filepath.Join(r.dir, name))); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, text string) {
	r.replace(name, func(path string) error { return os.WriteFile(path, []byte(text), 0o700) })
}

func (r *rig) install(color string) {
	r.replace("stamp", func(path string) error { return os.Link(binary(r.t, color), path) })
}

func (r *rig) configure(tenant, allow, plugin string) {
	server := r.server.Block("s", fmt.Sprintf("allow = [%s]\nparams = { echo = { tenant = { value = %q } } }", allow, tenant))
	r.write("belay.hcl", fmt.Sprintf("agent \"a\" {\n%splugin \"stamp\" {\ncommand = [\"./stamp\"]\n%s\n}\n}\n", server, plugin))
}

func (r *rig) hangUp() {
	if err := r.belay.Process.Signal(syscall.SIGHUP); err != nil {
		r.t.Fatal(err)
	}
}

// stamps returns the pin and the two stamps of a response.
func stamps(response rawjson.Value) [3]string {
	got := response.Get("result", "structuredContent")
	return [3]string{got.Get("tenant").Text(), got.Get("there").Text(), got.Get("back").Text()}
}

func (r *rig) expect(tenant, color string) {
	r.t.Helper()
	if response := r.Call("echo", `{}`); stamps(response) != [3]string{tenant, color, color} {
		r.t.Fatalf("want %s and %s, got %s", tenant, color, response)
	}
}

func (r *rig) await(tenant, color string) {
	r.t.Helper()
	e2e.Eventually(r.t, tenant+" and "+color, func() bool { return stamps(r.Call("echo", `{}`)) == [3]string{tenant, color, color} })
}

// expectReplaced waits until Belay has as many children as before, and checks
// which are new, each by the last word of its command.
func (r *rig) expectReplaced(before map[int]string, want ...string) {
	r.t.Helper()
	var after map[int]string
	e2e.Eventually(r.t, "the old processes have ended", func() bool {
		after = r.belay.Children()
		return len(after) == len(before)
	})
	var fresh []string
	for pid, command := range after {
		if before[pid] == "" {
			fresh = append(fresh, command[strings.LastIndexAny(command, " /")+1:])
		}
	}
	if slices.Sort(fresh); !slices.Equal(fresh, want) {
		r.t.Errorf("the new processes are %v, want %v", fresh, want)
	}
}

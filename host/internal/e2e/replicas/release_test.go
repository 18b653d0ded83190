//go:build integration && unix

package replicas_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func TestTheBinaryOfAReleaseRunsInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	run := func(dir string, env []string, command ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
		cmd.Dir, cmd.Env = dir, env
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", command, err, out)
		}
		return string(out)
	}
	const version = "v1.2.3-rc.1"
	dist, name := t.TempDir(), "belay_"+version+"_"+runtime.GOOS+"_"+runtime.GOARCH
	run(dist, append(os.Environ(), "DIST=."), filepath.Join(e2e.Root(), ".ci", "release"), version, runtime.GOOS+"/"+runtime.GOARCH)
	sum := sha256.Sum256(expect.Must(os.ReadFile(filepath.Join(dist, name+".tar.gz"))))
	expect.Is(t, "the checksums", e2e.Read(t, filepath.Join(dist, "belay_"+version+"_checksums.txt")), fmt.Sprintf("%x  %s.tar.gz\n", sum, name))
	run(dist, nil, "tar", "-xzf", name+".tar.gz")

	belay, empty := filepath.Join(dist, name, "belay"), t.TempDir()
	expect.Holds(t, run(dist, nil, "go", "version", "-m", belay), "CGO_ENABLED=0")
	bare := []string{"PATH=" + empty} // no Go, no Node and no keys
	expect.Holds(t, run(empty, bare, belay, "--version"), version)
	run(empty, bare, belay, "init")
	expect.Holds(t, run(empty, bare, belay, "tools"), "researcher")
	expect.Holds(t, run(empty, bare, belay, "run", "What is a belay?"), "This answer came from script.json")
}

// Package e2e runs the real belay binary for the tests in the folders below it.
package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = time.Minute

var (
	binaries string
	builds   sync.Map
)

// Main runs a package's tests, and then removes what they built.
func Main(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "belay-e2e"); err != nil {
		panic(err)
	}
	status := m.Run()
	_ = os.RemoveAll(binaries)
	os.Exit(status)
}

// Root returns the folder of the module.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..", "..")
}

// Build builds a main package once, such as "./examples/budget", and returns the
// program. Under -race it has the race detector too.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	build, _ := builds.LoadOrStore(pkg, sync.OnceValues(func() (string, error) {
		dir, err := os.MkdirTemp(binaries, "")
		if err != nil {
			return "", err
		}
		info, _ := debug.ReadBuildInfo()
		race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
		program := filepath.Join(dir, filepath.Base(pkg))
		cmd := exec.Command("go", "build", fmt.Sprint("-race=", race), "-ldflags=-w", "-o", program, pkg)
		cmd.Dir = Root()
		if out, err := cmd.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%w\n%s", err, out)
		}
		return program, nil
	}))
	program, err := build.(func() (string, error))()
	if err != nil {
		t.Fatalf("cannot build %s: %v", pkg, err)
	}
	return program
}

// Belay returns the belay program.
func Belay(t testing.TB) string { return Build(t, "./host/cmd/belay") }

// Dir returns a new folder whose belay.hcl holds source.
func Dir(t testing.TB, source string) string {
	dir := t.TempDir()
	Write(t, filepath.Join(dir, "belay.hcl"), source)
	return dir
}

// Write writes a file, and the folders on its way.
func Write(t testing.TB, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// Command returns belay with these arguments, to be run in dir.
func Command(t testing.TB, dir string, args ...string) *exec.Cmd {
	cmd := exec.Command(Belay(t), args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Run runs belay in dir to its end.
func Run(t testing.TB, dir string, args ...string) (stdout, stderr string, status int) {
	t.Helper()
	var out, errs strings.Builder
	cmd := Command(t, dir, args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(2*Patience, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // the status says it
	checkRaces(t, errs.String())
	return out.String(), errs.String(), cmd.ProcessState.ExitCode()
}

func checkRaces(t testing.TB, log string) {
	t.Helper()
	if strings.Contains(log, "DATA RACE") {
		t.Errorf("belay has a data race:\n%s", log)
	}
}

// Eventually waits until done reports true, for what gives no event to wait on.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %s", what)
		}
	}
}

// Events returns the whole events in a state folder, such as DIR/.belay.
func Events(t testing.TB, state string) (events []rawjson.Value) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(state, "events", "*.jsonl"))
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(text) {
			if event := rawjson.Own(line); rawjson.Check(event) == nil {
				events = append(events, event)
			}
		}
	}
	return events
}

// NodeModule returns a path among the npm packages of the integration tests.
func NodeModule(t testing.TB, path string) string {
	t.Helper()
	modules := os.Getenv("BELAY_TEST_NODE_MODULES")
	if modules == "" {
		t.Fatal("BELAY_TEST_NODE_MODULES must name the folder with the packages of .ci/package.json")
	}
	return filepath.Join(modules, path)
}

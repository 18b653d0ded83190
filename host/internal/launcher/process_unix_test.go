//go:build unix

package launcher_test

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func freeze(t *testing.T, pid int) {
	t.Helper()
	if pid == 0 {
		t.Fatal("the plugin is not running")
	}
	if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
}

func TestAFrozenPluginIsReplaced(t *testing.T) {
	t.Parallel()
	log := make(lines, 9)
	p := setup{ping: 200 * time.Millisecond, timeout: time.Minute, log: log}.launch(t)
	freeze(t, p.Pid())
	log.await(t, "answered no ping")
	answer(t, p, "echo", nil)
}

func TestAFrozenPluginIsStopped(t *testing.T) {
	t.Parallel()
	p := setup{}.launch(t)
	pid := p.Pid()
	freeze(t, pid)
	p.Stop()
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process is still there: %v", err)
	}
}

func TestTheChecksumIsCheckedAtARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "plugin")
	install := func(script string) {
		if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	const script = "#!/bin/sh\nexec \"$@\"\n"
	install(script)
	s := setup{spec: spec("plugin"), log: make(lines, 99)}
	sum := sha256.Sum256([]byte(script))
	s.spec.Command, s.spec.SHA256 = append([]string{path}, s.spec.Command...), sum[:]
	p := s.launch(t)

	install(script + "# changed\n")
	_, _ = p.Hook(t.Context(), call("exit"), false, nil)
	s.log.await(t, "update sha256")
	_, err := p.Hook(t.Context(), call("echo"), false, nil)
	wantError(t, err, "is not running")

	install(script)
	s.log.await(t, "restarted")
	answer(t, p, "echo", nil)
}

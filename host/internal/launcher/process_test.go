package launcher_test

import (
	"context"
	"crypto/sha256"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/launcher"
)

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	missing, altered := spec("plugin"), spec("plugin")
	missing.Command = []string{filepath.Join(temp, "missing")}
	altered.SHA256 = make([]byte, sha256.Size)
	for want, spec := range map[string]launcher.Spec{
		`printed "starting up" in place of the handshake`: spec("starting up"),
		"exit status 3":             spec("fail"),
		"no licence file":           spec("fail"),
		"upgrade Belay":             spec("1|2|unix|nowhere|grpc"),
		"upgrade the plugin":        spec("1|0|unix|nowhere|grpc"),
		"could not describe itself": spec("1|1|unix|" + filepath.Join(temp, "socket") + "|grpc"),
		"could not be started":      missing,
		"update sha256":             altered,
	} {
		_, err := launcher.Launch(t.Context(), spec, hclog.NewNullLogger())
		wantError(t, err, `plugin "probe"`, want)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := launcher.Launch(ctx, spec(" "), hclog.NewNullLogger())
	wantError(t, err, "printed")
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAPluginGetsNoInputNoSecretAndKeepsNoSocket(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "hush")
	got := answer(t, setup{}.launch(t), "surroundings", nil)
	if strings.Contains(got, "hush") || !strings.Contains(got, "PROBE=plugin") {
		t.Errorf("the plugin saw %s", got)
	}
	_, dir, _ := strings.Cut(got, "PLUGIN_UNIX_SOCKET_DIR=")
	dir, _, _ = strings.Cut(strings.TrimSuffix(dir, `"`), `\n`)
	if _, err := os.Stat(dir); dir == "" || !os.IsNotExist(err) {
		t.Errorf("the socket folder %q: %v", dir, err)
	}
}

func TestOutputIsLoggedWithItsLevel(t *testing.T) {
	log := make(lines, 9)
	p := setup{log: log}.launch(t)
	if _, err := p.Hook(t.Context(), call("print"), false, nil); err != nil {
		t.Fatal(err)
	}
	log.await(t, "xxx…", `[INFO]  odd \x1b[2J`, "[INFO]  on stdout", "[WARN]  careful: count=2")
}

func TestACrashFailsItsHookAndTheNextFindsANewProcess(t *testing.T) {
	p := setup{}.launch(t)
	first := p.Pid()
	_, err := p.Hook(t.Context(), call("exit"), false, nil)
	wantError(t, err, `plugin "probe" stopped before it answered`)
	if got := answer(t, p, "greeting", nil); got != `"hello"` {
		t.Errorf("the new process has the setting %s", got)
	}
	if !p.Up() || p.Pid() == first || p.Restarts() != 1 {
		t.Errorf("pid %d after %d, with %d restarts", p.Pid(), first, p.Restarts())
	}

	p.Stop()
	_, err = p.Hook(t.Context(), call("echo"), false, nil)
	wantError(t, err, "is not running")
}

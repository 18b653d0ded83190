// Package plugintest runs a plugin under test in the real host: the real
// configuration loader, the real chain, and the plugin as a process of its own
// behind gRPC. Only the server is a fake, on a loopback port.
//
//	func TestMain(m *testing.M) {
//		plugintest.Main(m, plugintest.Plugin{Name: "limit", Serve: main})
//	}
//
//	func TestLargeRefund(t *testing.T) {
//		h := plugintest.Start(t, `
//			mcp "crm" { url = var.server }
//			plugin "limit" { max = 100 }`,
//			plugintest.Tool{Definition: `{"name":"refund","inputSchema":{"type":"object"}}`})
//		if result := h.Call("refund", `{"amount":500}`); !result.IsError() {
//			t.Errorf("the call passed: %s", result.JSON)
//		}
//	}
package plugintest

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// Plugin is a plugin that the test binary can run as.
type Plugin struct {
	Name string
	// Serve is the plugin's main function.
	Serve func()
}

const pluginFlag = "-belay.plugin="

var names []string

// Main runs the tests, or one of the plugins when the host has started the test
// binary for that. Call it from TestMain. A plugin is in a test's chain when the
// test's HCL has a block for it.
func Main(m *testing.M, plugins ...Plugin) {
	for _, p := range plugins {
		if names = append(names, p.Name); slices.Contains(os.Args, pluginFlag+p.Name) {
			p.Serve()
			os.Exit(0)
		}
	}
	os.Exit(m.Run())
}

// Host is a running agent, and a client of it that is the caller "local".
type Host struct {
	*client
	// Server is the fake server, whose URL is var.server.
	Server *Server
	// Dir is the folder of the configuration, and StateDir the plugins' DataDir.
	Dir, StateDir string

	t    testing.TB
	host *boot.Host

	mu       sync.Mutex
	log      bytes.Buffer
	findings []sdk.Finding
}

// client names the embedded field, so that Client is free for the method.
type client = Client

// Start starts the agent whose block holds body, and stops it when the test ends.
func Start(t testing.TB, body string, tools ...Tool) *Host {
	t.Helper()
	h := &Host{t: t, Server: newServer(t, tools), Dir: t.TempDir(), StateDir: filepath.Join(t.TempDir(), "state")}
	t.Cleanup(func() {
		if h.stop(); t.Failed() {
			t.Logf("the host's log:\n%s", h.log.String())
		}
	})
	h.Restart(body)
	return h
}

// Validate returns the mistakes in an agent's body as `belay validate` prints
// them, and "" if there are none.
func Validate(t testing.TB, body string) string {
	t.Helper()
	return boot.Validate(t.Context(), options(t, t.TempDir(), body, "http://127.0.0.1:1")).Error()
}

func options(t testing.TB, dir, body, server string) boot.Options {
	t.Helper()
	self, err := os.Executable()
	if err == nil {
		source := "agent \"test\" {\n" + body + "\n}\n\nvariable \"server\" {}\n"
		err = os.WriteFile(filepath.Join(dir, "belay.hcl"), []byte(source), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return boot.Options{
		Config:  config.Options{Path: dir, Vars: map[string]string{"server": server}, Bundled: config.Bundled{Optional: names}},
		Log:     hclog.NewNullLogger(),
		Bundled: func(name string) []string { return []string{self, pluginFlag + name} },
	}
}

// Restart stops everything, and starts the agent in body on the same folders and
// fake server.
func (h *Host) Restart(body string) {
	h.t.Helper()
	h.stop()
	o := options(h.t, h.Dir, body, h.Server.url)
	o.State = h.StateDir
	o.Log = hclog.New(&hclog.LoggerOptions{Output: &h.log, Mutex: &h.mu, DisableTime: true})
	o.OnFinding = func(f *protocol.Finding) {
		o.Log.Named(f.Plugin).Warn(sdk.Printable(f.Message))
		h.mu.Lock()
		defer h.mu.Unlock()
		frame := sdk.Frame{ID: f.Frame.GetId(), ParentID: f.Frame.GetParentId(), Depth: int(f.Frame.GetDepth()), Labels: f.Frame.GetLabels()}
		h.findings = append(h.findings, sdk.Finding{Key: f.Key, Message: f.Message, Server: f.Server, Tool: f.Tool, Frame: frame, Plugin: f.Plugin})
	}
	var err error
	if h.host, err = boot.Start(context.Background(), o); err != nil {
		h.t.Fatalf("the agent did not start:\n%v", err)
	}
	h.client = h.Client(ClientOptions{})
}

func (h *Host) stop() {
	if h.host != nil {
		h.host.Close()
		h.host = nil
	}
}

// Settle waits until the observers have been told of all that has happened.
func (h *Host) Settle() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	h.host.Settle(ctx)
}

// Findings settles, and returns the findings since Start.
func (h *Host) Findings() []sdk.Finding {
	h.Settle()
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.findings)
}

// Log settles, and returns the host's log since Start.
func (h *Host) Log() string {
	h.Settle()
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.String()
}

func (h *Host) stage(plugin string) *chain.Stage {
	h.t.Helper()
	s := h.host.Agent("").Gateway.Setup().Chain.Stage(plugin)
	if s == nil {
		h.t.Fatalf("plugin %q is not in the chain", plugin)
	}
	return s
}

// Kill kills a plugin's process, and returns when the host has restarted it.
func (h *Host) Kill(plugin string) {
	h.t.Helper()
	p := h.stage(plugin).Plugin
	pid := p.Pid()
	process, err := os.FindProcess(pid)
	if err == nil {
		err = process.Kill()
	}
	if err != nil {
		h.t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); !p.Up() || p.Pid() == pid; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatalf("plugin %q was not restarted", plugin)
		}
	}
}

// Command runs `belay PLUGIN COMMAND ARG…`.
func (h *Host) Command(plugin string, args ...string) (stdout, stderr string, status int) {
	h.t.Helper()
	h.Settle()
	var out, errs strings.Builder
	status, err := h.host.Agent("").Command(context.Background(), h.stage(plugin), &protocol.Run{Command: args[0], Args: args[1:]}, &out, &errs)
	if err != nil {
		h.t.Fatal(err)
	}
	return out.String(), errs.String(), status
}

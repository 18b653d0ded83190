//go:build unix

package faults_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"go.uber.org/goleak"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/front"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

const (
	clients = 32
	faults  = 40
	// A fault comes at each beat. What is frozen thaws within some beats, but a
	// server may also be left for Belay to replace.
	beat = 150 * time.Millisecond
)

// A storm is a load on servers of every kind, under random faults.
type storm struct {
	*rand.Rand
	t       *testing.T
	dir     string
	servers []*raw.Server
	// seen holds every child that Belay was found to have.
	seen map[int]string
	// made counts each client's calls.
	made [clients]int
}

func newStorm(t *testing.T, seed uint64) *storm {
	s := &storm{Rand: rand.New(rand.NewPCG(seed, 0)), t: t, seen: map[int]string{}}
	body := []string{`plugin "session" { capture = ["arguments"] }`, `plugin "pin" { timeout = "1s" }`}
	for i, kind := range raw.ServerKinds {
		server := raw.Serve(t, kind)
		server.Tool(lookup, raw.Echo)
		s.servers = append(s.servers, server)
		body = append(body, server.Block(kind.String(), pinned+fmt.Sprintf("timeout = \"1s\"\nprefix = \"s%d_\"", i)))
	}
	s.dir = agent(t, body...)
	return s
}

// run calls until the faults are over, and until each client has then been served
// by every server.
func (s *storm) run(url string, pid int) {
	calm, end := context.WithCancel(s.t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer end()
	for i := range clients {
		options := raw.Options{Modern: i%2 == 0}
		if i < 4 {
			options.Capabilities = `{"elicitation":{}}` // these get processes and leases of their own
		}
		c := raw.Dial(s.t, url, options)
		load.Go(func() { s.load(calm, c, i) })
	}
	var thaws sync.WaitGroup
	defer thaws.Wait()
	beats := time.Tick(beat)
	for range faults {
		<-beats
		if undo := s.strike(pid); undo != nil {
			due := time.After(time.Duration(s.IntN(10)) * beat)
			thaws.Go(func() {
				<-due
				undo()
			})
		}
	}
}

func (s *storm) load(calm context.Context, c *raw.Client, i int) {
	pace, patience := time.Tick(beat/10), time.Now().Add(2*e2e.Patience)
	for served := map[int]bool{}; len(served) < len(s.servers) && !s.t.Failed(); <-pace {
		n := s.made[i]
		s.made[i]++
		server := (i + n) % len(s.servers)
		if over := calm.Err() != nil; call(s.t, c, fmt.Sprintf("s%d_lookup", server), fmt.Sprint(i, "-", n)) && over {
			served[server] = true
		}
		if time.Now().After(patience) {
			s.t.Errorf("after the faults, client %d is served only by %v", i, served)
		}
	}
	answers := len(c.Received(""))
	if !c.Modern {
		answers-- // that of initialize
	}
	if answers != s.made[i] {
		s.t.Errorf("client %d made %d calls and got %d answers", i, s.made[i], answers)
	}
	if i%4 == 1 {
		c.Close() // the others never say goodbye
	}
}

// children returns Belay's plugins and servers.
func (s *storm) children(pid int) map[int]string {
	children := e2e.Children(s.t, pid)
	maps.DeleteFunc(children, func(_ int, command string) bool {
		return !strings.Contains(command, "serve-plugin") && !strings.Contains(command, "relay")
	})
	maps.Copy(s.seen, children)
	return children
}

// strike causes one fault, and returns what ends it, if anything does.
func (s *storm) strike(pid int) (undo func()) {
	server, fault := s.servers[s.IntN(len(s.servers))], s.IntN(8)
	if s.IntN(2) == 0 && server.Transport != raw.Stdio {
		return breakHTTP(server, fault%3)
	}
	children, plugins := s.children(pid), s.IntN(2) == 0
	maps.DeleteFunc(children, func(_ int, command string) bool { return strings.Contains(command, "serve-plugin") != plugins })
	if len(children) == 0 {
		return nil
	}
	// A handle, unlike an id, cannot come to mean another process.
	victim, _ := os.FindProcess(slices.Sorted(maps.Keys(children))[s.IntN(len(children))])
	if fault < 4 {
		_ = victim.Kill() // it may have ended
		return nil
	}
	if _ = victim.Signal(syscall.SIGSTOP); fault == 4 && !plugins {
		return nil
	}
	return func() { _ = victim.Signal(syscall.SIGCONT) }
}

// breakHTTP restarts a server, freezes it, or makes it hang up on what it has run.
func breakHTTP(server *raw.Server, fault int) (undo func()) {
	over := make(chan struct{})
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		select {
		case <-over:
		default:
			if fault == 1 {
				<-over
				break
			}
			if fault == 2 && r.Method == http.MethodPost {
				next.ServeHTTP(httptest.NewRecorder(), r)
			}
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	if fault == 0 {
		for _, conn := range server.Conns() {
			conn.Close()
		}
	}
	return func() { close(over) }
}

// check looks at what is left when Belay has stopped.
func (s *storm) check() {
	events := map[string]int{}
	for _, event := range e2e.Events(s.t, filepath.Join(s.dir, ".belay")) {
		events[event.Get("arguments", "q").Text()]++
	}
	calls := 0
	for i, made := range s.made {
		for n := range made {
			if calls++; events[fmt.Sprint(i, "-", n)] == 0 {
				s.t.Fatalf("call %d of client %d has no event", n, i)
			}
		}
	}
	reached := checkReceived(s.t, s.servers...)
	if s.t.Logf("%d of %d calls reached a server; %d processes were seen", reached, calls, len(s.seen)); reached == calls {
		s.t.Error("no fault had any effect")
	}
	waitGone(s.t, s.seen)
	for _, server := range s.servers {
		for _, conn := range server.Conns() {
			if conn.Pid != 0 {
				e2e.Eventually(s.t, "every process of a server ends", conn.Closed)
			}
		}
	}
}

var seed = flag.Uint64("seed", 1, "the seed of the faults")

func TestAStorm(t *testing.T) {
	t.Parallel()
	s := newStorm(t, *seed)
	belay := serve(t, s.dir)
	s.run(belay.URL, belay.Process.Pid)
	s.children(belay.Process.Pid)
	if status := belay.Stop(); status != 0 {
		t.Errorf("the exit status is %d", status)
	}
	s.check()
}

// It runs alone, since it counts this process's goroutines and children.
func TestAStormLeavesNoGoroutine(t *testing.T) {
	s, program := newStorm(t, *seed+1), e2e.Belay(t)
	t.Setenv("TMPDIR", tempDir(t))
	before := goleak.IgnoreCurrent()
	func() {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		site, err := front.NewSite("127.0.0.1:0", "", "", "")
		expect.NoError(t, err)
		host, err := boot.Start(ctx, boot.Options{
			Config:  config.Options{Path: s.dir, Bundled: config.Bundled{First: []string{"session"}, Last: []string{"pin", "drift"}}},
			Site:    &site,
			Log:     hclog.New(&hclog.LoggerOptions{Output: t.Output(), Level: hclog.Warn}),
			Bundled: func(name string) []string { return []string{program, "serve-plugin", name} },
		})
		expect.NoError(t, err)
		defer host.Close()
		handler, err := front.NewHandler(ctx, site, host.Served, host.Store, host.Log)
		expect.NoError(t, err)
		listener, url, err := site.Listen()
		expect.NoError(t, err)
		served := make(chan error, 1)
		go func() { served <- front.Serve(ctx, listener, handler, host.Log) }()
		s.run(url+"/mcp", os.Getpid())
		stop()
		expect.NoError(t, <-served)
	}()
	if left := s.children(os.Getpid()); len(left) > 0 {
		t.Errorf("these outlive the host: %v", left)
	}
	s.check()
	goleak.VerifyNone(t, before)
}

package e2e

import (
	"net"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Process is a program that runs until it is stopped or the test ends.
type Process struct {
	*exec.Cmd
	// Done is closed when it has exited.
	Done chan struct{}
	// URL is, for [Serve], the endpoint /mcp.
	URL string

	t   testing.TB
	mu  sync.Mutex
	log strings.Builder
}

// Start starts cmd, and keeps its stderr as its log.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Cmd: cmd, Done: make(chan struct{}), t: t}
	cmd.Stderr, cmd.WaitDelay = p, time.Second
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.Done)
		_ = cmd.Wait() // ProcessState says it
	}()
	t.Cleanup(func() {
		p.Stop()
		if checkRaces(t, p.Log()); t.Failed() {
			t.Logf("the log of %s:\n%.20000s", cmd.Args[0], p.Log())
		}
	})
	return p
}

var serving = regexp.MustCompile(`(https?://[^/\s]+/mcp)/`)

// Serve starts `belay serve` over HTTP in dir, and waits until it listens.
func Serve(t testing.TB, dir string, args ...string) *Process {
	t.Helper()
	return Listening(t, Command(t, dir, append([]string{"serve", "--http", "127.0.0.1:0"}, args...)...))
}

// Listening is [Serve] for a command that the test has made.
func Listening(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := Start(t, cmd)
	p.WaitLog("serving", 1)
	p.URL = serving.FindStringSubmatch(p.Log())[1]
	return p
}

func (p *Process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(text)
}

// Log returns what it has written to stderr.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// WaitLog waits until the log holds text so many times.
func (p *Process) WaitLog(text string, times int) {
	p.t.Helper()
	Eventually(p.t, "the log says "+text, func() bool {
		select {
		case <-p.Done:
			if strings.Count(p.Log(), text) < times {
				p.t.Fatalf("it exited before its log said %q", text)
			}
		default:
		}
		return strings.Count(p.Log(), text) >= times
	})
}

// Stop sends SIGTERM, and returns the exit status.
func (p *Process) Stop() int {
	_ = p.Process.Signal(syscall.SIGTERM) // it may have exited
	select {
	case <-p.Done:
	case <-time.After(Patience):
		p.t.Errorf("%s did not stop", p.Args[0])
		_ = p.Process.Kill()
		<-p.Done
	}
	return p.ProcessState.ExitCode()
}

// Children returns the command lines of its live children by their ids, as ps
// shows them.
func (p *Process) Children() map[int]string { return Children(p.t, p.Process.Pid) }

// Children is [Process.Children] for any process, such as the test itself.
func Children(t testing.TB, parent int) map[int]string {
	t.Helper()
	out, err := exec.Command("ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	children := map[int]string{}
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); len(fields) > 3 && fields[1] == strconv.Itoa(parent) && fields[2][0] != 'Z' {
			pid, _ := strconv.Atoi(fields[0])
			children[pid] = strings.Join(fields[3:], " ")
		}
	}
	return children
}

// FreeAddress returns a loopback address for a program that must be told one.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// WaitListening waits until something listens on the address.
func WaitListening(t testing.TB, address string) {
	t.Helper()
	Eventually(t, "a listener on "+address, func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

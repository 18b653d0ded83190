//go:build unix

package child_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/child"
	"github.com/belay-mcp/belay/host/internal/config"
)

func shell(t *testing.T, script string) *child.Process {
	t.Helper()
	p, err := child.Start(config.Process{Command: []string{"sh", "-c", script}, Dir: "/", Env: map[string]string{"OWN": "1", "TZ": "own"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		p.Stdout.Close()
		p.Stderr.Close()
	})
	return p
}

// rest returns once every process that holds the other end of r is gone.
func rest(t *testing.T, r io.ReadCloser) string {
	t.Helper()
	defer time.AfterFunc(20*time.Second, func() { r.Close() }).Stop()
	text, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func awaitLine(t *testing.T, r io.Reader) {
	t.Helper()
	if _, err := bufio.NewReader(r).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
}

func TestAChildInheritsOnlyWhatAnyProgramNeeds(t *testing.T) {
	for _, name := range []string{"API_KEY", "npm_config__authToken", "https_proxy", "LC_TIME", "TZ"} {
		t.Setenv(name, "C")
	}
	p := shell(t, `echo "$API_KEY,$npm_config__authToken,$https_proxy,$LC_TIME,$TZ,$OWN,$(pwd)"`)
	if got := rest(t, p.Stdout); got != ",,C,C,own,1,/\n" {
		t.Errorf("got %q", got)
	}
}

func TestAnExitEndsTheGroupAndKeepsTheOutput(t *testing.T) {
	p := shell(t, "sleep 60 & echo last; exit 3")
	<-p.Done()
	if got := rest(t, p.Stdout); got != "last\n" || fmt.Sprint(p.Err()) != "exit status 3" {
		t.Errorf("got %q, %v", got, p.Err())
	}
}

func TestStopUsesNoMoreForceThanItNeeds(t *testing.T) {
	for _, test := range []struct {
		script, want string
		grace        time.Duration
	}{
		{"echo; cat", "<nil>", time.Minute},
		{"echo; exec sleep 60", "signal: terminated", 300 * time.Millisecond},
		{"trap '' TERM; sleep 60 & echo; wait", "signal: killed", time.Millisecond},
	} {
		p := shell(t, test.script)
		awaitLine(t, p.Stdout)
		p.Stop(test.grace)
		rest(t, p.Stdout)
		if got := fmt.Sprint(p.Err()); got != test.want {
			t.Errorf("%s: ended with %s, want %s", test.script, got, test.want)
		}
	}
}

func TestGrandchildrenDieWithAKilledHost(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can kill a group when a pipe closes")
	}
	if os.Getenv("BE_HOST") != "" {
		// The grandchild holds the host's stdout, which so ends only when both are gone.
		p := shell(t, fmt.Sprintf("trap '' TERM HUP IO; read started; (echo; exec sleep 60) >/proc/%d/fd/1 & wait", os.Getpid()))
		fmt.Fprintln(p.Stdin)
		<-p.Done()
		return
	}
	host := exec.Command(os.Args[0], "-test.run="+t.Name())
	host.Env = append(os.Environ(), "BE_HOST=1")
	stdout, err := host.StdoutPipe()
	if err == nil {
		err = host.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	awaitLine(t, stdout)
	_ = host.Process.Kill()
	rest(t, stdout)
	if err := host.Wait(); fmt.Sprint(err) != "signal: killed" {
		t.Errorf("the host ended with %v", err)
	}
}

func TestLinesAreCut(t *testing.T) {
	var got []string
	child.Lines(strings.NewReader("a\r\n\n"+strings.Repeat("x", 1<<20)+"\nlast"), func(line string) { got = append(got, line) })
	if want := []string{"a", strings.Repeat("x", child.MaxLine) + "…", "last"}; !slices.Equal(got, want) {
		t.Errorf("got %.20q", got)
	}
}

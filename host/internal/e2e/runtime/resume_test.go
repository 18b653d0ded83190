package runtime

import (
	"bufio"
	"database/sql"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var sessionID = regexp.MustCompile(`ses_[0-9a-f]{24}`)

// sideBySide runs subtests that mostly wait for a lease, however few cores there are.
func sideBySide(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var group sync.WaitGroup
	for _, name := range names {
		group.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	group.Wait()
}

// The run is killed while the provider or the server holds each of its requests,
// and right after each event that it prints.
func TestARunKilledAtEachStepResumesAndRepeatsNoCall(t *testing.T) {
	t.Parallel()
	steps := []string{"turn 0", "call 1", "call 2", "turn 1", "call 3", "turn 2"}
	for line := range 12 {
		steps = append(steps, fmt.Sprint("event ", line))
	}
	sideBySide(t, steps, func(t *testing.T, fatal string) {
		reached, killed := make(chan struct{}), make(chan struct{})
		reach := sync.OnceFunc(func() { close(reached) })
		at := func(step string) {
			if step == fatal {
				reach()
				<-killed
			}
		}
		s := newServer(t)
		s.Tool("work", func(r *raw.Request) rawjson.Value { at("call " + string(r.Args().Get("n"))); return raw.Echo(r) })
		p := newProvider(t, func(turn int) rawjson.Value {
			at(fmt.Sprint("turn ", turn))
			return []rawjson.Value{calls(`work {"n":1}`, `work {"n":2}`), calls(`work {"n":3}`), says("Done.")}[turn]
		})
		dir := e2e.Dir(t, agent("a", p, s.Block("s", "")))
		id := killAt(t, dir, at, reached, killed)

		stdout, _ := run(t, dir, 0, "--resume", id)
		expect.Equal(t, stdout, "Done.\n")
		made := map[string]int{}
		for _, call := range s.Received(wire.CallTool) {
			made[string(call.Args())]++
		}
		results := said(p.last(), "tool")
		expect.Equal(t, len(results), 3)
		for i, result := range results {
			arguments, unknown := fmt.Sprintf(`{"n":%d}`, i+1), strings.Contains(result, "outcome of this call is unknown")
			switch {
			case made[arguments] > 1:
				t.Errorf("call %d was made %d times", i+1, made[arguments])
			case !unknown && (result != arguments || made[arguments] != 1):
				t.Errorf("call %d was made %d times, and the model got %q", i+1, made[arguments], result)
			case fatal == fmt.Sprint("call ", i+1) && !unknown, strings.HasPrefix(fatal, "turn") && unknown:
				t.Errorf("of call %d the model got %q", i+1, result)
			}
		}
		for _, event := range trail(t, dir) {
			expect.Equal(t, event.Get("session_id").Text(), "ses_"+id)
		}
	})
}

// killAt starts a run, kills it when its fatal step is reached, and returns its id.
func killAt(t *testing.T, dir string, at func(step string), reached, killed chan struct{}) string {
	defer close(killed)
	cmd := e2e.Command(t, dir, "run", "--json", "go")
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
	lines := bufio.NewScanner(stdout)
	lines.Scan()
	id := rawjson.Value(lines.Text()).Get("run_id").Text()
	go func() {
		for n, more := 0, true; more; n, more = n+1, lines.Scan() {
			at(fmt.Sprint("event ", n))
		}
	}()
	await(t, "the fatal step", reached)
	return id
}

func TestARunGoesOnWithANewPromptAndKeepsItsCounts(t *testing.T) {
	t.Parallel()
	p := replay(t, says("One."), says("Two."))
	dir := e2e.Dir(t, agent("a", p, "max_tokens = 200\nmax_turns = 1")+`agent "b" {}`)
	_, stderr := run(t, dir, 0, "-a", "a", "first")
	id := sessionID.FindString(stderr)

	stdout, _ := run(t, dir, 0, "-a", "a", "--resume", id)
	expect.Equal(t, stdout, "One.\n")
	expect.Equal(t, len(p.got()), 1)
	stdout, stderr = run(t, dir, 0, "-a", "a", "--resume", id, "second")
	expect.Equal(t, stdout, "Two.\n")
	expect.Holds(t, stderr, "resumed", "tokens: 200 in")
	expect.Equal(t, strings.Join(said(p.last(), "user"), " "), "first second")

	_, stderr = run(t, dir, 1, "-a", "a", "--resume", id, "third")
	expect.Holds(t, stderr, "max_tokens")
	_, stderr = run(t, dir, 2, "-a", "b", "--resume", id)
	expect.Holds(t, stderr, "add -a a")
}

func TestARunThatIsRunningCannotBeResumed(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	p := replay(t, calls("hang"), says("Done."))
	dir := e2e.Dir(t, agent("a", p, s.Block("s", "")))
	first := e2e.Start(t, e2e.Command(t, dir, "run", "go"))
	first.WaitLog("→ hang", 1)
	_, stderr := run(t, dir, 1, "--resume", sessionID.FindString(first.Log()))
	expect.Holds(t, stderr, "another process is running it")
	expect.Equal(t, len(p.got()), 1)
}

func stored(t *testing.T, dir, id string, entries map[string]string) {
	t.Helper()
	store, err := state.Open(t.Context(), filepath.Join(dir, ".belay"))
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	for key, value := range entries {
		if err := store.Bucket("run", id).Put(t.Context(), key, []byte(value), 0); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAProcessThatWasOvertakenMakesNoCall(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	var overtaken atomic.Bool
	p := newProvider(t, func(int) rawjson.Value {
		e2e.Eventually(t, "the other process", overtaken.Load)
		return calls("echo")
	})
	dir := e2e.Dir(t, agent("a", p, s.Block("s", "")))
	belay := e2e.Start(t, e2e.Command(t, dir, "run", "go"))
	belay.WaitLog("session", 1)
	stored(t, dir, sessionID.FindString(belay.Log())[len("ses_"):], map[string]string{"step/000000001": `{"turn":{"role":"assistant","text":"Done."}}`})
	overtaken.Store(true)
	expect.Equal(t, exitStatus(t, belay), 1)
	expect.Holds(t, belay.Log(), "another process has resumed this run")
	expect.Equal(t, len(s.Received(wire.CallTool)), 0)
}

func TestAllOfARunExpiresAMonthAfterItWasLastResumed(t *testing.T) {
	t.Parallel()
	dir := e2e.Dir(t, agent("a", replay(t, says("Done.")), ""))
	stored(t, dir, "old", map[string]string{"head": `{"version":1,"agent":"a"}`, "step/000000000": `{"turn":{"role":"user","text":"go"}}`})
	run(t, dir, 0, "--resume", "old")
	db, err := sql.Open("sqlite", filepath.Join(dir, ".belay", "state.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var expiring int
	if err := db.QueryRow(`SELECT count(*) FROM belay_entries WHERE CAST(bucket AS TEXT) LIKE '%"old"%' AND expires BETWEEN $1 AND $2`,
		time.Now().AddDate(0, 0, 29).UnixMilli(), time.Now().AddDate(0, 0, 31).UnixMilli()).Scan(&expiring); err != nil {
		t.Fatal(err)
	}
	expect.Equal(t, expiring, 3) // the head and two steps
}

// Every later build must be able to resume what is written out here.
func TestTheStoredFormLasts(t *testing.T) {
	t.Parallel()
	p := replay(t, says("Done."))
	dir := e2e.Dir(t, agent("a", p, ""))
	stored(t, dir, "old", map[string]string{
		"head":           `{"version":1,"agent":"a"}`,
		"step/000000000": `{"turn":{"role":"user","text":"go"}}`,
		"step/000000001": `{"turn":{"role":"assistant","calls":[{"id":"x","tool":"t","arguments":{}},{"id":"y","tool":"t","arguments":{}}]}}`,
		"step/000000002": `{"turn":{"role":"tool","call_id":"y","result":{"content":[{"type":"text","text":"kept"}]}},"usage":{"input":7,"output":1,"cached":0},"later":1}`,
	})
	_, stderr := run(t, dir, 0, "--resume", "old")
	expect.Holds(t, stderr, "✗ t unknown", "tokens: 107 in")
	expect.Holds(t, strings.Join(said(p.last(), "tool"), "|"), "unknown", "|kept")

	stored(t, dir, "new", map[string]string{"head": `{"version":2,"agent":"a"}`})
	_, stderr = run(t, dir, 1, "--resume", "new")
	expect.Holds(t, stderr, "cannot read")
	stored(t, dir, "gap", map[string]string{"head": `{"version":1,"agent":"a"}`, "step/000000001": `{}`})
	_, stderr = run(t, dir, 1, "--resume", "gap")
	expect.Holds(t, stderr, "step 1 is damaged")
}

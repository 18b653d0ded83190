package session

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func newJournal(dataDir, agent string, keep time.Duration, maxBytes int64) *journal {
	return &journal{retention: retention{dir: filepath.Join(dataDir, "events"), owner: ownerOf(agent), keep: keep, maxBytes: maxBytes, log: hclog.NewNullLogger()}}
}

func record(t testing.TB, j *journal, events ...*event) {
	t.Helper()
	expect.NoError(t, j.write(time.Now(), slices.Values(events)))
	t.Cleanup(j.close)
}

// called is the event of a call that began so many milliseconds after noon.
func called(session, id string, at int) *event {
	return &event{
		Time: time.Date(2027, 1, 2, 12, 0, 0, at*1e6, time.Local).UTC(), Agent: "support", SessionID: session, Source: sourceSupplied,
		CallID: id, Method: sdk.MethodCall, Server: "crm", Tool: "lookup", Caller: "ci", DurationMS: 10, Outcome: sdk.OutcomeOK,
	}
}

func with(ev *event, change func(*event)) *event {
	change(ev)
	return ev
}

func listed(t *testing.T, dataDir string, args ...string) string {
	t.Helper()
	var out strings.Builder
	expect.NoError(t, list(t.Context(), config{Env: sdk.Env{DataDir: dataDir}}, &sdk.Run{Args: args, Stdout: &out, Stderr: &out}))
	return out.String()
}

func shown(t *testing.T, dataDir string, args ...string) string {
	t.Helper()
	var out strings.Builder
	expect.NoError(t, show(t.Context(), config{Env: sdk.Env{DataDir: dataDir}}, &sdk.Run{Args: args, Stdout: &out, Stderr: &out}))
	return out.String()
}

func TestShowDrawsTheTreeOfTheREADME(t *testing.T) {
	dir := t.TempDir()
	inner := func(id, tool string, at int, ms float64) *event {
		return with(called("ses_a", id, at), func(e *event) { e.ParentID, e.Depth, e.Tool, e.DurationMS = "1", 1, tool, ms })
	}
	events := []*event{
		inner("2", "lookup", 20, 80),
		with(inner("2", "lookup", 100, 0), func(e *event) {
			e.Method, e.Plugin, e.Message, e.Outcome = sdk.MethodFinding, "drift", "lookup now returns resource_link", ""
		}),
		with(inner("3", "refund", 150, 1), func(e *event) { e.Outcome, e.Reason = sdk.OutcomeDenied, "Refunds over 500 need approval." }),
		with(called("ses_a", "1", 0), func(e *event) { e.Server, e.Tool, e.DurationMS, e.Intent = "", "execute", 200, "Refund the order" }),
		with(called("ses_a", "4", 5000), func(e *event) { e.Tool, e.Outcome = "notify", sdk.OutcomeInputRequired }),
		with(called("ses_a", "4", 5040), func(e *event) { e.Tool, e.Round = "notify", 1 }),
		called("ses_b", "5", 0),
	}
	record(t, newJournal(dir, "support", time.Hour, 1<<20), events...)
	record(t, newJournal(dir, "support", time.Hour, 1<<20), events...) // offered again after a crash

	readme, err := os.ReadFile("README.md")
	expect.NoError(t, err)
	if got := shown(t, dir, "ses_a"); !strings.Contains(strings.ReplaceAll(string(readme), "\r", ""), "```\n"+got+"```") {
		t.Errorf("the README does not show this:\n%s", got)
	}
	if got := slices.Collect(rawjson.Own([]byte(shown(t, dir, "ses_a", "--json"))).Elements()); len(got) != 6 {
		t.Errorf("got %d events, want each of 6 once", len(got))
	}
	if got := strings.Fields(strings.Split(listed(t, dir), "\n")[1]); strings.Join(got, " ") != "ses_a 2027-01-02 12:00:05 support ci 4 0 1 1" {
		t.Errorf("listed as %q", got)
	}
}

func TestACallWhoseParentIsNotRecordedIsShown(t *testing.T) {
	dir := t.TempDir()
	record(t, newJournal(dir, "a", time.Hour, 1<<20), with(called("ses_a", "2", 0), func(e *event) { e.ParentID, e.Depth = "1", 1 }))
	if got := shown(t, dir, "ses_a"); !strings.Contains(got, "crm/lookup") {
		t.Errorf("got:\n%s", got)
	}
}

func TestNoControlCodeReachesTheTerminal(t *testing.T) {
	const text = "a\x1b[2J\u009b\u202e\x7f\r\t\U000e0041"
	dir := t.TempDir()
	ev := with(called(text, "1", 0), func(e *event) {
		e.Agent, e.Caller, e.Server, e.Tool, e.Intent, e.Reason, e.Outcome, e.Result = text, text, text, text, text, text, text, rawjson.String(text)
	})
	finding := with(called(text, "1", 1), func(e *event) { e.Method, e.Plugin, e.Message = sdk.MethodFinding, text, text })
	record(t, newJournal(dir, "a", time.Hour, 1<<20), ev, finding)

	asJSON := shown(t, dir, text, "--json")
	for _, out := range []string{listed(t, dir), listed(t, dir, "--json"), shown(t, dir, text), asJSON} {
		if strings.ContainsAny(out, text[1:2]+text[5:]) || !strings.Contains(out, `a\`) {
			t.Errorf("got %q", out)
		}
	}
	if got := slices.Collect(rawjson.Own([]byte(asJSON)).Elements())[0].Get("intent").Text(); got != text {
		t.Errorf("the JSON holds %q", got)
	}
}

func TestATornLineCostsOnlyThatLine(t *testing.T) {
	dir := t.TempDir()
	crashed := newJournal(dir, "a", time.Hour, 1<<20)
	record(t, crashed, called("ses_a", "1", 0))
	whole := crashed.size
	record(t, crashed, with(called("ses_a", "2", 1), func(e *event) { e.Result = `{"a":1,"outcome":"ok"}` }))
	record(t, newJournal(dir, "a", time.Hour, 1<<20), called("ses_a", "3", 2))

	for size := crashed.size - 2; size >= whole; size-- {
		expect.NoError(t, os.Truncate(crashed.file.Name(), size))
		sessions, err := summarize(t.Context(), crashed.dir, 5)
		expect.NoError(t, err)
		if len(sessions) != 1 || sessions[0].Calls != 2 || strings.Count(shown(t, dir, "ses_a"), "lookup") != 2 {
			t.Fatalf("torn at byte %d:\n%s", size-whole, listed(t, dir))
		}
	}
}

func TestWritersShareTheFolderAndListKeepsTheLatest(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			j := newJournal(dir, fmt.Sprint("agent", writer/2), time.Hour, 1<<20)
			for i := range 300 {
				record(t, j, called(fmt.Sprint("ses_", i%100), fmt.Sprint(writer, "-", i), i))
			}
		})
	}
	writers.Wait()
	var got []string
	for s := range rawjson.Own([]byte(listed(t, dir, "--json", "--limit", "3"))).Elements() {
		got = append(got, s.Get("session_id").Text()+"="+string(s.Get("calls")))
	}
	if want := []string{"ses_99=12", "ses_98=12", "ses_97=12"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEventsAreForTheOwnerOnly(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no mode bits")
	}
	j := newJournal(t.TempDir(), "a", time.Hour, 1<<20)
	record(t, j, called("ses_a", "1", 0))
	for _, path := range []string{j.dir, j.file.Name()} {
		info, err := os.Stat(path)
		if expect.NoError(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestEventsExpireByTheirOwnAgentsKeep(t *testing.T) {
	dir, then := t.TempDir(), time.Now().Add(-3*time.Hour)
	for agent, keep := range map[string]time.Duration{"this": 9 * time.Hour, "patient": 9 * time.Hour, "removed": time.Hour} {
		j := newJournal(dir, agent, keep, 1<<20)
		record(t, j, called("ses_"+agent, "1", 0))
		path := j.file.Name()
		j.close()
		expect.NoError(t, os.Chtimes(path, then, then))
	}
	record(t, newJournal(dir, "this", 2*time.Hour, 1<<20), called("ses_new", "1", 0))
	if got := listed(t, dir); strings.Count(got, "ses_") != 2 || !strings.Contains(got, "ses_patient") || !strings.Contains(got, "ses_new") {
		t.Errorf("got:\n%s", got)
	}
}

func TestTheOldestEventsGoWhenTheyDoNotFit(t *testing.T) {
	const limit = 32 << 10
	dir := t.TempDir()
	record(t, newJournal(dir, "quiet", time.Hour, limit), called("ses_quiet", "1", 0))
	j := newJournal(dir, "busy", time.Hour, limit)
	for i := range 1000 {
		record(t, j, called(fmt.Sprint("ses_", i), "1", i))
		written := time.Now().Add(time.Duration(i-1000) * time.Second) // file times can be coarse
		expect.NoError(t, os.Chtimes(j.file.Name(), written, written))
	}
	files, err := eventFiles(j.dir)
	expect.NoError(t, err)
	var total int64
	for _, file := range files {
		total += file.Size()
	}
	got := listed(t, dir, "--limit=1000")
	if total < limit/2 || total > limit*9/8 || !strings.Contains(got, "ses_999 ") || strings.Contains(got, "ses_1 ") || !strings.Contains(got, "ses_quiet") {
		t.Errorf("%d bytes are kept:\n%s", total, got)
	}
}

func TestAWriterGoesOnWhenItsFileIsRemoved(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not remove an open file")
	}
	dir := t.TempDir()
	j := newJournal(dir, "a", time.Hour, 1<<20)
	record(t, j, called("ses_a", "1", 0))
	expect.NoError(t, os.RemoveAll(j.dir))
	expect.NoError(t, j.write(time.Now().Add(2*time.Second), slices.Values([]*event{called("ses_b", "2", 0)})))
	if got := listed(t, dir); !strings.Contains(got, "ses_b") {
		t.Errorf("got:\n%s", got)
	}
}

func TestTheDefaultsAskForNoHookAndNoPartOfACall(t *testing.T) {
	hooks, err := setup(config{Output: outputFiles, Keep: time.Hour, MaxMB: 1})
	expect.NoError(t, err)
	f := hooks.ObserveFilter
	if hooks.List != nil || hooks.Call != nil || hooks.Result != nil || f.Params == nil || f.Result == nil || len(f.Params)+len(f.Result) > 0 {
		t.Errorf("got %+v", hooks)
	}
}

func BenchmarkWriteBatchOf32(b *testing.B) {
	j := newJournal(b.TempDir(), "a", time.Hour, 1<<30)
	defer j.close()
	batch := slices.Values(slices.Repeat([]*event{called("ses_0123456789abcdef01234567", "0123456789abcdef", 1)}, 32))
	for b.Loop() {
		expect.NoError(b, j.write(time.Now(), batch))
	}
}

func BenchmarkListAMillionEvents(b *testing.B) {
	for _, sessions := range []int{1, 1e6} {
		b.Run(fmt.Sprint(sessions, " sessions"), func(b *testing.B) {
			j := newJournal(b.TempDir(), "a", time.Hour, 1<<30)
			batch := make([]*event, 1000)
			for i := range 1_000_000 {
				if batch[i%1000] = called(fmt.Sprintf("ses_%024d", i%sessions), fmt.Sprintf("%016d", i), i); i%1000 == 999 {
					record(b, j, batch...)
				}
			}
			for b.Loop() {
				_, err := summarize(b.Context(), j.dir, 20)
				expect.NoError(b, err)
			}
		})
	}
}

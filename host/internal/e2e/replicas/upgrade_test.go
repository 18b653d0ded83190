//go:build unix

package replicas_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite" // the "sqlite" driver

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// testdata/format1 is what Belay left after a call, a run and `belay drift lock`,
// with the database as SQL text. It is never written again: a new format gets a
// folder of its own.
const (
	oldHandle = "ses_8e70aftzfe4vf33ex2y5ey6k"
	oldRun    = "6dccdea70998c3aaeaedd53b"
)

type folder struct {
	t          *testing.T
	dir        string
	crm, rival *raw.Server
}

func oldFolder(t *testing.T) *folder {
	t.Parallel()
	f := &folder{t, t.TempDir(), crm(t), raw.Serve(t, modernHTTP)}
	if err := os.CopyFS(f.dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	// The stored run would have expired by now.
	f.sql(e2e.Read(t, filepath.Join(f.dir, "state.sql")) + `UPDATE belay_entries SET expires = 9223372036854775807; PRAGMA journal_mode = WAL`)
	return f
}

func (f *folder) database() string { return filepath.Join(f.dir, "state", "state.db") }

func (f *folder) sql(text string) {
	db := expect.Must(sql.Open("sqlite", f.database()))
	defer db.Close()
	expect.Must(db.Exec(text))
}

// belay runs a command, checks its status and returns all that it printed.
func (f *folder) belay(want int, args ...string) string {
	f.t.Helper()
	flags := []string{"--state", "state", "--var", "crm=" + f.crm.URL, "--var", "rival=" + f.rival.URL}
	stdout, stderr, status := e2e.Run(f.t, f.dir, append(flags, args...)...)
	if status != want {
		f.t.Fatalf("belay %q exited with %d, want %d\n%s%s", args, status, want, stdout, stderr)
	}
	return stdout + stderr
}

func TestAnOldStateFolderOpensWhole(t *testing.T) {
	f := oldFolder(t)
	expect.Holds(t, f.belay(0, "session", "show", oldHandle), "crm/lookup")
	expect.Holds(t, f.belay(0, "drift", "diff"), "No differences.")
	expect.Holds(t, f.belay(0, "run", "--resume", oldRun, "And then?"), "The second answer.")

	joined := f.belay(0, "call", "lookup", string(linked.With("session_id", `"`+oldHandle+`"`)))
	expect.Holds(t, joined, drift)
	expect.Lacks(t, joined, "ses_")

	// Without the lock file, the store's own memory of names and definitions shows.
	if err := os.Remove(filepath.Join(f.dir, "belay.lock.hcl")); err != nil {
		t.Fatal(err)
	}
	f.rival.Tool(lookup, finds)
	f.crm.Tool(lookup.With("description", `"New."`), finds)
	expect.Holds(t, f.belay(0, "call", "lookup"), `server "crm" has a tool of that name`, "tool lookup of server crm changed: description")
	expect.Is(t, "the calls at the earlier block", len(f.rival.Received(wire.CallTool)), 0)
}

func TestANewerStoreIsRefusedAndLeftUntouched(t *testing.T) {
	f := oldFolder(t)
	f.sql(`INSERT INTO belay_migrations (version_id, is_applied) VALUES (9999, 1)`)
	before, events := e2e.Read(t, f.database()), len(e2e.Events(t, filepath.Join(f.dir, "state")))
	for _, args := range [][]string{{"call", "lookup"}, {"run", "Hello."}, {"serve", "--http", "127.0.0.1:0"}} {
		expect.Holds(t, f.belay(1, args...), "a newer Belay wrote it (format 9999", "upgrade Belay")
	}
	expect.Is(t, "whether the database is as it was", e2e.Read(t, f.database()) == before, true)
	expect.Is(t, "the files beside it", len(expect.Must(filepath.Glob(f.database()+"-*"))), 0)
	expect.Is(t, "the number of events", len(e2e.Events(t, filepath.Join(f.dir, "state"))), events)
}

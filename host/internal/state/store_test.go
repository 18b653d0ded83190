package state

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// A database is one kind of store that every test runs on.
type database struct {
	// create returns the location of an empty store, and a way around Store to its tables.
	create func(t *testing.T) (location string, tables *sql.DB)
	// respell turns SQLite's dialect into its own.
	respell func(string) string
}

var databases = map[string]database{"sqlite": {
	create: func(t *testing.T) (string, *sql.DB) {
		dir := t.TempDir()
		return dir, connect(t, "sqlite", filepath.Join(dir, "state.db")+"?_busy_timeout=10000")
	},
	respell: func(text string) string { return text },
}}

func eachDatabase(t *testing.T, test func(t *testing.T, d database)) {
	for name, d := range databases {
		t.Run(name, func(t *testing.T) { test(t, d) })
	}
}

func eachStore(t *testing.T, test func(t *testing.T, s *Store)) {
	eachDatabase(t, func(t *testing.T, d database) {
		location, _ := d.create(t)
		test(t, open(t, location))
	})
}

func connect(t *testing.T, driver, address string) *sql.DB {
	db := expect.Must(sql.Open(driver, address))
	t.Cleanup(func() { db.Close() })
	return db
}

func open(t *testing.T, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

const openerVariable = "BELAY_TEST_OPEN_STORE"

// Started with openerVariable, the test binary is another process that uses the store.
func TestMain(m *testing.M) {
	location := os.Getenv(openerVariable)
	if location == "" {
		os.Exit(m.Run())
	}
	fmt.Print("+")
	expect.Must(io.ReadAll(os.Stdin))
	ctx := context.Background()
	s := expect.Must(Open(ctx, location))
	for range 10 {
		expect.Must(s.Bucket().Add(ctx, "count", 1, 0))
	}
	fmt.Printf("%x", expect.Must(s.Secret(ctx, "seal")))
	check(s.Close())
}

func TestProcessesThatOpenANewStoreAtOnceShareIt(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		location, _ := d.create(t)
		var processes []*exec.Cmd
		var gates []io.Closer
		var outputs []io.Reader
		for range 8 {
			p := exec.CommandContext(t.Context(), expect.Must(os.Executable()))
			p.Env, p.Stderr = append(os.Environ(), openerVariable+"="+location), os.Stderr
			gate, output := expect.Must(p.StdinPipe()), expect.Must(p.StdoutPipe())
			check(p.Start())
			expect.Must(output.Read(make([]byte, 1)))
			processes, gates, outputs = append(processes, p), append(gates, gate), append(outputs, output)
		}
		for _, gate := range gates {
			gate.Close()
		}
		secrets := map[string]int{}
		for i, p := range processes {
			secrets[string(expect.Must(io.ReadAll(outputs[i])))]++
			expect.Alike(t, "exit", p.Wait(), nil)
		}
		s := open(t, location)
		expect.Alike(t, "secrets", secrets, map[string]int{fmt.Sprintf("%x", expect.Must(s.Secret(t.Context(), "seal"))): 8})
		expect.Alike(t, "count", expect.Must(s.Bucket().Add(t.Context(), "count", 0, 0)), 80)
	})
}

func TestSecretsDifferByNameAndStore(t *testing.T) {
	eachStore(t, func(t *testing.T, s *Store) {
		a, b := expect.Must(s.Secret(t.Context(), "a")), expect.Must(s.Secret(t.Context(), "b"))
		if len(a) != 32 || bytes.Equal(a, b) || bytes.Equal(a, expect.Must(open(t, Temp).Secret(t.Context(), "a"))) {
			t.Errorf("secrets %x and %x", a, b)
		}
		expect.Alike(t, "a bucket named like theirs", expect.Must(s.Bucket("secrets").List(t.Context(), "")), nil)
	})
}

func loadVersion1(t *testing.T, d database) (string, *sql.DB) {
	location, tables := d.create(t)
	expect.Must(tables.Exec(d.respell(string(expect.Must(os.ReadFile("testdata/version1.sql"))))))
	return location, tables
}

func TestVersion1OpensWhole(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		location, _ := loadVersion1(t, d)
		s := open(t, location)
		b, long := s.Bucket("plugin", "support", "drift"), strings.Repeat("k", 257)
		expect.Alike(t, "entries", expect.Must(b.List(t.Context(), "")), []Entry{
			{"\x00\xff", []byte{}}, {"calls", []byte("41")}, {"crm/lookup", []byte(`["text"]`)}, {long, []byte("long")},
		})
		expect.Alike(t, "long key", get(t, b, long), []byte("long"))
		expect.Alike(t, "counter", expect.Must(b.Add(t.Context(), "calls", 1, 0)), 42)
		expect.Alike(t, "secret", string(expect.Must(s.Secret(t.Context(), "seal"))), strings.Repeat("0123456789abcdef", 2))
	})
}

func countRows(tables *sql.DB) (n int) {
	check(tables.QueryRow(`SELECT count(*) FROM belay_entries`).Scan(&n))
	return n
}

func TestExpiredEntriesArePruned(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		location, tables := loadVersion1(t, d)
		open(t, location)
		for countRows(tables) == 6 {
			runtime.Gosched()
		}
		expect.Alike(t, "rows", countRows(tables), 5)
	})
}

func TestANewerStoreIsRefusedUntouched(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		location, tables := loadVersion1(t, d)
		expect.Must(tables.Exec(`INSERT INTO belay_migrations (version_id, is_applied) VALUES (999, TRUE)`))
		before, _ := os.ReadFile(filepath.Join(location, "state.db")) // PostgreSQL has none
		_, err := Open(t.Context(), location)
		if err == nil || !strings.Contains(err.Error(), "a newer Belay wrote it (format 999") {
			t.Fatalf("got %v", err)
		}
		after, _ := os.ReadFile(filepath.Join(location, "state.db"))
		expect.Alike(t, "same file", bytes.Equal(before, after), true)
		expect.Alike(t, "rows, the expired one too", countRows(tables), 6)
	})
}

func TestAFolderIsTheOwnersAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	t.Chdir(t.TempDir())
	s := open(t, "new/a ?b=#%41")
	check(s.Bucket().Put(t.Context(), "key", nil, 0))
	expect.Alike(t, "Dir", s.Dir(), expect.Must(filepath.Abs("new/a ?b=#%41")))
	modes := map[string]os.FileMode{".": expect.Must(os.Stat(s.Dir())).Mode().Perm()}
	for _, file := range expect.Must(os.ReadDir(s.Dir())) {
		modes[file.Name()] = expect.Must(file.Info()).Mode()
	}
	expect.Alike(t, "modes", modes, map[string]os.FileMode{
		".": 0o700, "state.db": 0o600, "state.db-shm": 0o600, "state.db-wal": 0o600, "state.lock": 0o600,
	})
}

func TestTempIsRemovedByClose(t *testing.T) {
	s := open(t, Temp)
	check(os.WriteFile(filepath.Join(s.Dir(), "events"), nil, 0o600))
	check(s.Close())
	_, err := os.Stat(s.Dir())
	expect.Alike(t, "removed", os.IsNotExist(err), true)
}

func TestAFileThatIsNoStoreIsNamedAndKept(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "state.db"), bytes.Repeat([]byte("notes "), 100)
	check(os.WriteFile(path, text, 0o600))
	if _, err := Open(t.Context(), filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
	expect.Alike(t, "file", expect.Must(os.ReadFile(path)), text)
}

func TestErrorsShowNoPassword(t *testing.T) {
	t.Chdir(t.TempDir())
	server := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer server.Close()
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			conn.Close()
		}
	}()
	for location, want := range map[string]string{
		"postgres://u:hunter2@HOST/db":             "failed to connect",
		"postgresql://u@HOST/db?password=hunter2":  "failed to connect",
		"postgres://u:hunter2@HOST/db?sslmode=odd": "URL is not valid",
		"postgres://u:hunter2%zz@HOST/db":          "URL is not valid",
		"postgres://u:hunter2/x@HOST/db":           "URL is not valid",
		"postgres://u:x@hunter2@HOST/db":           "URL is not valid",
		"postgres://HOST/hunter2@HOST/db":          "URL is not valid",
		"postgress://u:hunter2@HOST/db":            "must be a folder",
		"postgres:/u:hunter2@HOST/db":              "must be a folder",
		"host=HOST password=hunter2":               "must be a folder",
		"":                                         "must be a folder",
	} {
		_, err := Open(t.Context(), strings.ReplaceAll(location, "HOST", server.Addr().String()))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", location, err, want)
		}
	}
	expect.Alike(t, "folders made", len(expect.Must(os.ReadDir("."))), 0)
}

func BenchmarkOpen(b *testing.B) {
	for name, location := range map[string]string{"existing": b.TempDir(), "temp": Temp} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				check(expect.Must(Open(b.Context(), location)).Close())
			}
		})
	}
}

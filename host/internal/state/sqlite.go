package state

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/rogpeppe/go-internal/lockedfile"
	_ "modernc.org/sqlite" // the "sqlite" driver
)

// sqliteTimeout leaves room for the queue, and for another process's write.
const sqliteTimeout = 30 * time.Second

func (s *Store) openTemp(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "belay-state-")
	if err != nil {
		return err
	}
	s.temp, s.dir = true, dir
	return s.openFolder(ctx, dir)
}

func (s *Store) openFolder(ctx context.Context, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	s.dir, s.timeout = dir, sqliteTimeout
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Neither the switch to WAL nor a migration waits for another process that
	// is doing the same, so processes take turns to open.
	lock, err := lockedfile.OpenFile(filepath.Join(dir, "state.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()

	path := filepath.Join(dir, "state.db")
	if err := s.openSQLite(ctx, path); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (s *Store) openSQLite(ctx context.Context, path string) error {
	// SQLite would let everyone read a new file; its other files take this one's
	// mode. An existing file is not opened here, since closing it would drop the
	// locks that SQLite holds on it in this process.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}

	synchronous := "NORMAL"
	if s.temp {
		synchronous = "OFF"
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), // a drive letter needs the slash too
		RawQuery: "_busy_timeout=10000&_txlock=immediate&_pragma=synchronous(" + synchronous + ")",
	}
	if s.db, err = sql.Open("sqlite", address.String()); err != nil {
		return err
	}
	// SQLite has one writer, and a queue for the connection is faster and fairer
	// than polling for its lock.
	s.db.SetMaxOpenConns(1)

	migrator, err := s.migrator(ctx, goose.DialectSQLite3)
	if err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, `PRAGMA journal_mode = WAL`); err != nil {
		return err
	}
	_, err = migrator.Up(ctx)
	return err
}

// Package state keeps the small values that outlive a process: in a SQLite file
// by default, or in PostgreSQL for replicas that share them.
package state

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
)

// Temp is the location of a store that is removed when it is closed.
const Temp = "temp"

const (
	pruneEvery = time.Minute
	// openTimeout includes the wait for another process's migration.
	openTimeout = time.Minute
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open store. It is safe for concurrent use, by several processes too.
type Store struct {
	db   *sql.DB
	dir  string
	temp bool
	// timeout bounds each operation, so that a frozen database hangs nothing.
	timeout time.Duration

	stopPruning context.CancelFunc
	pruning     sync.WaitGroup
}

// Open opens a store, and creates or migrates it as needed. The location is a
// folder, [Temp] or a postgres:// URL.
func Open(ctx context.Context, location string) (*Store, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	s := &Store{}
	var err error
	switch {
	case location == Temp:
		err = s.openTemp(ctx)
	case strings.HasPrefix(location, "postgres://"), strings.HasPrefix(location, "postgresql://"):
		err = s.openPostgres(ctx, location)
	case location == "", strings.Contains(location, "://"), strings.HasPrefix(location, "postgres:"), strings.Contains(location, "password="):
		// A mistyped address must not become a folder that is named after its password.
		err = errors.New(`the location must be a folder, "temp" or a postgres:// URL`)
	default:
		err = s.openFolder(ctx, location)
	}
	if err != nil {
		_ = s.release()
		return nil, fmt.Errorf("cannot open the state store: %w", err)
	}
	ctx, s.stopPruning = context.WithCancel(context.WithoutCancel(ctx))
	s.pruning.Go(func() { s.prune(ctx) })
	return s, nil
}

// migrator returns what brings the schema up to date, or an error if the schema
// is from a later version. The caller holds the store's lock.
func (s *Store) migrator(ctx context.Context, dialect goose.Dialect) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	provider, err := goose.NewProvider(dialect, s.db, files, goose.WithTableName("belay_migrations"))
	if err != nil {
		return nil, err
	}
	found, known, err := provider.GetVersions(ctx)
	if err == nil && found > known {
		err = fmt.Errorf("a newer Belay wrote it (format %d; this one reads up to %d): "+
			"upgrade Belay, or choose another store with --state", found, known)
	}
	return provider, err
}

// prune deletes expired entries until ctx ends. Queries never return them, so a
// round that fails only leaves the work to the next.
func (s *Store) prune(ctx context.Context) {
	for {
		round, cancel := context.WithTimeout(ctx, pruneEvery)
		_, _ = s.db.ExecContext(round, `DELETE FROM belay_entries WHERE expires <= $1`, now())
		cancel()
		select {
		case <-ctx.Done():
			return
		case <-time.After(pruneEvery):
		}
	}
}

// Dir returns the absolute path of the store's folder, and "" for PostgreSQL.
func (s *Store) Dir() string { return s.dir }

// Secret returns 32 random bytes, the same for all who ask this store for the name.
func (s *Store) Secret(ctx context.Context, name string) ([]byte, error) {
	secrets := Bucket{s.db, "secrets", s.timeout} // unquoted, so no name given to Bucket leads here
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // never fails
	if _, err := secrets.Swap(ctx, name, nil, secret, 0); err != nil {
		return nil, err
	}
	secret, found, err := secrets.Get(ctx, name)
	if err == nil && !found {
		err = fmt.Errorf("state store: the secret %q was deleted while it was read", name)
	}
	return secret, err
}

// Cipher returns what seals values with the [Store.Secret] of that name. It makes
// its own nonces.
func (s *Store) Cipher(ctx context.Context, name string) (cipher.AEAD, error) {
	key, err := s.Secret(ctx, name)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Close closes the store, and removes it if it is a [Temp] one.
func (s *Store) Close() error {
	s.stopPruning()
	s.pruning.Wait()
	return s.release()
}

func (s *Store) release() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	if s.temp {
		err = errors.Join(err, os.RemoveAll(s.dir))
	}
	return err
}

package state

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	// postgresTimeout is less than a hook has by default, so its error names the cause.
	postgresTimeout = 4 * time.Second
	connectTimeout  = 10 * time.Second
	maxConnections  = 8
	migrationLock   = 0x62656c6179 // "belay"
)

// The parser's own errors quote the URL, and cannot find the password in one
// that is malformed.
var errURL = errors.New("the PostgreSQL URL is not valid: write postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS, " +
	"percent-encode any of @ / ? # % within a part, and check the options and the files that they name")

func (s *Store) openPostgres(ctx context.Context, location string) error {
	config, err := pgx.ParseConfig(location)
	if err != nil || hasStrayAt(location) {
		return errURL
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	s.db, s.timeout = stdlib.OpenDB(*config), postgresTimeout
	s.db.SetMaxOpenConns(maxConnections)
	s.db.SetMaxIdleConns(maxConnections)

	// goose's own lock polls by the second, and does not cover its version table.
	lock, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	if _, err := lock.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, int64(migrationLock)); err != nil {
		return err
	}
	migrator, err := s.migrator(ctx, goose.DialectPostgres)
	if err != nil {
		return err
	}
	_, err = migrator.Up(ctx)
	return err
}

// hasStrayAt reports whether part of a password could be taken for the name of
// a host or a database, which errors show.
func hasStrayAt(location string) bool {
	_, rest, _ := strings.Cut(location, "://")
	return strings.ContainsAny(rest[:max(0, strings.LastIndexByte(rest, '@'))], "@/?#")
}

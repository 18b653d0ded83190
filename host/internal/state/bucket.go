package state

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Bucket is a set of keys that no other bucket shares. Keys and values are any
// bytes. An entry lasts for the ttl that it was written with, and for good if
// that is zero.
type Bucket struct {
	db      *sql.DB
	name    string
	timeout time.Duration
}

// Entry is a key and its value.
type Entry struct {
	Key   string
	Value []byte
}

// Bucket returns the bucket of a name, such as ("plugin", agent, plugin).
// Different lists never name the same bucket.
func (s *Store) Bucket(name ...string) Bucket {
	return Bucket{s.db, fmt.Sprintf("%+q", name), s.timeout}
}

// Get returns the value of a key, and whether there is one.
func (b Bucket) Get(ctx context.Context, key string) ([]byte, bool, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	var value []byte
	err := b.db.QueryRowContext(ctx, `SELECT value FROM belay_entries WHERE bucket = $1 AND slot = $2 AND expires > $3`,
		[]byte(b.name), slot(key), now()).Scan(&value)
	if err != nil {
		if errors.Is(err, sql.ErrNoRows) {
			err = nil
		}
		return nil, false, failed("read", err)
	}
	return present(value), true, nil
}

// List returns the entries whose keys begin with prefix, in byte order.
func (b Bucket) List(ctx context.Context, prefix string) ([]Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	first := prefix[:min(len(prefix), slotPrefix)]
	last := first + strings.Repeat("\xff", slotPrefix+sha256.Size)
	rows, err := b.db.QueryContext(ctx, `SELECT key, value FROM belay_entries
		WHERE bucket = $1 AND slot BETWEEN $2 AND $3 AND expires > $4 ORDER BY key`,
		[]byte(b.name), []byte(first), []byte(last), now())
	if err != nil {
		return nil, failed("list", err)
	}
	defer rows.Close()
	var entries []Entry
	for rows.Next() {
		var key, value []byte
		if err := rows.Scan(&key, &value); err != nil {
			return nil, failed("list", err)
		}
		if strings.HasPrefix(string(key), prefix) {
			entries = append(entries, Entry{string(key), present(value)})
		}
	}
	if err := rows.Err(); err != nil {
		return nil, failed("list", err)
	}
	return entries, nil
}

const (
	insert = `INSERT INTO belay_entries (bucket, slot, key, value, expires) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (bucket, slot) DO UPDATE SET `
	put = insert + `value = excluded.value, expires = excluded.expires`
)

// Put sets the value of a key.
func (b Bucket) Put(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	_, err := b.db.ExecContext(ctx, put, []byte(b.name), slot(key), []byte(key), present(value), expiry(ttl))
	return failed("write", err)
}

// Delete removes a key, if it is there.
func (b Bucket) Delete(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	_, err := b.db.ExecContext(ctx, `DELETE FROM belay_entries WHERE bucket = $1 AND slot = $2`, []byte(b.name), slot(key))
	return failed("delete", err)
}

// Swap sets the value of a key if it now holds old, and reports whether it did.
// A nil old stands for an absent key, and an empty one for an empty value.
func (b Bucket) Swap(ctx context.Context, key string, old, value []byte, ttl time.Duration) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	var result sql.Result
	var err error
	if old == nil {
		result, err = b.db.ExecContext(ctx, put+` WHERE belay_entries.expires <= $6`,
			[]byte(b.name), slot(key), []byte(key), present(value), expiry(ttl), now())
	} else {
		result, err = b.db.ExecContext(ctx, `UPDATE belay_entries SET value = $1, expires = $2
			WHERE bucket = $3 AND slot = $4 AND value = $5 AND expires > $6`,
			present(value), expiry(ttl), []byte(b.name), slot(key), old, now())
	}
	if err != nil {
		return false, failed("write", err)
	}
	changed, err := result.RowsAffected()
	return changed == 1, failed("write", err)
}

// Add adds delta to a counter and returns its count. A counter is a value in
// decimal digits. An absent one starts at zero and lasts for ttl, which later
// calls do not extend, so it counts within a window.
func (b Bucket) Add(ctx context.Context, key string, delta int64, ttl time.Duration) (count int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	defer func() { err = failed("count", err) }()
	tx, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = tx.Rollback() }()

	// This writes the row even when it changes nothing, and so locks it.
	var text []byte
	err = tx.QueryRowContext(ctx, insert+`
		value = CASE WHEN belay_entries.expires > $6 THEN belay_entries.value ELSE excluded.value END,
		expires = CASE WHEN belay_entries.expires > $6 THEN belay_entries.expires ELSE excluded.expires END
		RETURNING value`, []byte(b.name), slot(key), []byte(key), []byte("0"), expiry(ttl), now()).Scan(&text)
	if err != nil {
		return 0, err
	}
	before, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, errors.New("the key holds a value that is not a counter")
	}
	if count = before + delta; (count < before) != (delta < 0) {
		return 0, errors.New("the counter would not fit in 64 bits")
	}
	_, err = tx.ExecContext(ctx, `UPDATE belay_entries SET value = $1 WHERE bucket = $2 AND slot = $3`,
		strconv.AppendInt(nil, count, 10), []byte(b.name), slot(key))
	if err != nil {
		return 0, err
	}
	return count, tx.Commit()
}

const slotPrefix = 256

// slot returns the form of a key that is indexed. PostgreSQL indexes only short
// values, so a long key is cut, and told from others by its hash.
func slot(key string) []byte {
	if len(key) <= slotPrefix {
		return []byte(key)
	}
	sum := sha256.Sum256([]byte(key))
	return append([]byte(key[:slotPrefix]), sum[:]...)
}

// present keeps an empty value from being nil, which is NULL to a database and
// absent to [Bucket.Swap].
func present(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func now() int64 { return time.Now().UnixMilli() }

func expiry(ttl time.Duration) int64 {
	if ttl == 0 {
		return math.MaxInt64
	}
	return time.Now().Add(ttl).UnixMilli()
}

func failed(action string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("state store: cannot %s: the database did not answer in time: %w", action, context.DeadlineExceeded)
	}
	// These name the database's address and user, and a client may read the error.
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	if _, broken := errors.AsType[*net.OpError](err); refused || broken {
		return fmt.Errorf("state store: cannot %s: the database cannot be reached", action)
	}
	return fmt.Errorf("state store: cannot %s: %w", action, err)
}

package state

import (
	"database/sql"
	"net"
	"testing"
	"time"
)

func TestAnErrorDoesNotSayWhereTheDatabaseIs(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener.Close()
	db, err := sql.Open("pgx", "postgres://operator@"+listener.Addr().String()+"/billing")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, _, err = Bucket{db: db, timeout: time.Minute}.Get(t.Context(), "key")
	if want := "state store: cannot read: the database cannot be reached"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

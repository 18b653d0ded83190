//go:build integration

package state

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func init() {
	databases["postgres"] = database{
		create:  createSchema,
		respell: strings.NewReplacer("X'", `'\x`, "INTEGER PRIMARY KEY AUTOINCREMENT", "SERIAL PRIMARY KEY").Replace,
	}
}

func createSchema(t *testing.T) (string, *sql.DB) {
	address := expect.Must(url.Parse(os.Getenv("BELAY_TEST_POSTGRES")))
	if address.Scheme == "" {
		t.Fatal("set BELAY_TEST_POSTGRES to a postgres:// URL")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	options := address.Query()
	options.Set("search_path", schema)
	address.RawQuery = options.Encode()
	tables := connect(t, "pgx", address.String())
	expect.Must(tables.Exec(`CREATE SCHEMA ` + schema))
	t.Cleanup(func() { expect.Must(tables.Exec(`DROP SCHEMA ` + schema + ` CASCADE`)) })
	return address.String(), tables
}

func TestPostgresHasNoFolder(t *testing.T) {
	location, _ := createSchema(t)
	expect.Alike(t, "Dir", open(t, location).Dir(), "")
}

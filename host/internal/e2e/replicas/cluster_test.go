//go:build integration && unix

package replicas_test

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // the "pgx" driver

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// A cluster is two replicas behind nginx, which share nothing but a database.
// Requests that follow each other at url go to one and then the other.
type cluster struct {
	t        *testing.T
	url      string
	replicas [2]*e2e.Process
	// state reaches the database through link, and db directly.
	state string
	link  *link
	db    *sql.DB
}

func start(t *testing.T, body ...string) *cluster {
	t.Parallel()
	c := &cluster{t: t}
	c.createSchema()
	for i := range c.replicas {
		c.replicas[i] = e2e.Serve(t, e2e.Dir(t, "agent \"a\" {\n"+strings.Join(body, "\n")+"\n}\n"), "--state", c.state)
	}
	c.startNginx()
	return c
}

func (c *cluster) createSchema() {
	address := expect.Must(url.Parse(os.Getenv("BELAY_TEST_POSTGRES")))
	if address.Port() == "" {
		c.t.Fatal("set BELAY_TEST_POSTGRES to a postgres:// URL with a port")
	}
	schema, options := "replicas_"+strings.ToLower(rand.Text()), address.Query()
	options.Set("search_path", schema)
	address.RawQuery = options.Encode()
	c.db = expect.Must(sql.Open("pgx", address.String()))
	expect.Must(c.db.Exec(`CREATE SCHEMA ` + schema))
	c.t.Cleanup(func() {
		defer c.db.Close()
		expect.Must(c.db.Exec(`DROP SCHEMA ` + schema + ` CASCADE`))
	})
	c.link = newLink(c.t, address.Host)
	address.Host = c.link.address
	c.state = address.String()
}

// startNginx runs the configuration of examples/deploy.
func (c *cluster) startNginx() {
	dir, address := c.t.TempDir(), e2e.FreeAddress(c.t)
	site := strings.NewReplacer(
		"127.0.0.1:8000", address,
		"127.0.0.1:8081", expect.Must(url.Parse(c.replicas[0].URL)).Host,
		"127.0.0.1:8082", expect.Must(url.Parse(c.replicas[1].URL)).Host,
	).Replace(e2e.Read(c.t, filepath.Join(e2e.Root(), "examples", "deploy", "nginx.conf")))
	for _, kind := range []string{"client_body", "proxy", "fastcgi", "uwsgi", "scgi"} {
		site += fmt.Sprintf("%s_temp_path %[1]s;\n", kind)
	}
	e2e.Write(c.t, filepath.Join(dir, "nginx.conf"), "daemon off; master_process off; pid pid;\nevents {}\nhttp {\naccess_log off;\n"+site+"}\n")
	e2e.Start(c.t, exec.Command("nginx", "-p", dir, "-c", "nginx.conf", "-e", "stderr"))
	e2e.WaitListening(c.t, address)
	c.url = "http://" + address + "/mcp"
}

// client returns a stateless client of the balancer.
func (c *cluster) client(capabilities value) *raw.Client {
	return raw.Dial(c.t, c.url, raw.Options{Modern: true, Capabilities: capabilities})
}

// at returns a stateless client of one replica.
func (c *cluster) at(i int) *raw.Client {
	return raw.Dial(c.t, c.replicas[i].URL, raw.Options{Modern: true})
}

// stop has the replicas write all that they have seen, and returns their logs.
func (c *cluster) stop() (log string) {
	for _, replica := range c.replicas {
		replica.Stop()
		log += replica.Log()
	}
	return log
}

// events returns one replica's events of a method.
func (c *cluster) events(i int, method string) (events []value) {
	for _, event := range e2e.Events(c.t, filepath.Join(c.replicas[i].Dir, ".belay")) {
		if event.Get("method").Text() == method {
			events = append(events, event)
		}
	}
	return events
}

// sessions returns the session ids of all calls, of which each replica must have some.
func (c *cluster) sessions() map[string]int {
	all := map[string]int{}
	for i := range c.replicas {
		events := c.events(i, wire.CallTool)
		expect.Is(c.t, fmt.Sprint("whether replica ", i, " has had calls"), len(events) > 0, true)
		for _, event := range events {
			all[event.Get("session_id").Text()]++
		}
	}
	return all
}

// stored returns all keys and values in the database.
func (c *cluster) stored() (text string) {
	err := c.db.QueryRow(`SELECT coalesce(string_agg(encode(key || ' ' || value, 'escape'), E'\n'), '') FROM belay_entries`).Scan(&text)
	return expect.Must(text, err)
}

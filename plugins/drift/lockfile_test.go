package drift

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"golang.org/x/text/unicode/norm"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

func lockOf(instructions, tool string, definition rawjson.Value) agentLock {
	lock := agentLock{}
	for _, o := range []offer{instructionsOffer("crm", instructions), {subject{"crm", tool}, definition}} {
		lock[o.subject] = o.canonical()
	}
	return lock
}

func TestLockFileHasALineForEachThing(t *testing.T) {
	got := lockFile{"support": lockOf("", "a.b", `{"name":"a.b","inputSchema":{"required":["id"],"maximum":1.10},
		"description":"Größe ${x}\u200b\nCafe\u0301"}`)}.format()
	want := lockHeader + `
agent "support" {
  server "crm" {
    instructions = ""

    tools = {
      "a.b" = {
        description = join("", [
          "Größe $${x}\u200b\n",
          "Cafe\u0301",
        ])
        inputSchema = {
          maximum = 1.10
          required = [
            "id",
          ]
        }
      }
    }
  }
}
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLockFileGivesBackWhatWentIn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{
		"$", "%", "{", "}", "${", "%{", `\`, `"`, "\n", "\r\n", "\t", " ", "#", "//", "/*", "a", "for", "join", "null", `\u0041`,
		"é", "e\u0301", "\u212b", "\u200b", "\u202e", "\ufeff", "\ufffd", "\x00", "\x1b", "\x7f", "\U000e0041", "😀",
	}
	text := func() (s string) {
		for range 1 + random.IntN(6) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	for range 1000 {
		instructions := text()
		inner := rawjson.Value(`[9007199254740995,1.10,-0,-1E+400,2e-3,true,null,[],{},[[""]]]`)
		definition := rawjson.EmptyObject.With("description", rawjson.String(text())).WithPath([]string{"x", text()}, inner)
		lock := lockFile{"a": lockOf(instructions, text(), definition), "b": {}}
		file := lock.format()
		for _, form := range []string{file, "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"), norm.NFC.String(file), string(hclwrite.Format([]byte(file)))} {
			if got, err := parseLock("lock", form); err != nil || !reflect.DeepEqual(got, lock) {
				t.Fatalf("read %q, %v from\n%s", got, err, form)
			}
		}

		parsed, diags := hclsyntax.ParseConfig([]byte(file), "lock", hcl.InitialPos)
		if diags.HasErrors() {
			t.Fatalf("not HCL: %v\n%s", diags, file)
		}
		server := parsed.Body.(*hclsyntax.Body).Blocks[0].Body.Blocks[0].Body
		value, diags := server.Attributes["instructions"].Expr.Value(&hcl.EvalContext{Functions: map[string]function.Function{"join": stdlib.JoinFunc}})
		if diags.HasErrors() || value.AsString() != norm.NFC.String(instructions) {
			t.Fatalf("HCL reads %#v, %v for %q", value, diags, instructions)
		}
	}
}

func TestDamagedLockFileIsRefusedWithItsLine(t *testing.T) {
	good := lockFile{"a": lockOf("", "lookup", `{"title":"T","x":5}`)}.format()
	for _, c := range []struct{ old, new, want string }{
		{good, "", "lock:1: expected version"},
		{good, "\xff\xfev\x00", "save it as UTF-8"},
		{"version = 1", "version = 2", "this Belay reads version 1"},
		{"        x = 5\n", "<<<<<<< HEAD\n", "lock:13: expected a string, found <"},
		{`"T"`, "var.x", "lock:12: expected a string, found var"},
		{"x = 5", "x = 0x5", "tool lookup of server crm"},
		{"x = 5", "title = 5", "duplicate"},
		{"x = 5", "x = " + strings.Repeat("[", 5000), "nests deeper"},
		{"lookup = {", "lookup = {}\nlookup = {", "cannot stand twice"},
		{`agent "a" {`, "agent \"a\" {}\nagent \"a\" {", "stands twice"},
	} {
		if _, err := parseLock("lock", strings.Replace(good, c.old, c.new, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30q: got %v, want %q", c.new, err, c.want)
		}
	}
	for end := len(lockHeader) + 2; end < len(good)-1; end++ {
		if _, err := parseLock("lock", good[:end]); err == nil {
			t.Errorf("read a file that was cut off:\n%s", good[:end])
		}
	}
}

func TestAgentsLockedAtOnceKeepEachOther(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, lockName)
	var writers sync.WaitGroup
	for i := range 6 {
		writers.Go(func() {
			if err := writeLock(t.Context(), path, fmt.Sprint("agent", i), lockOf("", "lookup", "{}"), nil); err != nil {
				t.Error(err)
			}
			if _, err := readLock(path); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if lock, err := readLock(path); len(lock) != 6 {
		t.Errorf("got %v, %v", lock, err)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("left behind: %v", files)
	}
}

func TestOrigin(t *testing.T) {
	for uri, want := range map[string]string{
		"https://Example.com:443/a?b#c":      "https://example.com",
		"http://example.com:8080/100%":       "http://example.com:8080",
		"https://user:secret@example.com/":   "https://example.com",
		"https://example.com@other.example/": "https://other.example",
		`https://example.com\@other.example`: `https://example.com\@other.example`,
		" HTTPS:other.example/a":             "https://other.example",
		"//other.example/a":                  "//other.example",
		"file:///etc/hosts":                  "file://",
		"data:text/plain,a//b":               "data:",
		"notes/a:b":                          "(relative)",
	} {
		if got := origin(uri); got != want {
			t.Errorf("%s: got %s, want %s", uri, got, want)
		}
	}
}

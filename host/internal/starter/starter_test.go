package starter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/host/internal/starter"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

func load(t *testing.T, path string) *config.Config {
	t.Helper()
	loaded, diagnostics := config.Load(config.Options{Path: path, Bundled: config.Bundled{Last: []string{"pin"}}})
	if diagnostics.HasErrors() {
		t.Fatal(diagnostics)
	}
	return loaded
}

func TestTheStarterCallsAToolThatNeedsNoProgram(t *testing.T) {
	dir := t.TempDir()
	if _, err := starter.Init(dir); err != nil {
		t.Fatal(err)
	}
	agents := load(t, dir).Agents
	var replies []model.Reply
	for _, agent := range agents {
		script, err := model.Scripted(filepath.Join(dir, strings.TrimPrefix(agent.Model, "scripted/")))
		if err != nil {
			t.Fatal(err)
		}
		reply, err := script.Next(t.Context(), model.Request{})
		if err != nil {
			t.Fatal(err)
		}
		replies = append(replies, reply)
	}
	expect.Equal(t, len(agents[0].Servers), 1)
	expect.Equal(t, agents[0].Servers[0].Kind, config.KindAgent)
	expect.Equal(t, replies[0].Turn.Calls[0].Tool, agents[0].Servers[0].Name)
	expect.Equal(t, replies[1].Stop, model.StopDone)

	// The commented server is right, too.
	text, _ := os.ReadFile(filepath.Join(dir, "belay.hcl"))
	before, after, _ := strings.Cut(string(text), "# mcp")
	expect.Write(t, dir, "belay.hcl", before+"mcp"+regexp.MustCompile(`(?m)^  #`).ReplaceAllString(after, ""))
	expect.Equal(t, servers(t, dir)[0].Command[0], "npx")
}

func TestNothingIsOverwritten(t *testing.T) {
	dir := t.TempDir()
	mine := expect.Write(t, dir, "script.json", "mine")
	_, err := starter.Init(dir)
	expect.Holds(t, fmt.Sprint(err), "script.json exists")
	left, _ := os.ReadDir(dir)
	expect.Equal(t, len(left), 1)

	definition := expect.Write(t, dir, "belay.hcl", "mine")
	_, err = starter.Convert(dir, expect.Write(t, dir, "mcp.json", `{"servers": {"a": {"command": "x"}}}`), "belay")
	expect.Holds(t, fmt.Sprint(err), "belay.hcl exists")

	source := expect.Write(t, dir, "limit/main.go", "mine")
	_, err = starter.NewPlugin(t.Context(), dir, "limit", "")
	expect.Holds(t, fmt.Sprint(err), "limit exists")

	for _, path := range []string{mine, definition, source} {
		text, _ := os.ReadFile(path)
		expect.Equal(t, string(text), "mine")
	}
}

func TestAPluginThatCannotBeMadeLeavesNothing(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	dir := t.TempDir()
	for _, c := range []struct{ name, sdk, want string }{
		{"../limit", "", "cannot name a plugin"},
		{"limit", dir, "not a clone of Belay"},
		{"limit", "", "pass --sdk PATH"},
	} {
		_, err := starter.NewPlugin(t.Context(), dir, c.name, c.sdk)
		expect.Holds(t, fmt.Sprint(err), c.want)
		left, _ := os.ReadDir(dir)
		expect.Equal(t, len(left), 0)
	}
}

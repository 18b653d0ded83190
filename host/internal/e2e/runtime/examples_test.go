package runtime

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

var (
	anyID   = regexp.MustCompile(`ses_[0-9a-f]{8}`)
	varying = regexp.MustCompile(`ses_[0-9a-f]+|\([0-9.]+ ?m?s\)`)
	shown   = regexp.MustCompile("(?s)```console\n\\$ go run ./host/cmd/belay (run [^\"]+) \"([^\n]+)\"\n(.*?)```")
)

// example runs the command in an example's README, and returns what it printed and
// what the README shows, without ids and times.
func example(t *testing.T, name string) (got, want []string) {
	t.Helper()
	readme, err := os.ReadFile(filepath.Join(e2e.Root(), "examples", name, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	parts := shown.FindStringSubmatch(string(readme))
	output, err := e2e.Command(t, e2e.Root(), append(strings.Fields(parts[1]), parts[2])...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expect.Equal(t, len(slices.Compact(anyID.FindAllString(string(output), -1))), 1)
	lines := func(text string) []string { return strings.Split(varying.ReplaceAllString(text, "…"), "\n") }
	return lines(string(output)), lines(parts[3])
}

func TestTheQuickstartShowsWhatItsReadmeDoesEachTime(t *testing.T) {
	t.Parallel()
	for range 2 {
		got, want := example(t, "quickstart")
		expect.Equal(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
		expect.Holds(t, strings.Join(got, "\n"), `{"tenant":"globex"}`, "Invoices of acme", "  ✓ get_invoice", "! drift: ")
	}
}

func TestTheSubAgentExampleShowsWhatItsReadmeDoes(t *testing.T) {
	t.Parallel()
	got, want := example(t, "subagent")
	slices.Sort(got) // two of its calls run at once
	slices.Sort(want)
	expect.Equal(t, strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestTheStarterRunsInAnEmptyFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, step := range [][2]string{{"init", ""}, {"validate", "valid"}, {"tools", "researcher(task)"}, {"run hello", "A belay holds the rope"}} {
		stdout, stderr, status := e2e.Run(t, dir, strings.Fields(step[0])...)
		if expect.Holds(t, stdout, step[1]); status != 0 {
			t.Fatalf("belay %s: status %d\n%s", step[0], status, stderr)
		}
	}
}

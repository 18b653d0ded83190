package starter_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/starter"
)

func TestANewPluginBuildsAndPassesAsWritten(t *testing.T) {
	t.Setenv("GOPROXY", "off")
	parent := t.TempDir()
	if _, err := starter.NewPlugin(t.Context(), parent, "refund-limit", filepath.Join("..", "..", "..")); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(parent, "refund-limit")
	for _, verb := range []string{"build", "test"} {
		command := exec.CommandContext(t.Context(), "go", verb, "-mod=readonly")
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", verb, err, output)
		}
	}
	if _, err := exec.LookPath(load(t, dir).Agents[0].Chain[0].Command[0]); err != nil {
		t.Errorf("the definition does not name what was built: %v", err)
	}
	source, _ := os.ReadFile(filepath.Join(dir, "main.go"))
	if lines := strings.Count(string(source), "\n"); lines >= 40 {
		t.Errorf("the plugin has %d lines, want under 40", lines)
	}
}

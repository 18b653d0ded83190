//go:build unix

package replicas_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
)

func TestTheDeployedConfigurationsAreValid(t *testing.T) {
	t.Parallel()
	deploy := filepath.Join(e2e.Root(), "examples", "deploy")
	_, manifest, _ := strings.Cut(e2e.Read(t, filepath.Join(deploy, "kubernetes.yaml")), "belay.hcl: |\n")
	inManifest, _, _ := strings.Cut(manifest, "\n---\n")
	for _, dir := range []string{deploy, e2e.Dir(t, inManifest)} {
		if _, stderr, status := e2e.Run(t, dir, "validate"); status != 0 {
			t.Error(stderr)
		}
	}
}

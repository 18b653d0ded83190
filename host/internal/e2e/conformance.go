package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

var (
	scenarioFolder = regexp.MustCompile(`^(?:server-)?(.+)-\d{4}-\d\d-\d\dT[^/]*$`)
	scoredLine     = regexp.MustCompile(`(?m)^  - ([\w/-]+)$`)
)

// Conformance runs the MCP conformance suite, and returns what failed in each scenario that ran.
func Conformance(t *testing.T, args ...string) map[string][]string {
	t.Helper()
	results := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 3*Patience)
	defer cancel()
	out, _ := exec.CommandContext(ctx, NodeModule(t, ".bin/conformance"), append(args, "-o", results)...).CombinedOutput()
	files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	grouped, _ := filepath.Glob(filepath.Join(results, "*", "*", "checks.json")) // such as auth/pre-registration
	if files = append(files, grouped...); len(files) == 0 {
		t.Fatalf("the suite ran nothing:\n%s", out)
	}
	failures := map[string][]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		scenario, passed := scenarioFolder.FindStringSubmatch(filepath.Base(filepath.Dir(file)))[1], false
		failures[scenario] = nil
		for check := range rawjson.Own(text).Elements() {
			status := check.Get("status").Text()
			if passed = passed || status == "SUCCESS"; status == "FAILURE" {
				failures[scenario] = append(failures[scenario], check.Get("id").Text()+": "+check.Get("errorMessage").Text())
			}
		}
		if !passed && failures[scenario] == nil && !strings.HasPrefix(scenario, "tasks-") && scenario != "server-sse-polling" {
			failures[scenario] = []string{"no check passed"}
		}
	}
	return failures
}

// Scored returns the scenarios that a version requires of a server or a client.
func Scored(t *testing.T, version, side string) (scenarios []string) {
	text, err := os.ReadFile(NodeModule(t, "@modelcontextprotocol/conformance/requirements/"+version+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "\n"+side+":\n")
	section, _, _ = strings.Cut(section, "\n\n")
	for _, line := range scoredLine.FindAllStringSubmatch(section, -1) {
		scenarios = append(scenarios, line[1])
	}
	return scenarios
}

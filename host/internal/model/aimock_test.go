//go:build integration

package model

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// startAimock serves the fixtures in strict mode, and returns the address.
func startAimock(t *testing.T, fixtures string) string {
	t.Helper()
	modules := os.Getenv("BELAY_TEST_NODE_MODULES")
	if modules == "" {
		t.Fatal("set BELAY_TEST_NODE_MODULES to a node_modules folder that holds @copilotkit/aimock")
	}
	cmd := exec.CommandContext(t.Context(), "node", filepath.Join(modules, "@copilotkit", "aimock", "dist", "cli.js"),
		"--strict", "--validate-on-load", "--host", "127.0.0.1", "--port", "0", "--chunk-size", "3", "--fixtures", scriptFile(t, fixtures))
	cmd.Stderr = os.Stderr
	stdout := must(cmd.StdoutPipe())(t)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if _, url, ok := strings.Cut(lines.Text(), "listening on "); ok {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return url
		}
	}
	t.Fatal("aimock did not start")
	return ""
}

func TestAgainstAimock(t *testing.T) {
	url := startAimock(t, `{"fixtures": [
		{"match": {"userMessage": "goodbye"}, "response": {"content": "Goodbye."}},
		{"match": {"toolResultContains": "the clock is broken"}, "response": {"content": "17 degrees, and no clock."}},
		{"match": {"userMessage": "Oslo", "systemMessage": "in parallel", "toolName": "weather", "hasToolResult": false},
		 "response": {"reasoning": "Both at once.", "toolCalls": [
			{"name": "weather", "arguments": {"city": "Oslo"}}, {"name": "`+plainName("clock.now")+`", "arguments": {}}]}}]}`)
	eachAPI(t, func(t *testing.T, f fake) {
		model := f.open(t, url+map[string]string{"responses": "/v1", "chat": "/v1"}[f.name], Settings{})
		said := [3]Turn(converse(t, model))
		calls := [2]Call(said[0].Calls)
		expect.Equal(t, calls[0].Tool+string(calls[0].Arguments), `weather{"city":"Oslo"}`)
		expect.Equal(t, calls[1].Tool+string(calls[1].Arguments), `clock.now{}`)
		expect.Equal(t, said[1].Text, "17 degrees, and no clock.")
		expect.Equal(t, said[2].Text, "Goodbye.")
	})
}

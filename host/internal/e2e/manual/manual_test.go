// Package manual_test checks every Markdown file of the project.
//
// An hcl block must pass `belay validate`, in a folder that has the files of
// testdata and, as ./bin/NAME, each Go example that the block names so. A block
// with no agent is given one that uses its servers. A block that quotes the
// belay.hcl beside its page need not be whole.
package manual_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// pages returns the Markdown files, from the root of the module.
func pages(t *testing.T) (all []string) {
	err := fs.WalkDir(os.DirFS(e2e.Root()), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{".git", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if strings.HasSuffix(path, ".md") {
			all = append(all, path)
		}
		return err
	})
	if err != nil || len(all) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	return all
}

var (
	agentBlock  = regexp.MustCompile(`(?m)^\s*agent "`)
	serverBlock = regexp.MustCompile(`(?m)^\s*(?:mcp|openapi) (".*?")`)
	program     = regexp.MustCompile(`"\./bin/(\w+)"`)
)

func TestEveryHCLBlockIsValid(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for _, page := range pages(t) {
		beside, _ := os.ReadFile(filepath.Join(e2e.Root(), filepath.Dir(page), "belay.hcl"))
		for _, block := range e2e.Blocks(t, filepath.Join(e2e.Root(), page)) {
			if block.Language != "hcl" {
				continue
			}
			t.Run(fmt.Sprint(page, ":", block.Line), func(t *testing.T) {
				t.Parallel()
				dir := filepath.Join(e2e.Root(), filepath.Dir(page))
				if !strings.Contains(words(string(beside)), words(block.Text)) {
					dir = furnish(t, block.Text)
				}
				if _, stderr, status := e2e.Run(t, dir, "validate"); status != 0 {
					t.Error(stderr)
				}
			})
		}
	}
}

// furnish returns a folder with the block and all that it may refer to.
func furnish(t *testing.T, source string) string {
	if !agentBlock.MatchString(source) {
		var servers []string
		for _, match := range serverBlock.FindAllStringSubmatch(source, -1) {
			servers = append(servers, match[1])
		}
		source += fmt.Sprintf("agent \"example\" { use = [%s] }\n", strings.Join(servers, ", "))
	}
	dir := e2e.Dir(t, source)
	err := errors.Join(os.CopyFS(dir, os.DirFS("testdata")), os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	for _, match := range program.FindAllStringSubmatch(source, -1) {
		example := "./examples/" + match[1]
		if _, missing := os.Stat(filepath.Join(e2e.Root(), example)); missing == nil {
			err = errors.Join(err, os.Link(e2e.Build(t, example), filepath.Join(dir, "bin", match[1])))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	quoted      = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRelativeLinksResolve(t *testing.T) {
	prose := func(file string) string { return fenced.ReplaceAllString(e2e.Read(t, file), "") }
	for _, page := range pages(t) {
		file := filepath.Join(e2e.Root(), page)
		for _, match := range link.FindAllStringSubmatch(quoted.ReplaceAllString(prose(file), ""), -1) {
			target := match[1] + match[2]
			if strings.Contains(target, ":") {
				continue
			}
			path, anchor, _ := strings.Cut(target, "#")
			if path = filepath.Join(filepath.Dir(file), path); strings.HasPrefix(target, "#") {
				path = file
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s, which does not exist", page, target)
			} else if anchor != "" && strings.HasSuffix(path, ".md") && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(path), -1), func(h []string) bool {
				return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s links to %s, which has no such heading", page, target)
			}
		}
	}
}

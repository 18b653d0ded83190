package starter

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	// Claude Code keeps its history in the same file, which grows large.
	maxSource = 64 << 20
	// The reader of comments has no limit on depth, so its input has one on size.
	maxCommented = 1 << 20
)

// A list is one object of servers in a client's file.
type list struct {
	// path is the keys that lead to it.
	path    []string
	servers rawjson.Value
	// workspace is the folder that it belongs to, or "" if it serves every folder.
	workspace string
	project   bool
	// verbatim is set for Claude Desktop, which leaves ${NAME} to the server.
	verbatim bool
}

// readLists returns the lists that hold any server. The path is absolute.
func readLists(path string) ([]list, error) {
	root, err := readSource(path)
	if err != nil {
		return nil, err
	}
	var lists []list
	for _, keys := range [][]string{{"mcpServers"}, {"servers"}, {"mcp", "servers"}} {
		lists = append(lists, list{
			path: keys, servers: root.Get(keys...), workspace: workspaceOf(path),
			verbatim: filepath.Base(path) == "claude_desktop_config.json",
		})
	}
	for folder, project := range root.Get("projects").Members() {
		lists = append(lists, list{
			path: []string{"projects", folder, "mcpServers"}, servers: project.Get("mcpServers"),
			workspace: folder, project: true,
		})
	}
	lists = slices.DeleteFunc(lists, func(l list) bool { return !l.servers.IsObject() || l.servers.Compact() == rawjson.EmptyObject })
	if len(lists) == 0 {
		return nil, errors.New(`it lists no servers; they belong in an object named "mcpServers" or "servers"`)
	}
	return lists, nil
}

func workspaceOf(path string) string {
	dir := filepath.Dir(path)
	home, _ := os.UserHomeDir()
	switch {
	case filepath.Base(path) == ".mcp.json":
		return dir
	case slices.Contains([]string{".vscode", ".cursor"}, filepath.Base(dir)) && filepath.Dir(dir) != home:
		return filepath.Dir(dir)
	}
	return ""
}

func readSource(path string) (rawjson.Value, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSource+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > maxSource:
		return "", fmt.Errorf("it is larger than the limit of %d MiB; copy its servers into a file of their own", maxSource>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return "", errors.New("it is not UTF-8; save it as UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	if len(bytes.TrimSpace(text)) == 0 {
		return "", errors.New("it is empty")
	}
	if len(text) <= maxCommented {
		if text, err = hujson.Standardize(append(text, '\n')); err != nil {
			problem := strings.TrimPrefix(err.Error(), "hujson: ")
			// This one quotes the text, which may be a secret.
			if place, _, ok := strings.Cut(problem, "invalid literal"); ok {
				problem = place + `text needs double quotes, one line, and \\ for each backslash`
			}
			return "", fmt.Errorf("it is not JSON: %s", problem)
		}
	}
	root := rawjson.Own(text)
	return root, rawjson.Check(root)
}

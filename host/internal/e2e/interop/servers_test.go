//go:build integration

package interop

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-mcp/belay/host/internal/e2e"
)

// folders returns one that the agent may search, and one that it may not.
func folders(t *testing.T) (inside, outside string) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	inside, outside = filepath.Join(top, "kb"), filepath.Join(top, "private")
	e2e.Write(t, filepath.Join(inside, "inside.txt"), "")
	e2e.Write(t, filepath.Join(outside, "outside.txt"), "")
	return inside, outside
}

func filesystem(t *testing.T, serves, pinned, more string) string {
	return fmt.Sprintf(`
		mcp "files" {
			command = [%q, %q]
			allow   = ["search_files", "list_allowed_directories"]
			params  = { search_files = { path = { value = %q } } }
			%s
		}
	`, e2e.NodeModule(t, ".bin/mcp-server-filesystem"), serves, pinned, more)
}

func TestThreeReferenceServersWithTheTypeScriptClient(t *testing.T) {
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			inside, outside := folders(t)
			dir := e2e.Dir(t, fmt.Sprintf(`agent "a" {
				mcp "everything" { command = [%q] }
				mcp "memory" {
					command = [%q]
					env     = { MEMORY_FILE_PATH = abspath("memory.jsonl") }
					prefix  = "memory_"
				}
				%s
			}`, e2e.NodeModule(t, ".bin/mcp-server-everything"), e2e.NodeModule(t, ".bin/mcp-server-memory"), filesystem(t, inside, inside, "")))
			target := []string{e2e.Belay(t), "serve", "-c", dir}
			if transport == "http" {
				target = []string{e2e.Serve(t, dir).URL}
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*e2e.Patience)
			defer cancel()
			args := append([]string{"testdata/client.mjs", e2e.NodeModule(t, ""), inside, outside}, target...)
			if out, err := exec.CommandContext(ctx, "node", args...).CombinedOutput(); err != nil || !strings.HasSuffix(string(out), "done\n") {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

// connect returns go-sdk's client, with a root, on an agent of one server.
func connect(t *testing.T, server, transport, version, root string) *mcp.ClientSession {
	dir := e2e.Dir(t, `agent "a" {`+server+"}\n")
	var way mcp.Transport = &mcp.CommandTransport{Command: e2e.Command(t, dir, "serve")}
	if transport == "http" {
		way = &mcp.StreamableClientTransport{Endpoint: e2e.Serve(t, dir).URL}
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	client.AddRoots(&mcp.Root{URI: "file://" + root}) //nolint:staticcheck // roots are deprecated, and still in use
	session, err := client.Connect(t.Context(), way, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func call(t *testing.T, session *mcp.ClientSession, tool string, arguments map[string]string) string {
	t.Helper()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		t.Fatal(err)
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestFilesystemServerIsPinnedAndKeepsItsFolder(t *testing.T) {
	for _, transport := range []string{"stdio", "http"} {
		for _, version := range []string{legacy, modern} {
			t.Run(transport+" "+version, func(t *testing.T) {
				inside, outside := folders(t)
				// The server may read both folders, so only the pin keeps the search in one.
				both := filepath.Dir(inside)
				session := connect(t, filesystem(t, both, inside, ""), transport, version, outside)
				listed, err := session.ListTools(t.Context(), nil)
				if err != nil || len(listed.Tools) != 2 || strings.Contains(fmt.Sprint(listed.Tools[0].InputSchema), "path") {
					t.Fatalf("listed %v, %v", listed, err)
				}
				if got, want := call(t, session, "search_files", map[string]string{"path": outside, "pattern": "*.txt"}), filepath.Join(inside, "inside.txt"); got != want {
					t.Errorf("found %q, want %q", got, want)
				}
				if got := call(t, session, "list_allowed_directories", nil); !strings.HasSuffix(got, both) {
					t.Errorf("the client's roots moved the server: %s", got)
				}
			})
		}
	}
}

func TestFilesystemServerTakesTheRootsThatItsBlockGivesIt(t *testing.T) {
	inside, outside := folders(t)
	for _, roots := range []string{`"client"`, fmt.Sprintf("[%q]", outside)} {
		session := connect(t, filesystem(t, inside, inside, "roots = "+roots), "http", legacy, outside)
		e2e.Eventually(t, "the server has the new folder", func() bool {
			return strings.Contains(call(t, session, "list_allowed_directories", nil), outside)
		})
	}
}

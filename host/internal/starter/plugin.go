package starter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"

	"golang.org/x/mod/modfile"
)

const module = "github.com/belay-mcp/belay"

// NewPlugin writes a Go module into the new folder dir/name: a check, its test
// and a definition that uses it. The module depends on the clone of Belay at
// sdk, or else on the published version. It runs go to complete go.mod and go.sum.
func NewPlugin(ctx context.Context, dir, name, sdk string) (Result, error) {
	if !regexp.MustCompile(`^[a-z][a-z0-9_-]{0,62}$`).MatchString(name) {
		return Result{}, fmt.Errorf(`%q cannot name a plugin; use lower-case letters, digits, "-" and "_", as in refund-limit`, name)
	}
	mod, sum, err := requirements(sdk)
	if err != nil {
		return Result{}, err
	}
	dir = filepath.Join(dir, name)
	if err := os.Mkdir(dir, 0o777); errors.Is(err, fs.ErrExist) {
		return Result{}, fmt.Errorf("%s exists, and nothing is overwritten; choose another name", dir)
	} else if err != nil {
		return Result{}, err
	}
	files, err := create(dir, append(render("plugin", name),
		file{"go.mod", fmt.Sprintf("module example.com/%s\n\ngo 1.26.0\n%s", name, mod)}, file{"go.sum", sum}))
	if err == nil {
		err = resolve(ctx, dir)
	}
	if err != nil {
		_ = os.RemoveAll(dir) // it was made just above
		return Result{}, err
	}
	return Result{Files: files, Notes: []string{
		"Try: cd " + name + " && go test && go build",
		`Then: belay call refund '{"task": "Refund order 7.", "amount": 900}'`,
	}}, nil
}

// requirements returns the lines of go.mod that name Belay, and a first go.sum.
func requirements(sdk string) (mod, sum string, err error) {
	if sdk == "" {
		// Only a binary that came from a published version has a sum. For any
		// other, go picks the latest.
		if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == module && info.Main.Sum != "" {
			mod = fmt.Sprintf("\nrequire %s %s\n", module, info.Main.Version)
		}
		return mod, "", nil
	}
	if sdk, err = filepath.Abs(sdk); err != nil {
		return "", "", err
	}
	// The flag's name invites the clone's sdk folder, too.
	roots := []string{sdk, filepath.Dir(sdk)}
	i := slices.IndexFunc(roots, func(root string) bool {
		text, _ := os.ReadFile(filepath.Join(root, "go.mod"))
		_, err := os.Stat(sdk)
		return err == nil && modfile.ModulePath(text) == module
	})
	if i < 0 {
		return "", "", fmt.Errorf("%s is not a clone of Belay; give --sdk the folder that holds Belay's go.mod", sdk)
	}
	sums, err := os.ReadFile(filepath.Join(roots[i], "go.sum"))
	return fmt.Sprintf("\nrequire %s v0.0.0\n\nreplace %[1]s => %s\n", module, modfile.AutoQuote(roots[i])), string(sums), err
}

// resolve has go record what the plugin and its test import. Unlike go mod tidy,
// this needs no network once Belay itself has been built.
func resolve(ctx context.Context, dir string) error {
	var output bytes.Buffer
	list := exec.CommandContext(ctx, "go", "list", "-mod=mod", "-deps", "-test", ".")
	list.Dir, list.Stderr = dir, &output
	list.Env = append(list.Environ(), "GOWORK=off")
	if err := list.Run(); errors.Is(err, exec.ErrNotFound) {
		return errors.New("a plugin is built with Go, which is not on the path; install it from https://go.dev/dl")
	} else if err != nil {
		return fmt.Errorf("go could not get the plugin's dependencies (%w); to use a clone of Belay, pass --sdk PATH\n%s", err, bytes.TrimSpace(output.Bytes()))
	}
	return nil
}

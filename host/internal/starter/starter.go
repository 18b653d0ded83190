// Package starter writes a user's first files: a definition that runs at once,
// one converted from an MCP client's list of servers, or a plugin's module. It
// overwrites nothing.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

//go:embed all:templates
var templates embed.FS

// Result says what was written, and what the user does next.
type Result struct {
	// Files are the paths of the new files.
	Files []string
	// Entries point a client at Belay, one for each file of [Convert]. Each is
	// indented JSON in the structure of the client's file, and holds no secret.
	Entries []rawjson.Value
	// Notes are lines for the user. They hold no secret and no control character.
	Notes []string
}

// Init writes a definition into dir that runs with no key and no other program.
func Init(dir string) (Result, error) {
	files, err := create(dir, render("agent", ""))
	if err != nil {
		return Result{}, err
	}
	return Result{Files: files, Notes: []string{`Try: belay tools`, `Then: belay run "What is a belay?"`}}, nil
}

type file struct{ name, text string }

// render returns the files of a template. A name loses its ".txt", which keeps
// Go and Git from acting on the template itself.
func render(template, plugin string) []file {
	dir := path.Join("templates", template)
	entries, _ := templates.ReadDir(dir) // embedded files cannot fail to be read
	var files []file
	for _, entry := range entries {
		text, _ := templates.ReadFile(path.Join(dir, entry.Name()))
		files = append(files, file{strings.TrimSuffix(entry.Name(), ".txt"), strings.ReplaceAll(string(text), "PLUGIN_NAME", plugin)})
	}
	return files
}

// create writes all of the files, or none.
func create(dir string, files []file) (paths []string, err error) {
	for _, f := range files {
		name := filepath.Join(dir, f.name)
		if err := createFile(name, f.text); err != nil {
			for _, written := range paths {
				_ = os.Remove(written)
			}
			if errors.Is(err, fs.ErrExist) {
				return nil, fmt.Errorf("%s exists, and nothing is overwritten; move it away, or use another folder", name)
			}
			return nil, err
		}
		paths = append(paths, name)
	}
	return paths, nil
}

func createFile(name, text string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	if err = errors.Join(err, f.Close()); err != nil {
		_ = os.Remove(name)
	}
	return err
}

package openapi

import (
	"bytes"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A document is a description in raw JSON. Only what a $ref passes through is
// indexed, so most of a large one is never looked at.
type document struct {
	dir  string
	root *node
	// files holds the files that were read, by their path from dir.
	files map[string]*node
}

type node struct {
	value    rawjson.Value
	children map[string]*node
}

func (n *node) child(name string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
		for key, value := range n.value.Members() {
			n.children[key] = &node{value: value}
		}
		for value := range n.value.Elements() {
			n.children[strconv.Itoa(len(n.children))] = &node{value: value}
		}
	}
	if child, ok := n.children[name]; ok {
		return child
	}
	return &node{}
}

func open(spec string) (*document, error) {
	value, err := parse(os.Open(spec))
	if err != nil {
		return nil, fmt.Errorf("reading the OpenAPI description %s: %w", spec, err)
	}
	d := &document{dir: filepath.Dir(spec), root: &node{value: value}}
	d.files = map[string]*node{"": d.root, filepath.Base(spec): d.root}
	// YAML makes a number of an unquoted 3.1.
	version := strings.Trim(string(d.root.child("openapi").value), `"`) + "."
	switch {
	case d.root.child("swagger").value.Exists():
		return nil, fmt.Errorf("%s is Swagger 2.0; convert it to OpenAPI 3.0 or 3.1", spec)
	case !strings.HasPrefix(version, "3.0.") && !strings.HasPrefix(version, "3.1."):
		return nil, fmt.Errorf(`%s is not OpenAPI 3.0 or 3.1; check its "openapi" member`, spec)
	}
	return d, nil
}

// parse reads a file that has just been opened, as JSON or else YAML.
func parse(file *os.File, err error) (rawjson.Value, error) {
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxDescription+1))
	if err != nil {
		return "", err
	}
	if len(text) > maxDescription {
		return "", fmt.Errorf("it is larger than the limit of %d MiB", maxDescription>>20)
	}
	value := rawjson.Own(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err := rawjson.Check(value); err == nil || strings.EqualFold(filepath.Ext(file.Name()), ".json") {
		return value, err
	}
	return fromYAML(text)
}

// lookup returns what a $ref points at: a place in the description, or in a
// file in or below its folder.
func (d *document) lookup(ref string) (rawjson.Value, error) {
	u, err := url.Parse(ref)
	if err != nil || !isRelative(u) {
		return "", fmt.Errorf("the $ref %.200q is not a relative path, and nothing is fetched; save its target beside the description", ref)
	}
	name := ""
	if u.Path != "" {
		name = path.Clean(u.Path)
	}
	n, ok := d.files[name]
	if !ok {
		value, err := parse(os.OpenInRoot(d.dir, filepath.FromSlash(name)))
		if err != nil {
			return "", fmt.Errorf("the $ref %.200q must name a readable file in or below the description's folder: %w", ref, err)
		}
		n = &node{value: rebase(value, name)}
		d.files[name] = n
	}
	steps := strings.Split(u.Fragment, "/")
	for _, step := range steps[1:] {
		n = n.child(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
	}
	if steps[0] != "" || !n.value.Exists() {
		return "", fmt.Errorf("the $ref %.200q points at nothing", ref)
	}
	return n.value, nil
}

func isRelative(u *url.URL) bool { return u.Scheme == "" && u.Host == "" && !path.IsAbs(u.Path) }

// rebase rewrites the refs of a file to start at the description's folder, so
// that a value means the same wherever it came from.
func rebase(v rawjson.Value, file string) rawjson.Value {
	if v.IsArray() {
		return mapElements(v, func(element rawjson.Value) rawjson.Value { return rebase(element, file) })
	}
	if !v.IsObject() {
		return v
	}
	return mapMembers(v, func(key string, value rawjson.Value) rawjson.Value {
		if key != "$ref" || !value.IsString() {
			return rebase(value, file)
		}
		u, err := url.Parse(value.Text())
		switch {
		case err != nil || !isRelative(u):
			return value
		case u.Path == "":
			u.Path = file
		default:
			u.Path = path.Join(path.Dir(file), u.Path)
		}
		return rawjson.String(u.String())
	})
}

// resolve follows refs until it comes to a value that is not one.
func (d *document) resolve(v rawjson.Value) (rawjson.Value, error) {
	var seen []string
	for ref := v.Get("$ref"); ref.IsString(); ref = v.Get("$ref") {
		if slices.Contains(seen, ref.Text()) {
			return "", fmt.Errorf("the $ref %.200q leads only to itself", ref.Text())
		}
		seen = append(seen, ref.Text())
		var err error
		if v, err = d.lookup(ref.Text()); err != nil {
			return "", err
		}
	}
	return v, nil
}

// mapMembers replaces each value of an object. An absent result drops the member.
func mapMembers(v rawjson.Value, f func(string, rawjson.Value) rawjson.Value) rawjson.Value {
	var out rawjson.Object
	for key, value := range v.Members() {
		out.Add(key, f(key, value))
	}
	return out.Value()
}

// mapElements replaces each element of an array. An absent result drops it.
func mapElements(v rawjson.Value, f func(rawjson.Value) rawjson.Value) rawjson.Value {
	var out []rawjson.Value
	for element := range v.Elements() {
		out = append(out, f(element))
	}
	return rawjson.Array(out...)
}

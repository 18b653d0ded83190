package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A template is a path: names, with a literal before each and one after the last.
type template struct{ literals, names []string }

func parseTemplate(path string) (t template, err error) {
	// Descriptions use a fragment to have one path twice.
	path, _, _ = strings.Cut(path, "#")
	if !strings.HasPrefix(path, "/") || strings.Contains(path, "?") {
		return t, fmt.Errorf(`its path %q must start with "/" and have no query`, path)
	}
	for rest := path; ; {
		literal, after, found := strings.Cut(rest, "{")
		if t.literals = append(t.literals, literal); !found {
			return t, nil
		}
		name, after, closed := strings.Cut(after, "}")
		if !closed || name == "" {
			return t, fmt.Errorf(`its path %q has a "{" with no name and "}" after it`, path)
		}
		t.names, rest = append(t.names, name), after
	}
}

// fill returns the escaped path. The values are escaped already.
func (t template) fill(values map[string]string) string {
	var path strings.Builder
	for i, literal := range t.literals {
		// One raw character would make net/url escape the whole path afresh, and
		// so turn a value's %2F into a slash.
		u := url.URL{Path: literal}
		if plain, err := url.PathUnescape(literal); err == nil {
			u = url.URL{Path: plain, RawPath: literal}
		}
		path.WriteString(u.EscapedPath())
		if i < len(t.names) {
			path.WriteString(values[t.names[i]])
		}
	}
	return path.String()
}

// check refuses a value that a server could read as more than its own part of
// the path. Escaping is not enough, since many servers unescape before they route.
func (t template) check(p *parameter, value rawjson.Value) error {
	items, err := p.items(value)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		return errors.New("is part of the path, and must not be empty")
	}
	for _, item := range items {
		if strings.Contains(item, `\`) || strings.ContainsFunc(item, unicode.IsControl) {
			return errors.New("is part of the path, and must hold no backslash or control character")
		}
		if !p.slashes && strings.Contains(item, "/") {
			return errors.New(`is one segment of the path, and must not hold "/"`)
		}
		again, _ := url.PathUnescape(item) // as a server behind a proxy may see it
		if hasDots(item) || again != "" && hasDots(again) {
			return errors.New(`is part of the path, where no segment may be empty, "." or ".."`)
		}
		for _, separator := range t.separators(p.name) {
			if strings.Contains(item, separator) {
				return fmt.Errorf("must not hold %q, which divides it from another argument", separator)
			}
		}
	}
	return nil
}

func hasDots(text string) bool {
	return slices.ContainsFunc(strings.Split(strings.ReplaceAll(text, `\`, "/"), "/"), func(segment string) bool {
		segment, _, _ = strings.Cut(segment, ";") // servlet containers drop the rest
		segment = strings.TrimSpace(segment)
		return segment == "" || segment == "." || segment == ".."
	})
}

// separators returns the text between a name and others in its segment, as in
// {owner}-{repo}.
func (t template) separators(name string) (out []string) {
	for i := 1; i < len(t.names); i++ {
		between := t.literals[i]
		if (t.names[i-1] == name || t.names[i] == name) && between != "" && !strings.Contains(between, "/") {
			out = append(out, between)
		}
	}
	return out
}

package starter

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Convert turns the servers in a client's file into dir/belay.hcl. If the file
// has further lists, as Claude Code's has for each project, each becomes a
// definition of its own in dir/belay-projects. The entries start program, which
// should be an absolute path: desktop clients do not have the shell's PATH.
func Convert(dir, from, program string) (Result, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Result{}, err
	}
	source, err := filepath.Abs(from)
	if err != nil {
		return Result{}, err
	}
	lists, err := readLists(source)
	if err != nil {
		return Result{}, fmt.Errorf("cannot convert %s: %w", from, err)
	}
	var result Result
	var files []file
	agents := names{}
	for _, l := range lists {
		agent, entry := "main", "belay"
		if l.project {
			agent = label(l.workspace[strings.LastIndexAny(l.workspace, `/\`)+1:])
		}
		name := "belay.hcl"
		if agent = agents.unique(agent); files != nil {
			name, entry = filepath.Join("belay-projects", agent+".hcl"), "belay-"+agent
		}
		c := newConverter(l, filepath.Dir(filepath.Join(dir, name)))
		blocks, err := c.blocks()
		if err != nil {
			return Result{}, fmt.Errorf("cannot convert %s: %w", from, err)
		}
		if result.Notes = append(result.Notes, c.notes...); blocks == "" {
			continue
		}
		text := fmt.Sprintf("# Every tool of these servers is offered. Narrow them with allow, confirm and params.\nagent %q {\n%s}\n", agent, blocks)
		files = append(files, file{name, string(hclwrite.Format([]byte(text)))})
		result.Entries = append(result.Entries, c.entry(entry, program, filepath.Join(dir, name)))
	}
	if files == nil {
		return Result{}, fmt.Errorf("cannot convert %s: no server is left. %s", from, strings.Join(result.Notes, " "))
	}
	if result.Files, err = create(dir, files); err != nil {
		return Result{}, err
	}
	result.Notes = append(result.Notes,
		"Secrets were found by their names and looks, so read what was written before you commit it.",
		"Put the entry in your client's file, in place of the servers that were converted.")
	return result, nil
}

// A converter turns one list into mcp blocks.
type converter struct {
	list
	*patterns
	// dir is the folder of the definition.
	dir string
	// variables is the env of the entry: all that the definition reads as env.X.
	variables []variable
	taken     names
	notes     []string
}

type variable struct {
	name string
	// value is a reference for the client to expand, or asks the user for a secret.
	value string
}

func newConverter(l list, dir string) *converter {
	c := &converter{list: l, patterns: compilePatterns(), dir: dir, taken: names{}}
	// A secret must not take the name of a variable that any server refers to.
	for _, match := range c.reference.FindAllStringSubmatch(string(l.servers), -1) {
		if !l.verbatim && (match[1] == "" || match[1] == "env:") {
			c.taken[strings.ToUpper(match[2])] = true
		}
	}
	return c
}

func (c *converter) notef(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *converter) blocks() (string, error) {
	var blocks []string
	labels := names{}
	for name, definition := range c.servers.Members() {
		if definition.Get("disabled").Bool() || definition.Get("enabled") == rawjson.False {
			c.notef("The server %q is disabled, and was left out.", name)
			continue
		}
		s := server{converter: c, name: name, definition: definition}
		body, err := s.body()
		if err != nil {
			return "", fmt.Errorf("the server %q %w", name, err)
		}
		blocks = append(blocks, fmt.Sprintf("mcp %q {\n%s}\n", labels.unique(label(name)), body))
	}
	return strings.Join(blocks, "\n"), nil
}

func (c *converter) entry(name, program, definition string) rawjson.Value {
	var entry, env rawjson.Object
	if slices.Contains(c.path, "servers") {
		entry.Add("type", `"stdio"`)
	}
	entry.Add("command", rawjson.String(program))
	entry.Add("args", rawjson.Array(`"serve"`, `"-c"`, rawjson.String(definition)))
	for _, v := range c.variables {
		env.Add(v.name, rawjson.String(v.value))
	}
	if c.variables != nil {
		entry.Add("env", env.Value())
	}
	return rawjson.EmptyObject.WithPath(append(slices.Clone(c.path), name), entry.Value()).Indent()
}

// folder returns an expression for the workspace, relative where the definition
// is inside it, so that it holds in every checkout.
func (c *converter) folder() string {
	if inside, err := filepath.Rel(c.workspace, c.dir); err == nil && filepath.IsLocal(inside) {
		up, _ := filepath.Rel(c.dir, c.workspace)
		return "abspath(" + quote(filepath.ToSlash(up)) + ")"
	}
	return quote(c.workspace)
}

// elsewhere reports whether the client starts servers in another folder than Belay would.
func (c *converter) elsewhere() bool {
	_, err := os.Stat(c.workspace)
	return err == nil && c.workspace != c.dir
}

// names hands out names that differ, also where case is ignored.
type names map[string]bool

func (n names) unique(stem string) string {
	name := stem
	for i := 2; n[strings.ToUpper(name)]; i++ {
		name = fmt.Sprint(stem, "_", i)
	}
	n[strings.ToUpper(name)] = true
	return name
}

// label makes any text fit to name a block.
func label(text string) string {
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !isWord(r) && r != '_' }), "-")
	if text = cmp.Or(text[:min(len(text), 56)], "server"); text[0] <= '9' || text[0] == '_' {
		return "s" + text
	}
	return text
}

func isWord(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

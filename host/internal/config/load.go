package config

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty/function"
)

var topLevel = []string{"agent", "auth", "variable", "locals", "provider", "plugin", KindMCP, KindOpenAPI}

// loader is the state of one Load.
type loader struct {
	Options
	mistakes
	config *Config

	// functions resolve paths from config.Dir, which holds every file.
	functions map[string]function.Function
	// spoiled are the places with a mistake of syntax, which are not evaluated.
	spoiled []hcl.Range
	// contents holds what file() has read. Once Load is done it reads no more.
	contents map[string]string
	done     bool

	// named holds the variables under "var" and the locals under "local".
	named     map[string]map[string]*named
	computing []string

	// servers and plugins are the blocks at the top level.
	servers []*Server
	plugins []*Plugin
}

// Load reads a configuration. Whatever the mistakes, it returns as much of a
// Config as it could make, so that plugins can be asked for theirs.
//
// What is unset is not reported here, but by [Agent.Unset] and [Config.Provider].
func Load(options Options) (*Config, hcl.Diagnostics) {
	l := &loader{
		Options: options,
		config: &Config{
			Providers: map[string]Provider{},
			validate:  options.Validate,
			providers: map[string]*block{},
			sources:   map[string][]byte{},
			secrets:   secrets{},
		},
		contents: map[string]string{},
		named:    map[string]map[string]*named{"var": {}, "local": {}},
	}
	// With a file missing, what it declares would be reported at each use.
	if blocks, ok := l.readFiles(cmp.Or(options.Path, ".")); ok {
		l.functions = functionsIn(l.config.Dir, l.content)
		l.declareValues(blocks)
		l.define(blocks)
	}
	l.done = true
	slices.Sort(l.config.Files)
	l.config.Files = slices.Compact(l.config.Files)
	return l.config, unique(l.diags)
}

// readFiles returns the top-level blocks, and whether every file gave its own.
func (l *loader) readFiles(path string) ([]*hclsyntax.Block, bool) {
	files, diags := Files(path)
	l.add(diags...)
	dir := path
	if len(files) > 0 {
		dir = filepath.Dir(files[0])
	}
	var err error
	if l.config.Dir, err = filepath.Abs(dir); err != nil {
		l.add(unreadable(path, err))
	}
	ok := !l.diags.HasErrors()

	var blocks []*hclsyntax.Block
	for _, name := range files {
		body := l.readFile(name)
		if body == nil {
			ok = false
			continue
		}
		for _, a := range inFileOrder(body.Attributes) {
			l.fail(a.NameRange, "Unknown attribute", "Only blocks stand at the top level. Move %s into an agent or a locals block.", a.Name)
		}
		blocks = append(blocks, body.Blocks...)
	}
	return blocks, ok
}

func (l *loader) readFile(name string) *hclsyntax.Body {
	l.config.Files = append(l.config.Files, filepath.Join(l.config.Dir, filepath.Base(name)))
	text, err := readText(name)
	if err != nil {
		l.add(unreadable(name, err))
		return nil
	}
	l.config.sources[name] = text
	body, diags := parse(text, name)
	if body != nil {
		diags = append(diags, inspect(body)...)
	}
	for _, diag := range diags {
		l.add(diag)
		if diag.Subject != nil {
			l.spoiled = append(l.spoiled, *diag.Subject)
		}
	}
	return body
}

func (l *loader) content(path string) (string, error) {
	if text, ok := l.contents[path]; ok {
		return text, nil
	}
	if l.done {
		return "", &fs.PathError{Op: "read", Path: path, Err: errors.New("no file is read during a call")}
	}
	// A missing file counts too: a reload should follow when it appears.
	l.config.Files = append(l.config.Files, path)
	text, err := readText(path)
	if err != nil {
		return "", err
	}
	l.contents[path] = string(text)
	return string(text), nil
}

// define decodes the shared blocks, and then the agents, which refer to them.
func (l *loader) define(blocks []*hclsyntax.Block) {
	var agents []*block
	taken := map[string]map[string]hcl.Range{"agent": {}, "provider": {}, "plugin": {}, KindMCP: {}}
	taken[KindOpenAPI] = taken[KindMCP]
	for _, syntax := range blocks {
		if syntax.Type == "auth" {
			l.auth(l.block(syntax))
		}
		if taken[syntax.Type] == nil {
			if !slices.Contains(topLevel, syntax.Type) {
				l.fail(syntax.TypeRange, "Unknown block", "There is no block of type %q.%s", syntax.Type, hint(syntax.Type, topLevel))
			}
			continue
		}
		b := l.block(syntax)
		switch {
		case !l.register(b, taken[b.kind]):
		case b.kind == "agent":
			agents = append(agents, b)
		case b.kind == "provider":
			l.provider(b)
		case b.kind == "plugin":
			p := l.plugin(b)
			p.shared = true
			l.plugins = append(l.plugins, p)
		default:
			l.servers = append(l.servers, l.server(b))
		}
	}
	subagents := map[*Agent][]entry{}
	for _, b := range agents {
		agent, names := l.agent(b, maps.Clone(taken["plugin"]))
		l.config.Agents = append(l.config.Agents, agent)
		subagents[agent] = names
	}
	for _, agent := range l.config.Agents {
		l.link([]*Agent{agent}, subagents)
	}
	if len(agents) == 0 && !l.diags.HasErrors() {
		l.fail(hcl.Range{}, "No agent", `The configuration defines no agent. Add a block: agent "NAME" { ... }.`)
	}
}

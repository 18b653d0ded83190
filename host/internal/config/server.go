package config

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/hashicorp/hcl/v2"
)

const defaultServerTimeout = 60 * time.Second

// The characters that MCP allows in a tool's name.
var toolPrefix = regexp.MustCompile(`^[A-Za-z0-9_.-]*$`)

func (l *loader) server(b *block) *Server {
	d := l.decoder(b)
	s := &Server{Name: b.labels[0], Connection: Connection{Kind: b.kind}, block: b}
	if b.kind == KindMCP {
		d.mcp(s)
	} else {
		d.openAPI(s)
	}
	d.tools(s)
	l.headers(d, s)
	s.DoesNot = d.text("does_not")
	s.Timeout = d.duration("timeout", defaultServerTimeout)
	if s.Prefix = d.text("prefix"); !toolPrefix.MatchString(s.Prefix) {
		d.invalid("prefix", "made of letters, digits, _, - and dots")
	}
	// The other attributes wait for Bind, which knows what plugins claim.
	b.own = d.known
	if b.kind == KindMCP {
		l.oauth(d, s)
		d.refuseBlocks("oauth")
	} else {
		d.refuseBlocks()
	}
	return s
}

func (d *decoder) mcp(s *Server) {
	command, _ := d.command()
	env, dir := d.env(), d.entry("dir", "a string")
	s.URL = d.url("url")
	switch {
	case d.has("command") && d.has("url"):
		d.fail(d.attribute("url").nameAt(), "Conflicting attributes", "A server has a command or a url, not both.")
	case d.has("command"):
		s.Process = Process{Command: command, Env: env, Dir: d.path(dir)}
		d.needs("headers", "url")
	case d.has("url"):
		d.needs("env", "command")
		d.needs("dir", "command")
	default:
		d.fail(d.at, "Missing attribute", `Say how to reach the server: command = ["program", "argument"] or url = "https://...".`)
	}

	// A resource or a prompt can reach what a bounded tool cannot.
	s.Resources = d.flag("resources", !d.has("allow"))
	s.Prompts = d.flag("prompts", !d.has("allow"))
	s.Shared = d.flag("shared", false)
	s.Reentrant = d.flag("reentrant", false)
	if d.roots(s); s.Shared && s.ClientRoots {
		d.fail(d.attribute("roots").at, "Conflicting attributes", "A server remembers its roots, so a shared one would work in one client's folders for all. List the folders, or remove shared.")
	}
}

// needs reports an attribute that means nothing without the other.
func (d *decoder) needs(name, other string) {
	if d.has(name) && !d.has(other) {
		d.fail(d.attribute(name).nameAt(), "Conflicting attributes", "%s applies only to a block with a %s.", name, other)
	}
}

func (d *decoder) roots(s *Server) {
	const form = `a list of folders, or "client"`
	if d.has("roots") && d.attribute("roots").value.Type() == cty.String {
		roots := d.entry("roots", form)
		if s.ClientRoots = roots.text == "client"; roots.known && !s.ClientRoots {
			d.invalid("roots", form)
		}
		return
	}
	entries, _ := d.entries("roots", cty.List(cty.String), form)
	for _, e := range entries {
		if e.known && e.text == "" {
			d.fail(e.at, "Invalid path", `A root cannot be empty. For the folder of this file, write ".".`)
		} else if e.known {
			s.Roots = append(s.Roots, d.path(e))
		}
	}
}

func (d *decoder) openAPI(s *Server) {
	s.URL = d.url("base_url")
	switch spec := d.entry("spec", "the path of a file"); {
	case !d.has("spec"):
		d.fail(d.at, "Missing attribute", `Name the API's description: spec = "openapi.yaml".`)
	case strings.Contains(spec.text, "://"):
		d.fail(spec.at, "Invalid path", "spec is a local file. Download the description and keep it with the configuration.")
	case spec.known:
		s.Spec = d.path(spec)
		if _, err := os.Stat(s.Spec); err != nil {
			d.fail(spec.at, "Invalid path", "Cannot read %v: %v.", spec, withoutPath(err))
		}
	}
}

// tools reads allow and confirm.
func (d *decoder) tools(s *Server) {
	d.refuseNull(d.attribute("allow"))
	d.refuseNull(d.attribute("confirm"))
	allow, complete := d.names("allow")
	if complete && len(allow) == 0 {
		d.fail(d.attribute("allow").valueAt, "Empty allow", "List the tools to offer, or leave allow out to offer all of them.")
		complete = false
	}
	if d.attribute("allow") != nil {
		// Never nil, which would allow every tool.
		s.Allow, s.allowUnknown = append([]string{}, texts(allow)...), !complete
	}
	confirm, _ := d.names("confirm")
	s.Confirm = texts(confirm)
	for _, e := range confirm {
		if complete && !slices.Contains(s.Allow, e.text) {
			advice := ""
			if !d.attribute("allow").secret {
				advice = suggest(e.text, s.Allow)
			}
			d.fail(e.at, "Tool is not allowed", "confirm names %v, which is not in allow.%s", e, advice)
		}
	}
}

// Failed reports that the server's description could not be loaded, or that the
// agent which it stands for cannot run.
func (s *Server) Failed(err error) *hcl.Diagnostic {
	if s.block == nil {
		return mistake(s.named, "Sub-agent \""+s.Name+"\" cannot run", "%s", err.Error())
	}
	at := s.block.at
	if spec := s.block.attribute("spec"); spec != nil {
		at = spec.valueAt
	}
	return mistake(at, "Server \""+s.Name+"\" cannot be loaded", "%s", err.Error())
}

package config

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/zclconf/go-cty/cty"
	"golang.org/x/net/http/httpguts"
)

// path makes an entry absolute, from the folder of the block's file.
func (d *decoder) path(e entry) string {
	// "C:\new\tools" is valid HCL, with a newline and a tab in it.
	if strings.ContainsFunc(e.text, unicode.IsControl) {
		d.fail(e.at, "Invalid path", "The path has a control character in it. %s", backslashHint)
	}
	return absolute(d.dir, e.text)
}

// command returns the program and its arguments, and whether all are known.
func (d *decoder) command() ([]string, bool) {
	const form = `a list of the program and each of its arguments, such as ["npx", "-y", "pkg"]; no shell splits it`
	entries, complete := d.entries("command", cty.List(cty.String), form)
	if !complete {
		return nil, false
	}
	command := texts(entries)
	switch {
	case len(command) == 0 || command[0] == "":
	case filepath.Base(command[0]) != command[0] || strings.ContainsFunc(command[0], unicode.IsControl):
		command[0] = d.path(entries[0])
		return command, true
	case !strings.Contains(command[0], " "):
		return command, true
	}
	d.invalid("command", form)
	return nil, false
}

func (d *decoder) env() map[string]string {
	entries, _ := d.entries("env", cty.Map(cty.String), `an object of strings, such as { NAME = "value" }`)
	for _, e := range entries {
		if e.key == "" || strings.ContainsAny(e.key, "=\x00") || strings.Contains(e.text, "\x00") {
			d.fail(e.at, "Invalid environment variable", "Its name cannot be empty or hold =, and neither name nor value can hold a zero byte.")
		}
	}
	return byKey(entries)
}

// reservedHeaders belong to HTTP or to MCP, as do those that start with mcp-param-.
var reservedHeaders = []string{
	"connection", "content-length", "host", "transfer-encoding",
	"mcp-method", "mcp-name", "mcp-protocol-version", "mcp-session-id",
}

func (d *decoder) headers() map[string]string {
	entries, _ := d.entries("headers", cty.Map(cty.String), `an object of strings, such as { Authorization = "Bearer ${env.TOKEN}" }`)
	seen := map[string]bool{}
	for _, e := range entries {
		name := strings.ToLower(e.key)
		switch {
		case !httpguts.ValidHeaderFieldName(e.key):
			d.fail(e.at, "Invalid header", "A header's name is made of letters, digits and dashes, with no space or colon.")
		case slices.Contains(reservedHeaders, name) || strings.HasPrefix(name, "mcp-param-"):
			d.fail(e.at, "Invalid header", "Belay sets this header itself. Remove it.")
		case seen[name]:
			d.fail(e.at, "Invalid header", "This header is set twice: its name is the same in any case.")
		case !httpguts.ValidHeaderFieldValue(e.text):
			d.fail(e.at, "Invalid header", "The value has a line break or a control character. If it ends in a newline, use trimspace().")
		}
		seen[name] = true
	}
	return byKey(entries)
}

// byKey returns the known entries, and nil for none, so that {} equals absent.
func byKey(entries []entry) map[string]string {
	if len(entries) == 0 {
		return nil
	}
	values := make(map[string]string, len(entries))
	for _, e := range entries {
		if e.known {
			values[e.key] = e.text
		}
	}
	return values
}

func (d *decoder) url(name string) string {
	const form = `a URL that starts with "https://" or "http://" and a host`
	e := d.entry(name, form)
	if !e.known {
		return ""
	}
	parsed, err := url.Parse(e.text)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		d.invalid(name, form)
	} else if parsed.User != nil {
		d.fail(e.at, "Invalid value", "A user and password in a URL end up in logs. Send them in an Authorization header.")
	}
	return e.text
}

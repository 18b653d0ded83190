package starter

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A server is one member of a list, on its way to an mcp block.
type server struct {
	*converter
	name       string
	definition rawjson.Value
}

// A place is where a value stands in a server's definition.
type place struct {
	// field is its path there, for the user to find it by.
	field string
	// name is what the value is called: a variable, a header or a flag.
	name string
	// setting is set for a variable or a header, which is a secret unless it is
	// plainly not. Anything else is not, unless it looks like one.
	setting bool
}

func (s server) body() (body string, err error) {
	command := strings.TrimSpace(s.definition.Get("command").Text())
	address := strings.TrimSpace(cmp.Or(s.definition.Get("url").Text(), s.definition.Get("serverUrl").Text()))
	used := map[string]bool{"type": true, "disabled": true, "enabled": true}
	switch {
	case (command == "") == (address == ""):
		return "", errors.New(`needs either a "command" or a "url", as a string`)
	case command != "":
		used["command"], used["args"], used["env"], used["cwd"] = true, true, true, true
		body, err = s.process(command)
	default:
		used["url"], used["serverUrl"], used["headers"] = true, true, true
		body = "url = " + s.expression(place{field: "url", name: "url"}, address) + "\n"
		var headers string
		headers, err = s.object("headers")
		body += headers
	}
	for key, value := range s.definition.Members() {
		if !used[key] && value != rawjson.Null && value.Compact() != rawjson.EmptyArray && value.Compact() != rawjson.EmptyObject {
			s.notef("The server %q has %q, which was not converted.", s.name, key)
		}
	}
	return body, err
}

func (s server) process(command string) (string, error) {
	words := []string{command}
	args := s.definition.Get("args")
	if !args.IsArray() && args.Exists() && args != rawjson.Null {
		return "", errors.New(`has "args" that is not a list; write it as ["-y", "package"]`)
	}
	// Cursor takes a whole command line. A path may hold spaces of its own.
	if first, _, found := strings.Cut(command, " "); found && !strings.ContainsAny(first, `/\$`) {
		words = nil
		for _, word := range s.word.FindAllString(command, -1) {
			words = append(words, s.quoted.ReplaceAllString(word, "$1$2"))
		}
	}
	inCommand := len(words)
	for arg := range args.Elements() {
		text, ok := scalar(arg)
		if !ok {
			return "", errors.New(`has an element of "args" that is not a string`)
		}
		words = append(words, text)
	}
	dir := s.workingFolder()
	list := make([]string, len(words))
	for i, word := range words {
		at := place{field: "command"}
		if i >= inCommand {
			at.field = fmt.Sprintf("args[%d]", i-inCommand)
		}
		if i > 0 && s.flag.MatchString(words[i-1]) && !s.flag.MatchString(word) {
			at.name = words[i-1]
		}
		list[i] = s.expression(at, word)
	}
	body := ""
	if dir != "" {
		body = "dir = " + dir + "\n"
		// A client finds a relative program from there, and Belay from its file.
		if strings.ContainsAny(words[0], `/\`) && isRelative(words[0]) {
			list[0] = concat(dir, `"/"`, list[0])
		}
	}
	env, err := s.object("env")
	return "command = [" + strings.Join(list, ", ") + "]\n" + body + env, err
}

// workingFolder returns an expression for dir, or "" if it needs none.
func (s server) workingFolder() string {
	cwd := s.definition.Get("cwd").Text()
	switch {
	case cwd == "" && s.elsewhere():
		return s.folder()
	case cwd == "":
		return ""
	case s.elsewhere() && isRelative(cwd):
		return concat(s.folder(), `"/"`, s.expand(place{field: "cwd"}, cwd))
	}
	return s.expand(place{field: "cwd"}, cwd)
}

func isRelative(path string) bool {
	return !filepath.IsAbs(path) && !strings.ContainsAny(path[:1], `$/\~`) && !strings.Contains(path, ":")
}

// object converts env or headers, which have the same name in HCL.
func (s server) object(attribute string) (string, error) {
	object := s.definition.Get(attribute)
	if !object.IsObject() && object.Exists() && object != rawjson.Null {
		return "", fmt.Errorf(`has %q that is not an object; write it as {"NAME": "value"}`, attribute)
	}
	var lines strings.Builder
	for name, value := range object.Members() {
		if value == rawjson.Null {
			continue // VS Code's way to unset a variable
		}
		text, ok := scalar(value)
		if !ok {
			return "", fmt.Errorf("has %q in %q, whose value is not a string", name, attribute)
		}
		key := name
		if !hclsyntax.ValidIdentifier(name) || name == "for" {
			key = quote(name)
		}
		fmt.Fprintf(&lines, "%s = %s\n", key, s.expression(place{attribute + "." + name, name, true}, text))
	}
	if lines.Len() == 0 {
		return "", nil
	}
	return attribute + " = {\n" + lines.String() + "}\n", nil
}

// scalar returns the text of a string, number or boolean.
func scalar(v rawjson.Value) (string, bool) {
	if v.IsString() {
		return v.Text(), true
	}
	return string(v), v.IsNumber() || v == rawjson.True || v == rawjson.False
}

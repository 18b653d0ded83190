package drift

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const lockHeader = `# What each agent's servers may offer. Commit this file and review its changes.
# "belay drift lock" writes it, and "belay drift diff" compares it with the servers.

version = ` + lockVersion + "\n"

// format returns the lock file as HCL. All is in order, and each member, element
// and line of text has a line of its own, so a change touches no other.
func (l lockFile) format() string {
	var out strings.Builder
	out.WriteString(lockHeader)
	for _, agent := range slices.Sorted(maps.Keys(l)) {
		fmt.Fprintf(&out, "\nagent %s {\n", literal(agent))
		// A server's instructions sort before its tools.
		subjects := slices.SortedFunc(maps.Keys(l[agent]), subject.compare)
		for i, s := range subjects {
			if s.Tool == "" {
				fmt.Fprintf(&out, "  server %s {\n", literal(s.Server))
				writeMember(&out, "    ", "instructions", l[agent][s].Get("instructions"))
				out.WriteString("\n    tools = {\n")
			} else {
				writeMember(&out, "      ", s.Tool, l[agent][s])
			}
			if i+1 == len(subjects) || subjects[i+1].Tool == "" {
				out.WriteString("    }\n  }\n")
			}
		}
		out.WriteString("}\n")
	}
	return out.String()
}

func writeMember(out *strings.Builder, indent, key string, v rawjson.Value) {
	if !plainWord().MatchString(key) || strings.ContainsAny(key, ".-") || slices.Contains([]string{"for", "null", "true", "false"}, key) {
		key = literal(key)
	}
	out.WriteString(indent + key + " = ")
	writeValue(out, indent, v)
	out.WriteString("\n")
}

func writeValue(out *strings.Builder, indent string, v rawjson.Value) {
	inner := indent + "  "
	switch text := v.Text(); {
	case strings.Contains(strings.TrimSuffix(text, "\n"), "\n"):
		out.WriteString("join(\"\", [\n")
		for line := range strings.Lines(text) {
			out.WriteString(inner + literal(line) + ",\n")
		}
		out.WriteString(indent + "])")
	case v.IsString():
		out.WriteString(literal(text))
	case v.IsObject() && v != rawjson.EmptyObject:
		out.WriteString("{\n")
		for key, member := range v.Members() {
			writeMember(out, inner, key, member)
		}
		out.WriteString(indent + "}")
	case v.IsArray() && v != rawjson.EmptyArray:
		out.WriteString("[\n")
		for element := range v.Elements() {
			out.WriteString(inner)
			writeValue(out, inner, element)
			out.WriteString(",\n")
		}
		out.WriteString(indent + "]")
	default:
		out.WriteString(string(v))
	}
}

// literal returns an HCL string in which nothing is a template.
func literal(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(quote(text), "${", "$${"), "%{", "%%{")
}

package drift

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// change is a subject's canonical definition at two times. One that is absent
// means that the subject came or went.
type change struct {
	subject
	before, after rawjson.Value
}

// difference is one member of a definition that changed.
type difference struct {
	path          []string
	before, after rawjson.Value
}

// differences returns the innermost members in which two canonical objects differ.
func differences(path []string, before, after rawjson.Value) []difference {
	if before == after {
		return nil
	}
	if len(path) > 0 && (!before.IsObject() || !after.IsObject()) {
		return []difference{{slices.Clone(path), before, after}}
	}
	was, is := maps.Collect(before.Members()), maps.Collect(after.Members())
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(keys)
	var all []difference
	for _, key := range slices.Compact(keys) {
		all = append(all, differences(append(path, key), was[key], is[key])...)
	}
	return all
}

func (d difference) place() string { return enumerate(d.path, 32, ".", display) }

// summary says on one line what changed.
func (c change) summary() string {
	all := differences(nil, c.before, c.after)
	if c.Tool == "" && len(all) == 1 {
		return fmt.Sprintf("%s changed %s", c.subject, all[0].fromTo())
	}
	return fmt.Sprintf("%s changed: %s", c.subject, enumerate(all, 8, "; ", func(d difference) string {
		switch {
		case !d.before.Exists():
			return d.place() + " was added as " + excerpt(d.after, 0)
		case !d.after.Exists():
			return d.place() + " was removed, and had been " + excerpt(d.before, 0)
		default:
			return d.place() + " went " + d.fromTo()
		}
	}))
}

// fromTo quotes both values, from shortly before the place where they part.
func (d difference) fromTo() string {
	before, after, same := plain(d.before), plain(d.after), 0
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	start := 0
	if max(len(before), len(after)) > clipLength {
		start = max(0, same-clipLength/4)
	}
	for start > 0 && !utf8.RuneStart(before[start]) {
		start--
	}
	return "from " + excerpt(d.before, start) + " to " + excerpt(d.after, start)
}

// plain returns the content of a string, and the JSON of anything else.
func plain(v rawjson.Value) string {
	if v.IsString() {
		return v.Text()
	}
	return string(v)
}

func excerpt(v rawjson.Value, start int) string {
	text := clip(plain(v)[start:])
	if start > 0 {
		text = "…" + text
	}
	if v.IsString() {
		return quote(text)
	}
	return reveal(text)
}

// diff returns the change in full, with the old text and the new.
func (c change) diff(color bool) string {
	var out strings.Builder
	verb := "changed"
	if !c.before.Exists() {
		verb = "added"
	} else if !c.after.Exists() {
		verb = "removed"
	}
	fmt.Fprintf(&out, "%s: %s\n", verb, c.subject)
	side := func(sign, shade string, v rawjson.Value) {
		start, end, show, text := "", "", quote, v.Text()
		if color {
			start, end = "\x1b["+shade+"m", "\x1b[0m"
		}
		if text == "" {
			show, text = func(line string) string { return reveal(strings.TrimSuffix(line, "\n")) }, string(v.Indent())
		}
		for line := range strings.Lines(text) {
			fmt.Fprintf(&out, "    %s%s %s%s\n", start, sign, show(line), end)
		}
	}
	for _, d := range differences(nil, c.before, c.after) {
		// A key is the server's text too, so none of it is cut.
		path := slices.Clone(d.path)
		for i, key := range path {
			if !plainWord().MatchString(key) {
				path[i] = quote(key)
			}
		}
		fmt.Fprintf(&out, "  %s\n", strings.Join(path, "."))
		side("-", "31", d.before)
		side("+", "32", d.after)
	}
	return out.String()
}

package schema

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// containers are the keywords that hold definitions.
var containers = [...]string{"$defs", "definitions"}

// A variant is a copy of a part of the schema, to go under $defs.
type variant struct {
	// of is the JSON pointer of the original, and name the key under $defs.
	of, name string
	// text is absent while the copy is being made.
	text rawjson.Value
	lost loss
}

func (v *variant) pointer() string { return "/$defs" + step(v.name) }

// hideRef returns a reference to what ref leads to, without the member at path.
func (h *hider) hideRef(ref rawjson.Value, path []string) rawjson.Value {
	p, local := pointer(ref)
	original := h.at(p)
	if !local || !original.IsObject() {
		return ref
	}
	v := h.visited[visit{p, len(path)}]
	if v == nil {
		if h.visited == nil {
			h.visited = map[visit]*variant{}
		}
		v = &variant{of: p}
		h.visited[visit{p, len(path)}] = v
		v.text = h.hide(original, path)
		v.lost = h.lost
	}
	h.lost = v.lost
	if v.name == "" {
		if v.text == original {
			return ref
		}
		h.add(v)
	}
	return reference(v.pointer())
}

// add gives a copy a name that no definition has.
func (h *hider) add(v *variant) {
	if h.names == nil {
		h.names = map[string]bool{}
		for name := range h.at("/$defs").Members() {
			h.names[name] = true
		}
	}
	for n := len(h.names) + 1; v.name == "" || h.names[v.name]; n++ {
		v.name = "def" + strconv.Itoa(n)
	}
	h.names[v.name], h.copies = true, append(h.copies, v)
}

// link completes the edited root. A copy takes the place of its original if
// nothing else uses that, definitions that only the argument used go, and what
// other properties use and the edit changed is kept for them under $defs.
func (h *hider) link(root rawjson.Value) rawjson.Value {
	changes := map[string]rawjson.Value{} // by definition; absent for one that goes
	for _, p := range h.reach(nil, body(h.root)) {
		changes[definition(p)] = ""
	}
	// Definitions that nothing used stay, and so must what they refer to.
	roots := []rawjson.Value{body(root)}
	for _, keyword := range containers {
		for name, text := range root.Get(keyword).Members() {
			if _, used := changes[step(keyword)+step(name)]; !used {
				roots = append(roots, text)
			}
		}
	}
	copies := map[string]*variant{}
	for _, v := range h.copies {
		copies[v.pointer()] = v
	}
	used := h.reach(copies, roots...)
	for _, p := range used {
		delete(changes, definition(p))
	}

	var added []*variant
	moved := map[string]string{}
	edited := New(root)
	for _, p := range used {
		if v := copies[p]; v != nil {
			if text, unused := changes[v.of]; unused && text == "" && v.of != "" {
				changes[v.of], moved[p] = v.text, v.of
			} else {
				added = append(added, v)
			}
		} else if edited.at(p) != h.at(p) {
			v = &variant{of: p, text: h.at(p)}
			h.add(v)
			added, moved[p] = append(added, v), v.pointer()
		}
	}

	for _, keyword := range containers {
		var kept rawjson.Object
		for name, text := range root.Get(keyword).Members() {
			if change, ok := changes[step(keyword)+step(name)]; ok {
				text = change
			}
			kept.Add(name, text)
		}
		for _, v := range added {
			kept.Add(v.name, body(v.text).With("$schema", "").With("$id", ""))
		}
		if added != nil || root.Get(keyword).IsObject() {
			root = root.With(keyword, kept.Value())
		}
		added = nil
	}
	return retarget(root, moved)
}

// reach returns the JSON pointers that the texts in queue refer to, directly or
// not. They lead to copies, or else into the schema as it was.
func (h *hider) reach(copies map[string]*variant, queue ...rawjson.Value) []string {
	var found []string
	seen := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, match := range refPattern().FindAllStringSubmatch(string(queue[0]), -1) {
			p, local := pointer(rawjson.Value(match[1]))
			if !local || seen[p] {
				continue
			}
			text := h.at(p)
			if v := copies[p]; v != nil {
				text = body(v.text)
			} else if p == "" {
				text = body(text)
			}
			if seen[p] = true; text.Exists() {
				found, queue = append(found, p), append(queue, text)
			}
		}
	}
	return found
}

// body returns a schema without the definitions that it holds for others.
func body(node rawjson.Value) rawjson.Value { return node.With("$defs", "").With("definitions", "") }

// definition returns the pointer of the root's definition that p leads into, or "".
func definition(p string) string {
	if keys := strings.SplitN(p, "/", 4); len(keys) > 2 && slices.Contains(containers[:], keys[1]) {
		return strings.Join(keys[:3], "/")
	}
	return ""
}

// refPattern cannot match inside a JSON string, where quotes are escaped.
var refPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"\$ref"\s*:\s*("(?:[^"\\]|\\.)*")`)
})

func retarget(root rawjson.Value, moved map[string]string) rawjson.Value {
	if len(moved) == 0 {
		return root
	}
	return rawjson.Value(refPattern().ReplaceAllStringFunc(string(root), func(member string) string {
		p, local := pointer(rawjson.Value("{" + member + "}").Get("$ref"))
		if to, ok := moved[p]; ok && local {
			return `"$ref":` + string(reference(to))
		}
		return member
	}))
}

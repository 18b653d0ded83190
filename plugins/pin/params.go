package pin

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-mcp/belay/sdk"
)

type server struct {
	sdk.Server
	Params   sdk.Value `hcl:"params,optional,late"`
	Unpinned []string  `hcl:"unpinned,optional"`
}

const (
	everyTool = "*"
	// maxDots bounds a name's spellings, which double with each dot.
	maxDots = 8

	paramsForm = "Write params = { TOOL = { ARGUMENT = { value = … } } }."
	pinForm    = "Write ARGUMENT = { value = … }."
)

// A reader turns params into pins, and collects every mistake on the way.
type reader struct {
	mistakes []error
	// wraps holds the top-level arguments that a prefix or suffix needs to read.
	wraps []string
}

func (r *reader) refuse(at sdk.Place, summary, detail string) {
	r.mistakes = append(r.mistakes, at.Errorf("%s", summary).Detail("%s", detail))
}

func (r *reader) wrapped() sdk.Parts {
	parts := sdk.Parts{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.wraps))) {
		parts = append(parts, []string{"arguments", name})
	}
	return parts
}

// server returns the pins of each tool that has any.
func (r *reader) server(s server) map[string][]*pin {
	r.unpinned(s)
	if !s.Params.IsSet() || s.Params.IsNull() {
		return nil
	}
	const why = "Otherwise a misspelt name would pin nothing, and nobody would know."
	if s.Allow == nil {
		r.refuse(s.At("params"), "params needs allow", "List this server's tools in allow. "+why)
	} else if len(s.Allow) == 0 {
		r.refuse(s.At("allow"), "params needs a tool in allow", "List the tools that the agent may call.")
	}
	if !r.object(s.At("params"), s.Params, "params", "tool", paramsForm) {
		return nil
	}
	own := map[string][]*pin{}
	for tool, entry := range s.Params.Fields() {
		at := s.At("params", tool)
		if tool != everyTool && !s.Allows(tool) {
			r.refuse(at, fmt.Sprintf("Tool %q is not in allow", tool), "Correct the name, or add it to allow. "+why)
		}
		if r.object(at, entry, fmt.Sprintf("The entry for %q", tool), "argument", paramsForm) {
			for name, entry := range entry.Fields() {
				own[tool] = append(own[tool], r.pin(at.At(name), s.Kind, name, entry))
			}
		}
		// An object is set before the members that are pinned inside it.
		slices.SortFunc(own[tool], func(a, b *pin) int { return strings.Compare(a.name, b.name) })
	}

	all := map[string][]*pin{}
	for _, tool := range s.Allow {
		var pins []*pin
		for _, p := range own[everyTool] {
			replaced := slices.ContainsFunc(own[tool], func(q *pin) bool { return q.name == p.name })
			if !replaced && !slices.Contains(s.Unpinned, tool) {
				pins = append(pins, p)
			}
		}
		if pins = append(pins, own[tool]...); len(pins) > 0 {
			all[tool] = pins
		}
	}
	return all
}

func (r *reader) unpinned(s server) {
	if len(s.Unpinned) > 0 && !s.Params.IsUnknown() && !s.Params.Field(everyTool).IsSet() {
		r.refuse(s.At("unpinned"), `unpinned needs "*" in params`, `It exempts tools from the pins under "*". Add those, or remove unpinned.`)
	}
	for i, tool := range s.Unpinned {
		if !s.Allows(tool) {
			r.refuse(s.At("unpinned", strconv.Itoa(i)), fmt.Sprintf("Tool %q is not in allow", tool), "Correct the name, or remove it from unpinned.")
		}
	}
}

// object reports whether v is known to be an object that holds something.
func (r *reader) object(at sdk.Place, v sdk.Value, what, holds, form string) bool {
	for range v.Fields() {
		return true
	}
	switch {
	case v.IsUnknown():
	case v.IsObject():
		r.refuse(at, what+" has no "+holds, form)
	case v.IsLate():
		r.refuse(at, what+" must be written out as an object", "Only a value, prefix or suffix can depend on the caller. "+form)
	default:
		r.refuse(at, what+" must be an object", form)
	}
	return false
}

func (r *reader) pin(at sdk.Place, kind, name string, entry sdk.Value) *pin {
	p := &pin{name: name, value: entry.Field("value"), prefix: entry.Field("prefix"), suffix: entry.Field("suffix")}
	if strings.Count(name, ".") > maxDots {
		r.refuse(at, fmt.Sprintf("The name of a pin can have at most %d dots", maxDots), "Pin an object further out.")
		return p
	}
	p.spellings, p.fixed = spellings(name), p.value.JSON()
	if !r.object(at, entry, fmt.Sprintf("The pin for %q", name), "value", pinForm) {
		return p
	}
	for key, v := range entry.Fields() {
		switch at := at.At(key); {
		case key != "value" && key != "prefix" && key != "suffix":
			r.refuse(at, fmt.Sprintf("A pin has no attribute %q", key), pinForm)
		case key != "value" && kind != "openapi":
			r.refuse(at, key+" works only on an openapi block", "Pin the whole argument with value, or check it with a policy rule.")
		case key != "value" && p.value.IsSet():
			r.refuse(at, key+" cannot stand beside value", "It wraps what the model wrote, which value replaces. Keep one of them.")
		case v.IsNull():
			r.refuse(at, "A pin's "+key+" cannot be null", "A server takes null for no bound at all. Give a value, or remove the pin.")
		case len(v.ArgsRead()) > 0:
			r.refuse(at, "A pin cannot use args", "The model chooses those. To check them, write a policy rule.")
		case key != "value" && !v.IsUnknown() && !v.IsLate() && !v.JSON().IsString():
			r.refuse(at, key+" must be a string", "Put it in quotes.")
		}
	}
	if p.wraps() {
		for _, path := range p.spellings {
			r.wraps = append(r.wraps, path[0])
		}
	}
	return p
}

// spellings returns every way to split name at its dots, the longest first key first.
func spellings(name string) [][]string {
	all := [][]string{{name}}
	for i := len(name) - 1; i >= 0; i-- {
		if name[i] == '.' {
			for _, rest := range spellings(name[i+1:]) {
				all = append(all, append([]string{name[:i]}, rest...))
			}
		}
	}
	return all
}

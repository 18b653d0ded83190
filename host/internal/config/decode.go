package config

import (
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// decoder reads the host's attributes from a block. Each method returns the zero
// value, or its fallback, for an attribute that is absent, null, unknown or wrong.
type decoder struct {
	*mistakes
	*block
	// known names the attributes that were asked for.
	known []string
}

func (l *loader) decoder(b *block) *decoder { return &decoder{mistakes: &l.mistakes, block: b} }

// entry is a string in a list or a map. Its text is empty when it is not known.
type entry struct {
	key, text     string
	known, secret bool
	at            hcl.Range
}

// String quotes the text for a diagnostic.
func (e entry) String() string {
	if e.secret {
		return hidden
	}
	return strconv.Quote(e.text)
}

func (d *decoder) has(name string) bool {
	n := d.attribute(name)
	return n != nil && !n.value.IsNull()
}

// value returns an attribute as type t, if it is known. form says what is wanted.
func (d *decoder) value(name string, t cty.Type, form string) (cty.Value, bool) {
	d.known = append(d.known, name)
	if !d.has(name) {
		return cty.NilVal, false
	}
	value, err := valueType{Type: t}.convert(d.early(d.attribute(name)).value)
	if err != nil {
		d.invalid(name, form)
		return cty.NilVal, false
	}
	return value, value.IsKnown()
}

func (d *decoder) invalid(name, form string) {
	d.fail(d.attribute(name).valueAt, "Invalid value", "%s must be %s.", name, form)
}

// refuseNull is for attributes whose absence turns a check off.
func (m *mistakes) refuseNull(n *node) {
	if n != nil && n.value.IsNull() {
		m.fail(n.valueAt, "Invalid value", "%s cannot be null. To do without it, leave it out.", n.name)
	}
}

func (d *decoder) entry(name, form string) entry {
	value, ok := d.value(name, cty.String, form)
	if !ok {
		return entry{}
	}
	n := d.attribute(name)
	return entry{text: value.AsString(), known: true, secret: n.secret, at: n.valueAt}
}

func (d *decoder) text(name string) string { return d.entry(name, "a string").text }

func (d *decoder) choice(name string, choices ...string) string {
	form := `one of "` + strings.Join(choices, `", "`) + `"`
	e := d.entry(name, form)
	if e.known && !slices.Contains(choices, e.text) {
		d.invalid(name, form)
		return ""
	}
	return e.text
}

func (d *decoder) flag(name string, fallback bool) bool {
	if value, ok := d.value(name, cty.Bool, "true or false"); ok {
		return value.True()
	}
	return fallback
}

func (d *decoder) count(name string, fallback int64) int64 {
	const form = "a whole number above 0"
	if value, ok := d.value(name, cty.Number, form); ok {
		if count, accuracy := value.AsBigFloat().Int64(); accuracy == big.Exact && count > 0 {
			return count
		}
		d.invalid(name, form)
	}
	return fallback
}

func (d *decoder) duration(name string, fallback time.Duration) time.Duration {
	const form = `a duration above 0, with quotes and a unit, such as "30s", "5m" or "2h"`
	if e := d.entry(name, form); e.known {
		if duration, err := time.ParseDuration(e.text); err == nil && duration > 0 {
			return duration
		}
		d.invalid(name, form)
	}
	return fallback
}

// entries returns the strings of a list or map, and whether all are known.
func (d *decoder) entries(name string, t cty.Type, form string) ([]entry, bool) {
	value, complete := d.value(name, t, form)
	if !complete {
		return nil, false
	}
	var entries []entry
	for key, element := range value.Elements() {
		var e entry
		step := strconv.Itoa(len(entries))
		if t.IsMapType() {
			e.key, step = key.AsString(), key.AsString()
		}
		n := d.attribute(name).find([]string{step})
		e.at, e.secret = n.at, n.secret
		if element.IsNull() {
			d.fail(n.valueAt, "Invalid value", "%s cannot hold null.", name)
		} else if element.IsKnown() {
			e.text, e.known = element.AsString(), true
		}
		complete = complete && e.known
		entries = append(entries, e)
	}
	return entries, complete
}

// names returns the known names in a list, each once, and whether that is all.
func (d *decoder) names(name string) ([]entry, bool) {
	entries, complete := d.entries(name, cty.List(cty.String), `a list of names, such as ["a", "b"]`)
	seen := map[string]bool{}
	return slices.DeleteFunc(entries, func(e entry) bool {
		if !e.known {
			return true
		}
		repeated := seen[e.text]
		if repeated {
			d.fail(e.at, "Duplicate name", "%s has %v already.", name, e)
		}
		seen[e.text] = true
		return repeated
	}), complete
}

func texts(entries []entry) []string {
	var texts []string
	for _, e := range entries {
		texts = append(texts, e.text)
	}
	return texts
}

// refuseRest reports all that was not asked for, but for blocks of those kinds.
func (d *decoder) refuseRest(kinds ...string) {
	d.own = d.known
	for _, n := range d.rest() {
		d.unknownAttribute(n, "A block of type "+d.kind, d.known, kinds)
	}
	d.refuseBlocks(kinds...)
}

func (d *decoder) refuseBlocks(kinds ...string) {
	for _, nested := range d.blocks {
		if !slices.Contains(kinds, nested.kind) {
			d.unknownBlock(nested, "A block of type "+d.kind, d.known, kinds)
		}
	}
}

func (m *mistakes) unknownAttribute(n *node, owner string, attributes, kinds []string) {
	advice := hint(n.name, attributes)
	if slices.Contains(kinds, n.name) {
		advice = " Write it as a block, without the equals sign."
	}
	m.fail(n.nameAt(), "Unknown attribute", "%s has no attribute %q.%s", owner, n.name, advice)
}

func (m *mistakes) unknownBlock(b *block, owner string, attributes, kinds []string) {
	advice := hint(b.kind, kinds)
	if slices.Contains(attributes, b.kind) {
		advice = " Write it as an attribute: " + b.kind + " = { ... }."
	}
	m.fail(b.at, "Unknown block", "%s holds no %q block.%s", owner, b.kind, advice)
}

// A name becomes part of URLs, file names and tool names.
var safeName = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9_.-]*[A-Za-z0-9_-])?$`)

const maxNameLength = 64

// register checks the name of b and adds it to those taken. Names that differ
// only by case are the same, as they are to some file systems.
func (m *mistakes) register(b *block, taken map[string]hcl.Range) bool {
	if !m.hasLabels(b.kind, b.labels, b.at, "NAME") {
		return false
	}
	name := b.labels[0]
	if len(name) > maxNameLength || !safeName.MatchString(name) {
		m.fail(b.at, "Invalid name", "A name has up to %d letters, digits, _, - and dots. It cannot start with - or a dot, or end with a dot.", maxNameLength)
	}
	return m.take(name, b.at, taken)
}

func (m *mistakes) take(name string, at hcl.Range, taken map[string]hcl.Range) bool {
	if first, ok := taken[strings.ToLower(name)]; ok {
		m.fail(at, "Duplicate name", "This name is already in use at %s.", place(first))
		return false
	}
	taken[strings.ToLower(name)] = at
	return true
}

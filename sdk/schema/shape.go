package schema

import (
	"strconv"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A shape is what the schemas for one value say of its type and of its children.
// The nil shape says nothing.
type shape struct {
	types typeSet
	// members holds the schemas of properties, and elements those of a tuple.
	members, elements           map[string]*slot
	otherMembers, otherElements slot
}

// A slot makes its shape when a value first needs it, since a recursive schema
// has no end of them.
type slot struct {
	nodes []rawjson.Value
	shape *shape
}

func (s *Schema) shape(nodes []rawjson.Value) *shape {
	if len(nodes) == 0 {
		return nil
	}
	sh := &shape{members: map[string]*slot{}, elements: map[string]*slot{}}
	seen := map[string]bool{}
	for _, node := range nodes {
		s.gather(sh, node, seen)
	}
	return sh
}

func (s *Schema) gather(sh *shape, node rawjson.Value, seen map[string]bool) {
	sh.types |= stated(node)
	for keyword, value := range node.Members() {
		switch keyword {
		case "$ref":
			if p, local := pointer(value); local && !seen[p] {
				seen[p] = true
				s.gather(sh, s.at(p), seen)
			}
		case "allOf", "anyOf", "oneOf":
			for part := range value.Elements() {
				if keyword != "allOf" && (part == rawjson.True || part == rawjson.EmptyObject) {
					sh.types = anyType
				}
				s.gather(sh, part, seen)
			}
		case "then", "else":
			s.gather(sh, value, seen)
		case "properties":
			for name, property := range value.Members() {
				fill(sh.members, name, property)
			}
		case "additionalProperties":
			sh.otherMembers.nodes = append(sh.otherMembers.nodes, value)
		case "items", "prefixItems":
			if value.IsObject() {
				sh.otherElements.nodes = append(sh.otherElements.nodes, value)
			}
			i := 0
			for element := range value.Elements() {
				fill(sh.elements, strconv.Itoa(i), element)
				i++
			}
		}
	}
}

func fill(slots map[string]*slot, key string, node rawjson.Value) {
	if slots[key] == nil {
		slots[key] = new(slot)
	}
	slots[key].nodes = append(slots[key].nodes, node)
}

// child returns the shape of a member, or of the element at a decimal index.
func (s *Schema) child(sh *shape, key string, element bool) *shape {
	named, found := sh.members, &sh.otherMembers
	if element {
		named, found = sh.elements, &sh.otherElements
	}
	if own := named[key]; own != nil {
		found = own
	}
	if found.shape == nil {
		found.shape = s.shape(found.nodes)
	}
	return found.shape
}

package schema

import "github.com/belay-mcp/belay/sdk/rawjson"

// Declares reports whether the schema declares the argument that the keys lead
// to, whichever branch of an anyOf or oneOf a call takes.
func (s *Schema) Declares(path []string) bool {
	return s.declares(s.root, path, map[visit]bool{})
}

func (s *Schema) declares(node rawjson.Value, path []string, known map[visit]bool) bool {
	if len(path) == 0 {
		return node.IsObject() || node == rawjson.True
	}
	for keyword, value := range node.Members() {
		declared := false
		switch keyword {
		case "properties":
			declared = s.declares(value.Get(path[0]), path[1:], known)
		case "allOf":
			for part := range value.Elements() {
				declared = declared || s.declares(part, path, known)
			}
		case "anyOf", "oneOf":
			declared = s.allDeclare(value, path, known)
		case "$ref":
			p, local := pointer(value)
			v := visit{p, len(path)}
			if _, seen := known[v]; local && !seen {
				known[v] = false // what a cycle finds
				known[v] = s.declares(s.at(p), path, known)
			}
			declared = local && known[v]
		}
		if declared {
			return true
		}
	}
	return false
}

// allDeclare leaves out branches for other types, such as the null of an optional
// object: a value that holds the argument cannot take them.
func (s *Schema) allDeclare(branches rawjson.Value, path []string, known map[visit]bool) bool {
	declared := false
	for branch := range branches.Elements() {
		if types := stated(branch); types != 0 && types&typeObject == 0 {
			continue
		}
		if declared = s.declares(branch, path, known); !declared {
			break
		}
	}
	return declared
}

package openapi

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// An entry is an operation as the description has it, with nothing resolved.
type entry struct {
	id, method, path string
	// item is the path item, whose parameters and servers the operation inherits.
	item, operation rawjson.Value
}

// entries lists the operations, and the paths that could not be read.
func (d *document) entries() (entries []entry, unread map[string]string) {
	unread = map[string]string{}
	for path, item := range d.root.child("paths").value.Members() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := d.resolve(item)
		if err != nil {
			unread[path] = err.Error()
		}
		for method, operation := range item.Members() {
			switch method {
			case "get", "put", "post", "delete", "options", "head", "patch", "trace":
				id := operation.Get("operationId").Text()
				if id == "" {
					id = strings.Join(strings.FieldsFunc(method+path, isPunctuation), "_")
				}
				entries = append(entries, entry{id, strings.ToUpper(method), path, item, operation})
			}
		}
	}
	return entries, unread
}

func isPunctuation(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// notFound explains why an id in allow matches no operation.
func notFound(id string, entries []entry, unread map[string]string) string {
	const reason = "the description has no operation with this id"
	if len(unread) > 0 {
		path := slices.Min(slices.Collect(maps.Keys(unread)))
		return fmt.Sprintf("%s, but the path %q could not be read: %s", reason, path, unread[path])
	}
	hint, nearest := "", 4
	for _, e := range entries {
		if distance := levenshtein.Distance(id, e.id, nil); distance < nearest {
			hint, nearest = fmt.Sprintf("; did you mean %q?", e.id), distance
		}
	}
	return reason + hint
}

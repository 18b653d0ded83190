package gateway

import (
	"fmt"
	"slices"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// sifted is what a server's list of tools comes to before any plugin sees it.
type sifted struct {
	// What it was made from.
	items  []rawjson.Value
	modern bool

	// tools are the allowed ones, each once, with the broken ones withheld.
	tools []chain.Tool
	// missing are the names in allow that the server lacks.
	missing []string
}

// sift checks a server's definitions, unless it has listed the same as last time.
func (l gathered) sift() *sifted {
	s := l.server
	if l.Err != nil {
		return &sifted{}
	}
	if last := s.sifted.Load(); last != nil && last.modern == l.Modern && slices.Equal(last.items, l.Items) {
		return last
	}
	found, seen, allowed := &sifted{items: l.Items, modern: l.Modern}, make(map[string]bool, len(l.Items)), set(s.Allow)
	for i, definition := range l.Items {
		t := chain.Tool{Server: s.Name, Name: definition.Get("name").Text(), Original: definition, Definition: definition}
		if seen[t.Name] || (s.bounded() && !allowed[t.Name]) {
			continue
		}
		if t.Name == "" {
			t.Name = fmt.Sprintf("(number %d in its list)", i+1)
		}
		err := chain.CheckDefinition(definition)
		if err == nil && l.Modern && s.URL != "" {
			_, err = wire.ParamHeaders(definition.Get("inputSchema"))
		}
		if err != nil {
			t.Withheld = "its definition is broken: " + err.Error()
		}
		seen[t.Name], found.tools = true, append(found.tools, t)
	}
	found.missing = slices.DeleteFunc(slices.Clone(s.Allow), func(name string) bool { return seen[name] })
	s.sifted.Store(found)
	return found
}

func set(names []string) map[string]bool {
	all := make(map[string]bool, len(names))
	for _, name := range names {
		all[name] = true
	}
	return all
}

package pin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
	"github.com/belay-mcp/belay/sdk/schema"
)

// maxWarnings is how many warnings one listing waits for. The rest come with
// later listings, so thousands of withheld tools cannot time out the others.
const maxWarnings = 100

func (p *plugin) list(ctx context.Context, listing *sdk.Listing) error {
	warnings := 0
	for _, tool := range listing.Tools {
		missing := hide(tool, p.pins[toolID{tool.Server, tool.Name}])
		if missing == "" {
			continue
		}
		tool.Withhold("its schema does not declare the pinned argument %s", missing)
		key := fmt.Sprintf("undeclared %q %q %s", tool.Server, tool.Name, missing)
		if _, warned := p.warned.Load(key); warned || warnings == maxWarnings {
			continue
		}
		warnings++
		message := fmt.Sprintf("tool %q of server %q is withheld: its schema does not declare the pinned argument %s, so a call would run unbounded; correct params, or take the tool out of allow",
			tool.Name, tool.Server, missing)
		// The tool is withheld either way, and the next listing reports it again.
		if p.env.Report(ctx, sdk.Finding{Key: key, Message: message, Server: tool.Server, Tool: tool.Name}) == nil {
			p.warned.Store(key, true)
		}
	}
	return nil
}

// hide takes the pinned arguments out of a tool's definition and notes how to set
// them. It returns the quoted names of those that the tool does not declare.
//
// The note holds no value. For each dotted name it has an array of indexes into
// the pin's spellings: first the one to set, and then those to remove, which the
// schema does not declare and a lenient server could take for the same argument.
func hide(tool *sdk.ListedTool, pins []*pin) (missing string) {
	if len(pins) == 0 {
		return ""
	}
	listed := schema.New(tool.Definition.Get("inputSchema"))
	offered := listed
	var note rawjson.Object
	var undeclared []string
	for _, p := range pins {
		chosen := slices.IndexFunc(p.spellings, listed.Declares)
		if chosen < 0 {
			undeclared = append(undeclared, fmt.Sprintf("%q", p.name))
			continue
		}
		if len(p.spellings) > 1 {
			indexes := []rawjson.Value{rawjson.Int(int64(chosen))}
			for i, path := range p.spellings {
				if !listed.Declares(path) {
					indexes = append(indexes, rawjson.Int(int64(i)))
				}
			}
			note.Add(p.name, rawjson.Array(indexes...))
		}
		if !p.wraps() {
			offered = offered.Without(p.spellings[chosen])
		}
		tool.Need(p.value, p.prefix, p.suffix)
	}
	if undeclared == nil {
		tool.Definition, tool.Note = tool.Definition.With("inputSchema", offered.Text()), note.Value()
	}
	return strings.Join(undeclared, " or ")
}

package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// searching has a query that every tool of the catalog matches, and one best.
func searching() work {
	return work{method: "tools/call", tool: "search", best: tool,
		members: `"name":"search","arguments":{"query":"` + tool + ` a record within a scope"}`}
}

// scripting runs a script that returns the receipts of its calls.
func scripting(s scenario) work {
	inner := calling(s, true, tool)
	call := fmt.Sprintf("callTool(%q, %s)", tool, rawjson.Value("{"+inner.members+"}").Get("arguments"))
	code := fmt.Sprintf("const all = []; while (all.length < %d) all.push(await %s);", s.nested, call)
	if s.atOnce {
		code = fmt.Sprintf("const all = await Promise.all(Array.from({length: %d}, () => %s));", s.nested, call)
	}
	return work{method: "tools/call", tool: "execute",
		members: `"name":"execute","arguments":{"code":` + string(rawjson.String(code+` return all.join("; ")`)) + `}`,
		receipt: rawjson.String(strings.Join(slices.Repeat([]string{inner.receipt.Text()}, s.nested), "; "))}
}

// checkThreeTools returns an error unless a listing is code mode's.
func checkThreeTools(result rawjson.Value) error {
	var names []string
	for t := range result.Get("tools").Elements() {
		names = append(names, t.Get("name").Text())
	}
	if slices.Sort(names); !slices.Equal(names, []string{"execute", "get_schema", "search"}) {
		return fmt.Errorf("want code mode's three tools, got %.300s", result)
	}
	return nil
}

package codemode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	toolSearch    = "search"
	toolGetSchema = "get_schema"
	toolExecute   = "execute"
)

func definitions(l limits) []rawjson.Value {
	return []rawjson.Value{
		define(toolSearch, "Find tools by keywords, best first. The tools it finds can be called only from execute.",
			`{"query":{"type":"string","description":"Keywords. Empty to browse."},"limit":{"type":"integer","description":"Default 10."}}`,
			"query").With("annotations", `{"readOnlyHint":true}`),
		define(toolGetSchema, "Get the signatures of tools that search found. Read them before you write code.",
			`{"tools":{"type":"array","items":{"type":"string"}}}`,
			"tools").With("annotations", `{"readOnlyHint":true}`),
		define(toolExecute, fmt.Sprintf("Run JavaScript that calls tools. `await callTool(name, args)` gives the tool's "+
			"structured result, or else its text, and throws if the call fails. Calls under Promise.all run at once. "+
			"You see only what you return or console.log. Integers beyond 2^53 are BigInts. "+
			"No imports, timers, network or state between scripts. At most %d calls.", l.calls),
			`{"code":{"type":"string","description":"The body of an async function."}}`, "code"),
	}
}

func define(name, description string, properties rawjson.Value, required string) rawjson.Value {
	schema := new(rawjson.Object).Add("type", `"object"`).Add("properties", properties).
		Add("required", rawjson.Array(rawjson.String(required)))
	return new(rawjson.Object).Add("name", rawjson.String(name)).Add("description", rawjson.String(description)).
		Add("inputSchema", schema.Value()).Value()
}

func (p *plugin) search(ctx context.Context, call *sdk.Call) (rawjson.Value, error) {
	query, limit := call.Arg("query"), int64(defaultHits)
	if !query.IsString() || len(query.Text()) > maxQuery {
		return "", fmt.Errorf("query must be a string of keywords, of at most %d bytes", maxQuery)
	}
	if given := cmp.Or(call.Arg("limit"), rawjson.Null); given != rawjson.Null {
		limit = given.Int()
	}
	if limit < 1 || limit > maxHits {
		return "", fmt.Errorf("limit must be a number from 1 to %d", maxHits)
	}
	index, err := p.index(ctx, call)
	if err != nil {
		return "", err
	}
	hits := index.search(query.Text())
	var lines []string
	for _, hit := range hits[:min(int(limit), len(hits))] {
		lines = append(lines, hit.summary)
	}
	switch {
	case len(hits) == 0:
		lines = append(lines, fmt.Sprintf("None of the %d tools matches. Try other words, or an empty query.", len(index.entries)))
	case len(hits) > len(lines):
		lines = append(lines, fmt.Sprintf("(%d more match. Narrow the query or raise limit.)", len(hits)-len(lines)))
	}
	return sdk.TextResult(strings.Join(append(lines, index.unavailable...), "\n")), nil
}

func (p *plugin) getSchema(ctx context.Context, call *sdk.Call) (rawjson.Value, error) {
	errNames := fmt.Errorf("tools must be a list of 1 to %d names of tools, as search gives them", maxHits)
	var names []string
	for name := range call.Arg("tools").Elements() {
		if !name.IsString() || len(name) > maxQuery || len(names) == maxHits {
			return "", errNames
		}
		if !slices.Contains(names, name.Text()) {
			names = append(names, name.Text())
		}
	}
	if names == nil {
		return "", errNames
	}
	index, err := p.index(ctx, call)
	if err != nil {
		return "", err
	}
	var found, missing []string
	for _, name := range names {
		if tool := index.byName[name]; tool != nil {
			found = append(found, tool.signature())
		} else if near := index.search(name); len(near) > 0 {
			missing = append(missing, fmt.Sprintf("There is no tool %q. The nearest is %q.", name, near[0].name))
		} else {
			missing = append(missing, fmt.Sprintf("There is no tool %q. Use search to find one.", name))
		}
	}
	if missing != nil {
		missing = append(missing, index.unavailable...)
	}
	text := strings.Join(append(found, missing...), "\n\n")
	if found == nil {
		return sdk.ErrorResult(text), nil
	}
	return sdk.TextResult(text), nil
}

func (p *plugin) index(ctx context.Context, call *sdk.Call) (*index, error) {
	catalog, err := call.ListTools(ctx)
	if err != nil {
		return nil, fmt.Errorf("the tools cannot be listed: %w", err)
	}
	return p.indexes.of(catalog), nil
}

func (p *plugin) execute(ctx context.Context, call *sdk.Call) (rawjson.Value, error) {
	code := call.Arg("code").Text()
	if code == "" {
		return "", errors.New("code must be a string that holds the body of an async JavaScript function")
	}
	if len(code) > maxCode {
		return "", fmt.Errorf("code is longer than the limit of %d KiB; have the script fetch its data with callTool", maxCode>>10)
	}
	return p.runner.run(ctx, call.Frame.Depth, code, call.CallTool)
}

package sdk

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Tool is a tool of a catalog.
type Tool struct {
	// Server is empty for a tool that a plugin added.
	Server string
	// Name is the server's own name for it.
	Name string
	// Definition is the object that tools/list shows.
	Definition rawjson.Value
}

func readTools(wire []*protocol.Tool) []Tool {
	tools := make([]Tool, len(wire))
	for i, t := range wire {
		tools[i] = Tool{Server: t.Server, Name: t.Name, Definition: rawjson.Own(t.Definition)}
	}
	return tools
}

// Listing is the merged catalog on its way to the caller.
type Listing struct {
	*Exchange
	// Tools are changed through their own fields and methods, not by changing
	// this slice.
	Tools []*ListedTool
	// Instructions holds what each server says of itself, by its name.
	Instructions map[string]string

	all []*ListedTool
}

// ListedTool is a tool that a List hook can change, by assigning to its
// Definition or Note and with its methods. Its name cannot be changed.
type ListedTool struct {
	Tool
	// Note is private to this plugin. The host keeps it with the catalog and hands
	// it back with each call of the tool, also after a restart of the plugin.
	Note rawjson.Value

	// listed is the definition as it came, and absent for an added tool.
	listed rawjson.Value
	edit   protocol.ToolEdit
}

func newListing(e *Exchange) *Listing {
	l := &Listing{Exchange: e, Instructions: e.wire.Instructions}
	for i, tool := range readTools(e.wire.Tools) {
		t := &ListedTool{Tool: tool, listed: tool.Definition}
		t.edit.Index = new(uint32(i))
		l.all = append(l.all, t)
	}
	l.Tools = slices.Clone(l.all)
	return l
}

// Add offers a tool of this plugin's own, whose calls its Call hook must answer.
func (l *Listing) Add(definition rawjson.Value) *ListedTool {
	t := &ListedTool{Tool: Tool{Name: definition.Get("name").Text(), Definition: definition}}
	l.all = append(l.all, t)
	return t
}

// Withhold takes the tool out of the catalog because something is wrong with
// it. `belay tools` shows the reason.
func (t *ListedTool) Withhold(format string, args ...any) {
	t.edit.Withhold = cmp.Or(fmt.Sprintf(format, args...), "no reason given")
}

// Hide takes the tool out of this catalog, with nothing wrong.
func (t *ListedTool) Hide() { t.edit.Hide = true }

// Need has the host evaluate the late parts of these settings at each call of
// the tool, for [Call.Resolve].
func (t *ListedTool) Need(settings ...Value) {
	for _, setting := range settings {
		for _, late := range setting.lateParts() {
			if !slices.Contains(t.edit.Late, late.Id) {
				t.edit.Late = append(t.edit.Late, late.Id)
			}
		}
	}
}

// finish puts the changes in the verdict.
func (l *Listing) finish() {
	for _, t := range l.all {
		edit := &t.edit
		edit.Note = t.Note.Bytes()
		if t.Definition != t.listed {
			edit.Definition = t.Definition.Bytes()
		}
		if len(edit.Definition)+len(edit.Note)+len(edit.Late)+len(edit.Withhold) > 0 || edit.Hide {
			l.verdict.Tools = append(l.verdict.Tools, edit)
		}
	}
}

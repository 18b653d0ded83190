package chain

import (
	"errors"
	"fmt"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Tool is one tool of a catalog. It changes only while it is being listed.
type Tool struct {
	// Server is empty for a tool that a plugin added.
	Server, Name string
	// Original is the definition as its server or plugin gave it, and Definition
	// what the hooks have made of that.
	Original, Definition rawjson.Value
	// Withheld says what is wrong with it. Hidden leaves it out with nothing wrong.
	Withheld string
	Hidden   bool

	marks []mark
}

// A mark is what one plugin attached to a tool.
type mark struct {
	plugin string
	note   []byte
	late   []uint32
}

func (t *Tool) mark(plugin string) *mark {
	if t != nil {
		for i := range t.marks {
			if t.marks[i].plugin == plugin {
				return &t.marks[i]
			}
		}
	}
	return nil
}

// Offered reports whether the tool is still in the catalog.
func (t *Tool) Offered() bool { return t.Withheld == "" && !t.Hidden }

// Message returns the tool as a plugin is sent it.
func (t *Tool) Message() *protocol.Tool {
	return &protocol.Tool{Server: t.Server, Name: t.Name, Definition: t.Definition.Bytes()}
}

// CheckDefinition says what would make a client refuse a tool's definition, and
// the whole list with it.
func CheckDefinition(definition rawjson.Value) error {
	if err := rawjson.Check(definition); err != nil {
		return err
	}
	var name, schema rawjson.Value
	for key, value := range definition.Members() {
		switch {
		case key == "name":
			name = value
		case key == "inputSchema":
			schema = value
		case value == rawjson.Null:
		case key == "description" && !value.IsString():
			return errors.New("description is not a string")
		case (key == "outputSchema" || key == "annotations") && !value.IsObject():
			return fmt.Errorf("%s is not an object", key)
		}
	}
	if name.Text() == "" {
		return errors.New("it has no name")
	}
	if !schema.IsObject() {
		return errors.New("it has no inputSchema object")
	}
	for key, value := range schema.Members() {
		if (key == "type" && value.Text() != "object") || (key == "properties" && !value.IsObject() && value != rawjson.Null) {
			return errors.New("inputSchema does not describe an object")
		}
	}
	return nil
}

// listed returns the tools that are still in the catalog.
func (ex *Exchange) listed() (tools []*Tool) {
	for _, t := range ex.Catalog {
		if t.Offered() {
			tools = append(tools, t)
		}
	}
	return tools
}

func checkToolEdits(edits []*protocol.ToolEdit, listed int) error {
	for _, edit := range edits {
		if edit.Index != nil && int(edit.GetIndex()) >= listed {
			return errors.New("an edit of a tool that was not listed")
		}
		if edit.Index == nil || len(edit.Definition) > 0 {
			if err := CheckDefinition(rawjson.Own(edit.Definition)); err != nil {
				return fmt.Errorf("a broken definition: %w", err)
			}
		}
	}
	return nil
}

// editTools applies checked edits. In audit mode only the notes are kept, since
// they change nothing for anyone else.
func (ex *Exchange) editTools(s *Stage, edits []*protocol.ToolEdit) {
	listed := ex.listed()
	for _, edit := range edits {
		definition := rawjson.Own(edit.Definition)
		t := &Tool{Name: definition.Get("name").Text(), Original: definition}
		if edit.Index != nil {
			t = listed[edit.GetIndex()]
		}
		if edit.Index == nil || len(edit.Note) > 0 || len(edit.Late) > 0 {
			t.marks = append(t.marks, mark{s.Name, edit.Note, edit.Late})
		}
		if s.Block.Audit {
			continue
		}
		if edit.Index == nil {
			ex.Catalog = append(ex.Catalog, t)
		}
		if definition != "" {
			t.Definition = definition
		}
		if t.Hidden = edit.Hide; edit.Withhold != "" {
			t.Withheld = s.Name + ": " + edit.Withhold
		}
	}
}

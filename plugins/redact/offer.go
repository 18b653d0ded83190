package redact

import (
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maskOffer masks what a server offers or asks: a list, its instructions,
// completions, a request for input, or the result of a method that is not known.
func (s *secrets) maskOffer(message rawjson.Value) rawjson.Value {
	if !message.Exists() {
		return message
	}
	w := s.newWalker(string(message), "", 0)
	w.offer = true
	w.envelope("", true)
	return rawjson.Value(apply(w.text, w.edits))
}

// maskTool masks a definition but for its name, which no plugin may change.
func (s *secrets) maskTool(tool rawjson.Value) rawjson.Value {
	if !s.suspect(string(tool)) {
		return tool
	}
	masked := s.maskOffer(tool)
	if title := tool.Get("annotations", "title"); s.maskData(title) != title {
		masked = masked.WithPath([]string{"annotations", "title"}, s.maskData(title))
	}
	return masked.With("name", tool.Get("name"))
}

// offerMember is envelopeMember for the names that no result has. It reports
// whether it knows the name.
func (w *walker) offerMember(name string) bool {
	switch name {
	case "tools", "prompts", "arguments", "resources", "resourceTemplates", "tasks", "completion":
		w.envelope("", false)
	case "instructions", "uriTemplate", "values", "systemPrompt", "url", "input":
		w.data("")
	case "inputSchema", "outputSchema", "requestedSchema":
		schema, at := w.read()
		if masked := w.maskSchema(schema, false, 0); masked != schema {
			w.edits = append(w.edits, edit{at, at + len(schema), string(masked)})
		}
	case "capabilities", "execution", "required", "hasMore", "nextCursor", "mode", "elicitationId",
		"maxTokens", "temperature", "includeContext", "modelPreferences", "toolChoice", "id", "toolUseId":
		w.read()
	default:
		return false
	}
	return true
}

// maxSchemaDepth bounds how often a schema is read. What lies deeper is masked as data.
const maxSchemaDepth = 32

// maskSchema masks the words and values in a schema, and keeps its structure: a
// property that is named by a key is no secret, but its default is. The schema is
// that of such a property, or inside it, if secret is set.
func (s *secrets) maskSchema(schema rawjson.Value, secret bool, depth int) rawjson.Value {
	if schema.IsString() || depth > maxSchemaDepth {
		return s.maskData(schema)
	}
	return rewrite(schema, func(keyword string, value rawjson.Value) rawjson.Value {
		switch keyword {
		case "type", "required", "dependentRequired", "format", "pattern", "$schema", "$id", "$anchor", "$ref", "x-mcp-header":
			return value
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			return rewrite(value, func(name string, property rawjson.Value) rawjson.Value {
				return s.maskSchema(property, secret || s.keys.has(name), depth+1)
			})
		case "default", "example", "examples":
			// A client would send a masked default as if it were real.
			if (secret && value != rawjson.Null) || s.maskData(value) != value {
				return ""
			}
			return value
		case "const", "enum":
			if secret {
				return ""
			}
			return s.maskData(value)
		}
		return s.maskSchema(value, secret, depth+1)
	})
}

func (s *secrets) maskData(value rawjson.Value) rawjson.Value {
	if !s.suspect(string(value)) {
		return value
	}
	return rawjson.Value(apply(string(value), s.inJSON(string(value), 0)))
}

// rewrite maps the members of an object, or the elements of an array, which have no
// name. If none changes, v keeps its bytes.
func rewrite(v rawjson.Value, change func(name string, value rawjson.Value) rawjson.Value) rawjson.Value {
	var object rawjson.Object
	var elements []rawjson.Value
	changed := false
	for name, value := range v.Members() {
		after := change(name, value)
		object.Add(name, after)
		changed = changed || after != value
	}
	for value := range v.Elements() {
		after := change("", value)
		elements, changed = append(elements, after), changed || after != value
	}
	switch {
	case !changed:
		return v
	case v.IsArray():
		return rawjson.Array(elements...)
	}
	return object.Value()
}

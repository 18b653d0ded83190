package terminal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// elicit puts a server's question. Its words stand behind a bar, so that they
// cannot pass for Belay's own.
func (p *Person) elicit(ctx context.Context, params rawjson.Value) (rawjson.Value, error) {
	server := fmt.Sprintf("server %q", gateway.Asker(ctx))
	fmt.Fprintln(p.out, p.screen.paint(yellow, "? ")+"The "+server+" asks:")
	for line := range strings.SplitSeq(params.Get("message").Text(), "\n") {
		fmt.Fprintln(p.out, "│ "+sdk.Printable(strings.TrimSuffix(line, "\r")))
	}
	if params.Get("mode").Text() == "url" {
		fmt.Fprintln(p.out, "│ "+sdk.Printable(params.Get("url").Text()))
		return p.confirm(ctx, "Will you open this address in your browser?", accept)
	}
	schema := params.Get("requestedSchema")
	required := texts(schema.Get("required"))
	var content rawjson.Object
	for name, property := range schema.Get("properties").Members() {
		value, err := p.fillIn(ctx, field{name, property, slices.Contains(required, name)})
		if err != nil {
			return "", err
		}
		content.Add(name, value)
	}
	return p.confirm(ctx, "Send your answer to the "+server+"?", accept.With("content", content.Value()))
}

func (p *Person) fillIn(ctx context.Context, f field) (rawjson.Value, error) {
	if description := f.schema.Get("description").Text(); description != "" {
		fmt.Fprintln(p.out, "│ "+sdk.Printable(description))
	}
	for {
		line, err := p.read(ctx, "│ "+sdk.Printable(f.label())+": ")
		if err != nil {
			return "", err
		}
		value, err := f.parse(strings.TrimSpace(line))
		if err == nil {
			return value, nil
		}
		fmt.Fprintln(p.out, p.screen.paint(red, sdk.Printable(err.Error())+" (Ctrl-D leaves the question unanswered)"))
	}
}

// A field is one property of a form.
type field struct {
	name     string
	schema   rawjson.Value
	required bool
}

func (f field) label() string {
	var hints []string
	kind := f.schema.Get("type").Text()
	switch choices := strings.Join(choices(cmp.Or(f.schema.Get("items"), f.schema)), ", "); {
	case kind == "array":
		hints = append(hints, "any of "+choices+", with commas between")
	case choices != "":
		hints = append(hints, "one of "+choices)
	case kind == "boolean":
		hints = append(hints, "y or n")
	default:
		hints = append(hints, cmp.Or(f.schema.Get("format").Text(), kind, "text"))
	}
	if preset := f.schema.Get("default"); preset.Exists() {
		hints = append(hints, "default "+string(preset.Compact()))
	} else if !f.required {
		hints = append(hints, "optional")
	}
	return cmp.Or(f.schema.Get("title").Text(), f.name) + " (" + strings.Join(hints, "; ") + ")"
}

// choices returns the values that a schema lists, with their titles.
func choices(schema rawjson.Value) (all []string) {
	for value := range schema.Get("enum").Elements() {
		all = append(all, cmp.Or(value.Text(), string(value)))
	}
	for option := range cmp.Or(schema.Get("oneOf"), schema.Get("anyOf")).Elements() {
		all = append(all, strings.TrimSuffix(option.Get("const").Text()+" = "+option.Get("title").Text(), " = "))
	}
	return all
}

func texts(array rawjson.Value) (all []string) {
	for element := range array.Elements() {
		all = append(all, element.Text())
	}
	return all
}

// parse returns what was typed as a value of the field's type, or none.
func (f field) parse(line string) (rawjson.Value, error) {
	if line == "" {
		preset := f.schema.Get("default")
		if f.required && !preset.Exists() {
			return "", errors.New("this needs an answer")
		}
		return preset, nil
	}
	value := rawjson.String(line)
	switch f.schema.Get("type").Text() {
	case "boolean":
		switch strings.ToLower(line) {
		case "y", "yes", "true":
			value = rawjson.True
		case "n", "no", "false":
			value = rawjson.False
		default:
			return "", errors.New("write y or n")
		}
	case "number", "integer":
		if value = rawjson.Value(line); rawjson.Check(value) != nil || !value.IsNumber() {
			return "", errors.New("write a number")
		}
	case "array":
		var items []rawjson.Value
		for item := range strings.SplitSeq(line, ",") {
			items = append(items, rawjson.String(strings.TrimSpace(item)))
		}
		value = rawjson.Array(items...)
	}
	return value, f.check(value)
}

// check leaves a schema that it cannot read for the server to apply.
func (f field) check(value rawjson.Value) error {
	var schema jsonschema.Schema
	var instance any
	if json.Unmarshal(f.schema.Bytes(), &schema) == nil && json.Unmarshal(value.Bytes(), &instance) == nil {
		if resolved, err := schema.Resolve(nil); err == nil {
			if err := resolved.Validate(instance); err != nil {
				return errors.New(strings.TrimPrefix(err.Error(), "validating root: "))
			}
		}
	}
	return nil
}

package model

import (
	"context"
	"net/http"
	"os"
	"slices"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// openAI is what the Responses and Chat Completions APIs share.
type openAI struct {
	endpoint
	options []option.RequestOption
}

func newOpenAI(e endpoint) openAI {
	options := []option.RequestOption{option.WithBaseURL(e.BaseURL), option.WithHTTPClient(httpClient), option.WithMaxRetries(retries)}
	if e.APIKey != "" {
		options = append(options, option.WithAPIKey(e.APIKey))
	}
	if id := os.Getenv("OPENAI_ORG_ID"); id != "" && e.usesEnvironment() {
		options = append(options, option.WithOrganization(id))
	}
	if id := os.Getenv("OPENAI_PROJECT_ID"); id != "" && e.usesEnvironment() {
		options = append(options, option.WithProject(id))
	}
	return openAI{e, options}
}

func (d openAI) send(ctx context.Context, path string, body rawjson.Value) (response *http.Response, err error) {
	// NewClient would add keys and headers from the environment.
	client := openai.Client{Options: d.options}
	err = client.Post(ctx, path, body.Bytes(), &response)
	return response, err
}

func (openAI) user(text string) rawjson.Value {
	return message("user", rawjson.String(text))
}

// function returns the members that define a function in both APIs.
func (openAI) function(t *tool) (*rawjson.Object, error) {
	if err := t.flatten(); err != nil {
		return nil, err
	}
	schema := withItems(t.schema)
	if !schema.Get("properties").IsObject() {
		schema = schema.With("properties", rawjson.EmptyObject)
	}
	return object("name", t.name).Add("description", optional(t.description)).Add("parameters", schema), nil
}

// withItems gives every array in a schema, or in a list of schemas, the items
// keyword that OpenAI demands. It enters only keywords that hold schemas, so an
// example or a default stays as it is.
func withItems(schema rawjson.Value) rawjson.Value {
	if schema.IsArray() {
		elements := slices.Collect(schema.Elements())
		for i, element := range elements {
			elements[i] = withItems(element)
		}
		return rawjson.Array(elements...)
	}
	if !schema.IsObject() {
		return schema
	}
	var complete rawjson.Object
	for keyword, value := range schema.Members() {
		switch keyword {
		case "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties",
			"unevaluatedProperties", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
			value = withItems(value)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			var named rawjson.Object
			for name, member := range value.Members() {
				named.Add(name, withItems(member))
			}
			value = named.Value()
		}
		complete.Add(keyword, value)
	}
	if declares(schema, "array") && !schema.Get("items").Exists() {
		complete.Add("items", rawjson.EmptyObject)
	}
	return complete.Value()
}

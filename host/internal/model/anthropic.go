package model

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	// anthropicMaxTokens is the default for a limit that the API demands.
	anthropicMaxTokens rawjson.Value = "32000"
	anthropicCache     rawjson.Value = `{"type":"ephemeral"}`
)

// anthropicArgument matches the names that the API accepts for arguments.
var anthropicArgument = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`) })

// anthropicAPI is Anthropic's Messages API.
type anthropicAPI struct {
	endpoint
	options []option.RequestOption
	// staleThinking is set once the API has refused a thinking block.
	staleThinking atomic.Bool
}

func newAnthropic(e endpoint) (dialect, error) {
	if e.Temperature != nil {
		return nil, errors.New("Anthropic's API takes no temperature: remove it from the agent") //nolint:staticcheck // A name.
	}
	options := []option.RequestOption{
		option.WithoutOpenTelemetry(),
		option.WithBaseURL(e.BaseURL), option.WithHTTPClient(httpClient), option.WithMaxRetries(retries),
	}
	if e.APIKey != "" {
		options = append(options, option.WithAPIKey(e.APIKey))
	}
	return &anthropicAPI{endpoint: e, options: options}, nil
}

func (*anthropicAPI) api() string { return "anthropic" }

func (*anthropicAPI) tool(t *tool) (rawjson.Value, error) {
	if err := t.flatten(); err != nil {
		return "", err
	}
	if err := renameArguments(t); err != nil {
		return "", err
	}
	return object("name", t.name).Add("description", optional(t.description)).Add("input_schema", t.schema).Value(), nil
}

// renameArguments replaces the names that would make the API refuse a request.
func renameArguments(t *tool) error {
	declared, required := t.schema.Get("properties"), texts(t.schema.Get("required"))
	var properties rawjson.Object
	t.renamed = map[string]string{}
	for name, schema := range declared.Members() {
		if !anthropicArgument().MatchString(name) {
			plain := plainName(name)
			if declared.Get(plain).Exists() || t.renamed[plain] != "" {
				return errors.New("two of its arguments would have the name " + plain)
			}
			for i := range required {
				if required[i] == name {
					required[i] = plain
				}
			}
			t.renamed[plain], name = name, plain
		}
		properties.Add(name, schema)
	}
	if len(t.renamed) > 0 {
		t.schema = t.schema.With("properties", properties.Value()).With("required", textArray(required))
	}
	return nil
}

func (*anthropicAPI) user(text string) rawjson.Value {
	return message("user", rawjson.Array(textBlock("text", text)))
}

func (*anthropicAPI) assistant(turn Turn) []rawjson.Value {
	blocks := turn.Native.Blocks
	if !blocks.Exists() {
		var made []rawjson.Value
		if strings.TrimSpace(turn.Text) != "" {
			made = append(made, textBlock("text", turn.Text))
		}
		for _, call := range turn.Calls {
			made = append(made, object("type", "tool_use").Add("id", rawjson.String(call.ID)).
				Add("name", rawjson.String(call.Tool)).Add("input", call.Arguments).Value())
		}
		if made == nil {
			return nil
		}
		blocks = rawjson.Array(made...)
	}
	return []rawjson.Value{message("assistant", blocks)}
}

func (*anthropicAPI) results(_ Turn, results []result) []rawjson.Value {
	var blocks []rawjson.Value
	for _, r := range results {
		content := []rawjson.Value{textBlock("text", r.text)}
		for _, image := range r.images {
			source := object("type", "base64").Add("media_type", rawjson.String(image.mediaType)).Add("data", rawjson.String(image.data))
			content = append(content, object("type", "image").Add("source", source.Value()).Value())
		}
		block := object("type", "tool_result").Add("tool_use_id", rawjson.String(r.call.ID)).Add("content", rawjson.Array(content...))
		if r.failed {
			block.Add("is_error", rawjson.True)
		}
		blocks = append(blocks, block.Value())
	}
	return []rawjson.Value{message("user", rawjson.Array(blocks...))}
}

// post sends the prompt. Newer models tie each thinking block to the tools and
// instruction that it was made with, and a catalog may change at any turn. The
// remedy is an option that older models lack, so it is sent only once asked for.
func (d *anthropicAPI) post(ctx context.Context, p prompt) (*http.Response, error) {
	stale := d.staleThinking.Load()
	var options []option.RequestOption
	if stale {
		options = append(options, option.WithHeader("anthropic-beta", anthropic.AnthropicBetaThinkingBindingControls2026_08_01))
	}
	var response *http.Response
	// NewClient would read the environment, and link all of the SDK's services in.
	client := anthropic.Client{Options: d.options}
	err := client.Post(ctx, "v1/messages", d.body(p, stale).Bytes(), &response, options...)
	if !stale && response != nil && response.StatusCode == http.StatusBadRequest &&
		strings.Contains(failureOf(response).message, "bound to a different conversation") {
		d.staleThinking.Store(true)
		return d.post(ctx, p)
	}
	return response, err
}

func (d *anthropicAPI) body(p prompt, staleThinking bool) rawjson.Value {
	// One mark caches the conversation so far. The mark on the instruction lets
	// the next run reuse the tools and the instruction.
	body := object("model", d.model).Add("max_tokens", cmp.Or(d.maxOutputTokens(), anthropicMaxTokens)).
		Add("stream", rawjson.True).Add("cache_control", anthropicCache)
	if strings.TrimSpace(p.instruction) != "" {
		body.Add("system", rawjson.Array(textBlock("text", p.instruction).With("cache_control", anthropicCache)))
	}
	switch {
	case d.ReasoningEffort == "none":
		body.Add("thinking", `{"type":"disabled"}`)
	case staleThinking:
		body.Add("thinking", `{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}}`)
	case d.ReasoningEffort != "":
		body.Add("thinking", `{"type":"adaptive"}`)
	}
	if d.ReasoningEffort != "none" {
		body.Add("output_config", wrap("effort", optional(d.ReasoningEffort)))
	}
	return body.Add("tools", p.tools).Add("messages", rawjson.Array(p.messages...)).Value()
}

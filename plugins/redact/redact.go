// Package redact is the bundled plugin that masks secrets in what servers send, so
// that no model reads them.
package redact

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

type config struct {
	Keys     []string `hcl:"keys,optional"`
	Patterns []string `hcl:"patterns,optional"`
}

// Serve runs the plugin, and does not return.
func Serve() { sdk.Serve("redact", setup) }

// secrets is what to mask.
type secrets struct {
	keys     keys
	patterns []*pattern
}

func setup(c config) (sdk.Hooks, error) {
	s, err := compile(c)
	if err != nil {
		return sdk.Hooks{}, err
	}
	return sdk.Hooks{
		List:           s.list,
		Result:         func(ctx context.Context, call *sdk.Call) error { return s.response(ctx, &call.Exchange) },
		ResultFilter:   sdk.Filter{Params: sdk.Parts{}},
		Response:       s.response,
		ResponseFilter: sdk.Filter{Params: sdk.Parts{{"argument", "name"}}},
		Request:        s.request,
		// They are named, since "*" would send each call here on its way out too.
		RequestFilter: sdk.Filter{Methods: []string{
			"elicitation/create", "sampling/createMessage", "notifications/message", "notifications/progress",
			"notifications/resources/updated", "notifications/tasks", "notifications/tasks/status",
		}},
		// A pattern that cannot be narrowed takes seconds on the largest results.
		Timeout: 30 * time.Second,
	}, nil
}

func compile(c config) (*secrets, error) {
	if len(c.Keys)+len(c.Patterns) == 0 {
		return nil, sdk.At().Errorf("redact has nothing to mask").
			Detail(`Set keys, as in keys = ["password"], or patterns, as in patterns = ["sk-[A-Za-z0-9]{20,}"].`)
	}
	s := new(secrets)
	var mistakes []error
	for i, name := range c.Keys {
		if !s.keys.add(name) {
			mistakes = append(mistakes, sdk.At("keys", strconv.Itoa(i)).Errorf("This key names nothing").
				Detail(`Write the name of a member, such as "password".`))
		}
	}
	for i, expression := range c.Patterns {
		p, err := newPattern(expression)
		if err != nil {
			mistakes = append(mistakes, sdk.At("patterns", strconv.Itoa(i)).Errorf("Invalid pattern: %v", err).
				Detail(`A pattern is an RE2 regular expression. In an HCL string, write each backslash twice, as in "\\d+".`))
		}
		s.patterns = append(s.patterns, p)
	}
	return s, errors.Join(mistakes...)
}

// list masks the tools, and has the host hand back a tool's outputSchema with each
// result. That is the masked one, since stand-ins are taken from it.
func (s *secrets) list(_ context.Context, listing *sdk.Listing) error {
	for _, tool := range listing.Tools {
		tool.Definition = s.maskTool(tool.Definition)
		tool.Note = tool.Definition.Get("outputSchema")
	}
	return nil
}

func (s *secrets) response(_ context.Context, e *sdk.Exchange) error {
	switch {
	case e.FromServer: // the client's answer, on its way to the server
	case e.RPCError().Exists():
		if masked, ok := s.maskMessage(e.RPCError(), ""); ok {
			e.SetRPCError(masked)
		}
	case e.Method == sdk.MethodCall, e.Method == "resources/read", e.Method == "prompts/get":
		if masked, ok := s.maskMessage(e.Result(), e.Note()); ok {
			e.SetResult(masked)
		}
	case e.Method == "tasks/result": // it has come by as the result of its call
	case e.Method == "tasks/get", e.Method == "tasks/cancel":
		s.maskStatus(e.Result(), e.SetResult)
	case e.Method == "completion/complete" && s.keys.has(e.Params().Get("argument", "name").Text()):
		e.SetResult(`{"values":[]}`, "completion")
		fallthrough
	default:
		if masked := s.maskOffer(e.Result()); masked != e.Result() {
			e.SetResult(masked)
		}
	}
	return nil
}

func (s *secrets) request(_ context.Context, e *sdk.Exchange) error {
	switch {
	case !e.FromServer:
	case strings.HasPrefix(e.Method, "notifications/tasks"):
		s.maskStatus(e.Params(), e.SetParam)
	case strings.HasPrefix(e.Method, "notifications/"):
		if masked, ok := s.maskMessage(e.Params(), ""); ok {
			e.SetParam(masked)
		}
	default:
		if masked := s.maskOffer(e.Params()); masked != e.Params() {
			e.SetParam(masked)
		}
	}
	return nil
}

// maskStatus masks what a task says of itself. Its result has already come by as
// that of its call, and masking it again would undo the fit to its schema.
func (s *secrets) maskStatus(task rawjson.Value, set func(value rawjson.Value, path ...string)) {
	if message := task.Get("statusMessage"); message.Exists() {
		if masked, ok := s.maskMessage(message, ""); ok {
			set(masked, "statusMessage")
		}
	}
}

package model

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Role says who speaks in a turn.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Turn is one step of a conversation, in a form that every provider can
// continue. Encode's JSON is stored, so members may be added but never changed.
type Turn struct {
	Role Role `json:"role"`
	// Text is what the user or the assistant said.
	Text string `json:"text,omitzero"`

	// Calls are what an assistant turn asks for. They may run in parallel.
	Calls []Call `json:"calls,omitempty"`
	// Native is an assistant turn as its provider gave it.
	Native Native `json:"native,omitzero"`

	// CallID names the call that a tool turn answers.
	CallID string `json:"call_id,omitzero"`
	// Result is a tool turn's MCP tools/call result.
	Result rawjson.Value `json:"result,omitzero"`
}

// Call is a tool call that the model asks for.
type Call struct {
	// ID is unique in the conversation.
	ID string `json:"id"`
	// Tool is the name in the catalog, whatever name the provider was given.
	Tool string `json:"tool"`
	// Arguments is always an object that has passed rawjson.Check.
	Arguments rawjson.Value `json:"arguments"`
	// Problem is set when the model's arguments could not be read. Such a call
	// must not run: answer it with ErrorTurn(call.ID, call.Problem).
	Problem string `json:"problem,omitzero"`
}

// Native holds a provider's own blocks, with their thinking and signatures. They
// go back unchanged to the model that made them, and to no other.
type Native struct {
	// API is anthropic, responses, chat or gemini.
	API string `json:"api"`
	// Model is provider/model.
	Model  string        `json:"model"`
	Blocks rawjson.Value `json:"blocks"`
}

// UserTurn returns a turn in which the user says text.
func UserTurn(text string) Turn {
	return Turn{Role: RoleUser, Text: strings.ToValidUTF8(text, "\ufffd")}
}

// ResultTurn returns the turn that answers a call with an MCP result.
func ResultTurn(callID string, result rawjson.Value) Turn {
	return Turn{Role: RoleTool, CallID: callID, Result: result}
}

// ErrorTurn returns the turn that tells the model why a call failed.
func ErrorTurn(callID, reason string) Turn {
	return ResultTurn(callID, sdk.ErrorResult(reason))
}

// stored keeps strings as they were written, even with half a surrogate pair,
// which a result may hold and a plain Marshal refuses.
var stored = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// Encode returns the JSON in which a turn is stored.
func (t Turn) Encode() ([]byte, error) {
	return json.Marshal(t, stored)
}

// DecodeTurn reads what Encode wrote.
func DecodeTurn(text []byte) (Turn, error) {
	var turn Turn
	if err := json.Unmarshal(text, &turn, stored); err != nil {
		return Turn{}, fmt.Errorf("read a stored turn: %w", err)
	}
	return turn, nil
}

// newCall reads the arguments as a model wrote them.
func newCall(id, tool, arguments string) Call {
	call := Call{ID: id, Tool: tool, Arguments: rawjson.EmptyObject}
	value := rawjson.Value(strings.TrimSpace(arguments))
	if value == "" || value == rawjson.Null || value == `""` {
		return call
	}
	const advice = "The tool was not called. Call it again with one JSON object."
	switch err := rawjson.Check(value); {
	case err != nil:
		call.Problem = fmt.Sprintf("The arguments are not valid JSON (%v): %.200s\n%s", err, value, advice)
	case !value.IsObject():
		call.Problem = fmt.Sprintf("The arguments are not an object: %.200s\n%s", value, advice)
	default:
		call.Arguments = value
	}
	return call
}

// callID makes an id for a call that came without a usable one.
func callID(turn, call int) string {
	return fmt.Sprintf("call_%d_%d", turn, call)
}

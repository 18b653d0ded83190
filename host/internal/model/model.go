// Package model asks a language model for the next turn of a conversation. It
// speaks to Anthropic, OpenAI, OpenAI-compatible servers and Gemini, or replays
// a script, and its callers see only MCP's forms of tools and results.
package model

import (
	"context"
	"errors"
	"strconv"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A Model continues conversations. It is safe for concurrent use, but it caches
// only the last conversation, so give each run its own.
type Model interface {
	// Next returns the assistant's next turn. Unless the reply stops with
	// StopDone or StopCalls there is an error; the reply then has no calls, but
	// still holds the text so far and the tokens used.
	Next(ctx context.Context, request Request) (Reply, error)
}

// Settings go to the model when they are set.
type Settings struct {
	MaxOutputTokens int64
	Temperature     *float64
	ReasoningEffort string
}

func (s Settings) maxOutputTokens() rawjson.Value {
	if s.MaxOutputTokens == 0 {
		return ""
	}
	return rawjson.Int(s.MaxOutputTokens)
}

func (s Settings) temperature() rawjson.Value {
	if s.Temperature == nil {
		return ""
	}
	return rawjson.Value(strconv.FormatFloat(*s.Temperature, 'f', -1, 64))
}

// Request is all that the model sees.
type Request struct {
	Instruction string
	// Tools are MCP tool definitions: the elements of a tools/list result.
	Tools []rawjson.Value
	// Turns is the conversation. Every call of an assistant turn must have its
	// tool turn, in any order, before any other turn follows.
	Turns []Turn
	// OnText, if set, gets the answer piece by piece, on the goroutine of Next.
	OnText func(string)
}

// Reply is what the model answered.
type Reply struct {
	// Turn is to be appended to the conversation.
	Turn  Turn
	Stop  Stop
	Usage Usage
	// LeftOut lists the tools of this request that the model was not offered.
	LeftOut []LeftOut
}

// Stop is why the model stopped. It is empty when the request failed.
type Stop string

// The reasons to stop.
const (
	StopDone        Stop = "done"
	StopCalls       Stop = "calls"
	StopRefused     Stop = "refused"
	StopCutOff      Stop = "cut_off"
	StopContextFull Stop = "context_full"
)

// Errors that New and Next wrap.
var (
	ErrMissingKey  = errors.New("no API key")
	ErrRefused     = errors.New("the model refused to answer")
	ErrCutOff      = errors.New("the answer was cut off at the output limit")
	ErrContextFull = errors.New("the conversation does not fit in the model's context")
)

// Usage counts the tokens of one request.
type Usage struct {
	// Input includes Cached, and Output includes reasoning.
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
	// Cached is how much of the input was read from the provider's cache.
	Cached int64 `json:"cached"`
}

// LeftOut is a tool that cannot be offered to the model.
type LeftOut struct {
	Tool, Reason string
}

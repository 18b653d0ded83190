package model

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	// retries is how often a request is repeated before its answer begins.
	retries = 4
	// patience is how long a provider may stay silent.
	patience = 10 * time.Minute
)

// A dialect is one provider API. Its SDK addresses, signs and sends a request,
// but bodies and events stay raw JSON: the SDKs' structs round large numbers,
// drop unknown members, and would encode the whole conversation for each turn.
type dialect interface {
	// api is the name that is stored in Native.API.
	api() string
	// tool returns the API's definition of a tool, or why there is none.
	tool(t *tool) (rawjson.Value, error)
	// user, assistant and results return the API's messages for turns. An
	// assistant turn has Native blocks only if this model made them.
	user(text string) rawjson.Value
	assistant(turn Turn) []rawjson.Value
	results(asked Turn, results []result) []rawjson.Value
	// post sends a request. The response may come with an error.
	post(ctx context.Context, p prompt) (*http.Response, error)
	// read builds the answer from the events of the response.
	read(events iter.Seq[rawjson.Value], a *answer) error
}

// A prompt is a request in the forms of one API.
type prompt struct {
	instruction string
	// tools is an array, or absent when there are none.
	tools    rawjson.Value
	messages []rawjson.Value
}

// A remote is a model behind a provider's API.
type remote struct {
	endpoint endpoint
	dialect  dialect
	patience time.Duration

	mu      sync.Mutex
	catalog *catalog
	steps   []step
}

func (r *remote) Next(ctx context.Context, request Request) (Reply, error) {
	p, offered, err := r.prepare(request)
	a := &answer{request: request, catalog: offered}
	if err == nil {
		err = r.ask(ctx, p, a)
	}
	reply, err := a.reply(Native{API: r.dialect.api(), Model: r.endpoint.String()}, err)
	if err != nil {
		return reply, fmt.Errorf("model %s: %w", r.endpoint, r.endpoint.explain(err))
	}
	return reply, nil
}

// prepare converts whatever has changed since the last request.
func (r *remote) prepare(request Request) (prompt, *catalog, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.catalog.madeFrom(request.Tools) {
		r.catalog = newCatalog(request.Tools, r.dialect)
	}
	messages, err := r.messages(request.Turns)
	return prompt{instruction: request.Instruction, tools: r.catalog.definitions, messages: messages}, r.catalog, err
}

func (r *remote) ask(ctx context.Context, p prompt, a *answer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(r.patience, func() { cancel(fmt.Errorf("the provider sent nothing for %v", r.patience)) })
	defer silence.Stop()

	response, err := r.dialect.post(ctx, p)
	if response != nil {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			err = failureOf(response)
		}
	}
	if err == nil {
		s := stream{response: response, heard: func() { silence.Reset(r.patience) }}
		err = errors.Join(r.dialect.read(s.events, a), s.err)
		if err == nil && a.stop == "" {
			err = errors.New("the provider's stream ended before the answer did: try again, and check base_url if it never works")
		}
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

package gateway

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// multiRound reports whether a method's result may ask for input.
func multiRound(method string) bool {
	return method == wire.CallTool || method == wire.GetPrompt || method == wire.Read
}

// rounds runs a request until it needs no more input. Each round takes the whole
// chain, in the same frame. A modern client is handed the questions, and comes
// back for the next round; for any other, the gateway asks and goes on.
func (f *frame) rounds(ctx context.Context, server *Server, params rawjson.Value, round func(params rawjson.Value) *chain.Exchange) (rawjson.Value, error) {
	params = withoutRoots(server, params)
	for {
		ex := round(f.readApproval(params))
		if f.call.outcome = ex.Outcome; ex.Outcome != sdk.OutcomeInputRequired {
			return ex.Response()
		}
		f.info = chain.CopyFrame(ex.Frame)
		if f.info.Round++; f.info.Round > limit.Rounds {
			return "", wire.Errorf(wire.InternalError, "the request asked for input more than the limit of %d times", limit.Rounds)
		}
		requests := ex.Result.Get("inputRequests")
		if f.call.digest != nil && f.handsBack(ex.Server, requests) {
			return f.handBack(ctx, ex.Result)
		}
		responses, err := f.askAll(ctx, ex.Server, requests)
		if err != nil {
			return "", err
		}
		params = params.With("inputResponses", responses)
	}
}

// handsBack reports whether questions can go to the client as they are: none is
// for Belay to answer, or for a plugin to see.
func (f *frame) handsBack(server string, requests rawjson.Value) bool {
	if f.call.approval == asked {
		return true
	}
	for _, request := range requests.Members() {
		method := request.Get("method").Text()
		if f.setup.Chain.Wants(method) || f.answersRoots(server, method) {
			return false
		}
	}
	return true
}

// answersRoots reports whether a server's request is one that stays with Belay.
func (f *frame) answersRoots(server, method string) bool {
	s := f.setup.server(server)
	return method == wire.ListRoots && s != nil && !s.Upstream.RelaysRoots()
}

// withoutRoots removes roots from a client's answers, unless the server may have
// them. A stateless server cannot know that it never asked.
func withoutRoots(server *Server, params rawjson.Value) rawjson.Value {
	answers := params.Get("inputResponses")
	if !answers.IsObject() || server == nil || server.Upstream.RelaysRoots() {
		return params
	}
	var kept rawjson.Object
	for key, answer := range answers.Members() {
		for member := range answer.Members() {
			if wire.Fold(member) == "roots" {
				answer = ""
			}
		}
		kept.Add(key, answer)
	}
	return params.With("inputResponses", kept.Value())
}

// askAll puts a round's questions to the client, and returns the answers.
func (f *frame) askAll(ctx context.Context, server string, requests rawjson.Value) (rawjson.Value, error) {
	var keys []string
	for key := range requests.Members() {
		keys = append(keys, key)
	}
	if len(keys) == 0 { // the server only wants the request again, later
		select {
		case <-time.After(time.Duration(f.info.Round) * 50 * time.Millisecond):
		case <-ctx.Done():
		}
		return "", ctx.Err()
	}
	if len(keys) > limit.Asks {
		return "", tooManyQuestions(server)
	}
	ctx, cancel := context.WithTimeout(ctx, limit.Input)
	defer cancel()
	answers := make([]rawjson.Value, len(keys))
	group, ctx := errgroup.WithContext(ctx)
	for i, key := range keys {
		request := requests.Get(key)
		group.Go(func() (err error) {
			answers[i], err = f.askOne(ctx, server, request.Get("method").Text(), request.Get("params"))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	var responses rawjson.Object
	for i, key := range keys {
		responses.Add(key, answers[i])
	}
	return responses.Value(), nil
}

func tooManyQuestions(server string) error {
	return wire.Errorf(wire.InternalError, "server %q asked more than the limit of %d questions at once", server, limit.Asks)
}

func (f *frame) askOne(ctx context.Context, server, method string, params rawjson.Value) (rawjson.Value, error) {
	switch {
	case f.call.approval == asked:
		// No plugin can answer for the person, and a failure to ask is a no.
		if answer, err := f.peer.Ask(ctx, method, params); err == nil {
			return answer, nil
		}
		return rawjson.EmptyObject, nil
	case f.answersRoots(server, method):
		return f.setup.server(server).Upstream.Roots()
	}
	return (*caused)(&Nest{frame: f, info: f.info, ctx: ctx}).Ask(ctx, server, method, params)
}

package gateway

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/cores"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A parking is the peer of a modern client's call. Such a client takes no
// requests, so when the work in progress asks one (an older server, a script, a
// sub-agent), the work waits here and the client is told to come back with the
// answer. Nothing is sent twice.
type parking struct {
	cancel context.CancelFunc
	// done is closed when the call has its result or err.
	done   chan struct{}
	result rawjson.Value
	err    error
	// asked receives when there is a new question.
	asked chan struct{}
	// over is closed when the client will not come back. That is later than done:
	// a stdio server does not say which call it asks for, so a question may be
	// that of another call of this client's.
	over   <-chan struct{}
	expiry *time.Timer

	mu        sync.Mutex
	request   *Request // the client's round in progress, or nil
	questions map[int]question
	count     int
}

// together is how long a question waits for others, so that those which are
// asked at once reach the client in one round.
const together = 20 * time.Millisecond

type question struct {
	request rawjson.Value
	answer  chan rawjson.Value
}

// serveParkable is serve, in a goroutine that can outlast the client's request.
func (f *frame) serveParkable(ctx context.Context, r *Request) (rawjson.Value, error) {
	p := &parking{done: make(chan struct{}), asked: make(chan struct{}, 1), request: r, questions: map[int]question{}}
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	f.peer, p.cancel, p.over = p, cancel, work.Done()
	cores.Go(func() {
		defer close(p.done)
		p.result, p.err = f.serve(work, nil, r)
	})
	return p.attend(ctx, f.client, r)
}

// attend waits for the call to end, or to have questions for the client.
func (p *parking) attend(ctx context.Context, c *Client, r *Request) (rawjson.Value, error) {
	for {
		if requests := p.open(); requests != rawjson.EmptyObject {
			result, err := p.park(ctx, c, r, requests)
			if err != nil {
				p.cancel()
			}
			return result, err
		}
		select {
		case <-p.asked:
			time.Sleep(together)
			continue
		case <-p.done:
			if p.open() != rawjson.EmptyObject {
				continue
			}
		case <-ctx.Done():
		}
		p.cancel()
		<-p.done
		return p.result, p.err
	}
}

// open returns the questions that have no answer yet, as inputRequests.
func (p *parking) open() rawjson.Value {
	p.mu.Lock()
	defer p.mu.Unlock()
	var requests rawjson.Object
	for _, n := range slices.Sorted(maps.Keys(p.questions)) {
		requests.Add(questionKey(n), p.questions[n].request)
	}
	return requests.Value()
}

func questionKey(n int) string { return "question-" + strconv.Itoa(n) }

func (p *parking) park(ctx context.Context, c *Client, r *Request, requests rawjson.Value) (rawjson.Value, error) {
	g, id := c.gateway, NewID()
	result, err := g.seal(ctx, `{"resultType":"input_required","inputRequests":`+requests+`}`, continuation{Parked: id}, c.digest(r))
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	p.request = nil
	p.mu.Unlock()

	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.parked) >= limit.Parked {
		return "", wire.Errorf(wire.InternalError, "the agent is at its limit of %d calls that wait for input; this one may have run in part", limit.Parked)
	}
	g.parked[id] = p
	p.expiry = time.AfterFunc(limit.Input, func() {
		if g.unpark(id) != nil {
			p.cancel()
		}
	})
	return result, nil
}

func (g *Gateway) unpark(id string) *parking {
	g.mu.Lock()
	defer g.mu.Unlock()
	p := g.parked[id]
	if p != nil {
		delete(g.parked, id)
		p.expiry.Stop()
	}
	return p
}

// resume gives parked work the answers that its client has come back with.
func (c *Client) resume(ctx context.Context, id string, r *Request) (rawjson.Value, error) {
	p := c.gateway.unpark(id)
	if p == nil {
		return "", wire.Errorf(wire.InvalidParams, "the work that this requestState continues is not here: "+
			"it was continued already, has expired, or waits on another replica. The call may have run in part")
	}
	responses := r.Params.Get("inputResponses")
	p.mu.Lock()
	p.request = r
	for n, q := range p.questions {
		if answer := responses.Get(questionKey(n)); answer.IsObject() {
			q.answer <- answer
			delete(p.questions, n)
		}
	}
	p.mu.Unlock()
	return p.attend(ctx, c, r)
}

// Ask implements [Peer].
func (p *parking) Ask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	if _, ok := wire.Asks[method]; !ok {
		return "", wire.Errorf(wire.MethodNotFound, "a client of MCP %s cannot be sent %s", wire.Modern, method)
	}
	q := question{new(rawjson.Object).Add("method", rawjson.String(method)).Add("params", params).Value(), make(chan rawjson.Value, 1)}
	p.mu.Lock()
	p.count++
	n := p.count
	p.questions[n] = q
	p.mu.Unlock()
	select {
	case p.asked <- struct{}{}:
	default:
	}
	var err error
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-p.over:
		err = wire.Errorf(wire.InternalError, "the call that this request was for has ended")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.questions, n)
	return "", err
}

// Notify implements [Peer]. Between rounds there is nobody to tell.
func (p *parking) Notify(ctx context.Context, method string, params rawjson.Value) {
	p.mu.Lock()
	r := p.request
	p.mu.Unlock()
	if r == nil || r.Peer == nil {
		return
	}
	if method == wire.Progress {
		token := r.Params.Get("_meta", wire.MetaProgress)
		if token == "" {
			return
		}
		params = params.With(wire.MetaProgress, token)
	}
	r.Peer.Notify(ctx, method, params)
}

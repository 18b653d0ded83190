package gateway

import (
	"context"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A continuation is what a modern client holds between two rounds, sealed, as its
// requestState. Any host with the same store can go on from it, unless it names
// parked work.
type continuation struct {
	Frame    string            `json:"frame,omitzero"`
	Round    uint32            `json:"round,omitzero"`
	Labels   map[string]string `json:"labels,omitzero"`
	State    []byte            `json:"state,omitzero"`
	Approval approval          `json:"approval,omitzero"`
	Parked   string            `json:"parked,omitzero"`
	Expires  time.Time         `json:"expires"`
}

var errContinuation = wire.Errorf(wire.InvalidParams,
	"requestState is not valid for this request and caller, has expired or has been used; send the request again without it")

// doRound serves one round of a modern client's request.
func (c *Client) doRound(ctx context.Context, r *Request) (rawjson.Value, error) {
	digest := func() []byte { return c.digest(r) }
	var from continuation
	if sealed := r.Params.Get("requestState"); sealed != "" && sealed != rawjson.Null {
		if err := c.gateway.unseal(ctx, sealed.Text(), digest(), &from); err != nil {
			return "", c.Refuse(ctx, wire.Message{Method: r.Method, Params: r.Params}, err)
		}
	}
	if from.Parked != "" {
		return c.resume(ctx, from.Parked, r)
	}
	f, err := c.open(r)
	if err != nil {
		return "", err
	}
	if f.call.digest = digest; from.Frame != "" {
		f.info.Id, f.info.Round, f.info.Labels = from.Frame, from.Round, from.Labels
		f.call.state, f.call.approval = rawjson.Own(from.State), from.Approval
		if f.info.Origin == sdk.OriginCall {
			f.info.OriginId = from.Frame
		}
	}
	if wire.Askable(c.Capabilities) {
		return f.serveParkable(ctx, r)
	}
	return f.serve(ctx, r.Cancel, r)
}

// digest binds a continuation to its agent, caller and request.
func (c *Client) digest(r *Request) []byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %q %q %q ", c.gateway.Agent, c.Caller.Subject, c.Caller.Claims, r.Method, r.Params.Get(wire.NameKey(r.Method)).Text())
	if arguments := r.Params.Get("arguments").Canonical(); arguments != rawjson.Null && arguments != rawjson.EmptyObject {
		hash.Write(arguments.Bytes())
	}
	return hash.Sum(nil)
}

// handBack returns a request for input with the frame sealed in it.
func (f *frame) handBack(ctx context.Context, result rawjson.Value) (rawjson.Value, error) {
	next := continuation{Frame: f.info.Id, Round: f.info.Round, Labels: f.info.Labels, State: f.call.state.Bytes(), Approval: f.call.approval}
	return f.client.gateway.seal(ctx, result, next, f.call.digest())
}

// seal sets a result's requestState.
func (g *Gateway) seal(ctx context.Context, result rawjson.Value, next continuation, digest []byte) (rawjson.Value, error) {
	aead, err := g.cipher(ctx)
	if err != nil {
		return "", err
	}
	next.Expires = time.Now().Add(limit.Input)
	plain, err := json.Marshal(next)
	sealed := base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, digest))
	return result.With("requestState", rawjson.String(sealed)), err
}

func (g *Gateway) unseal(ctx context.Context, text string, digest []byte, into *continuation) error {
	aead, err := g.cipher(ctx)
	if err != nil {
		return err
	}
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return errContinuation
	}
	plain, err := aead.Open(nil, nil, sealed, digest)
	if err != nil || json.Unmarshal(plain, into) != nil || time.Now().After(into.Expires) {
		return errContinuation
	}
	if into.Approval == unasked {
		return nil
	}
	// An approval is good once, on whichever host.
	first, err := g.Store.Bucket("approvals").Swap(ctx, fmt.Sprint(into.Frame, " ", into.Round), nil, []byte("used"), 2*limit.Input)
	if err == nil && !first {
		return errContinuation
	}
	return err
}

// cipher reads the key from the store when it is first needed.
func (g *Gateway) cipher(ctx context.Context) (cipher.AEAD, error) {
	if aead := g.sealer.Load(); aead != nil {
		return *aead, nil
	}
	aead, err := g.Store.Cipher(ctx, "continuations")
	if err != nil {
		return nil, fmt.Errorf("cannot read the key for requestState: %w", err)
	}
	g.sealer.Store(&aead)
	return aead, nil
}

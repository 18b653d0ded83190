package sdk

import (
	"context"
	"time"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Methods that the SDK treats specially.
const (
	MethodList = "tools/list"
	MethodCall = "tools/call"
	// MethodFinding is how observers get findings: see [Exchange.Finding].
	MethodFinding = "belay/finding"
)

// Hooks is what a plugin does. All of it is optional, and a plugin is sent only
// what it has a function for.
//
// Hooks run concurrently. One that returns nil lets the exchange pass, with its
// edits; it may also return [Deny] or [Ask]. Any other error, or a panic, means
// that the check could not run, which denies that one exchange unless the block
// says on_failure = "allow".
type Hooks struct {
	// List gets each catalog on its way to a caller.
	List func(context.Context, *Listing) error
	// Call gets each tool call before it goes on, and Result when it comes back.
	Call, Result func(context.Context, *Call) error
	// Request gets requests and notifications of any method in either direction,
	// and Response the responses. A method that List, Call or Result is set for
	// goes to that hook alone in its phase.
	Request, Response func(context.Context, *Exchange) error
	// Observe is told of exchanges afterwards, in order and one batch at a time,
	// and cannot change them. After an error or a crash it gets them again.
	Observe func(context.Context, []*Exchange) error

	// The filters narrow what the function of the same name is sent.
	CallFilter, ResultFilter, RequestFilter, ResponseFilter, ObserveFilter Filter

	// Timeout is how long a hook may take unless the block says; 5s if zero.
	Timeout time.Duration
	// Watch names files whose change makes `belay serve` replace the plugin.
	Watch []string
	// Stop is called before the process exits, and has about a second. The host can
	// no longer be called by then.
	Stop func()
}

// Filter narrows a subscription. The zero Filter lets everything through.
type Filter struct {
	// Methods is for Request, Response and Observe. None means every MCP method,
	// as does "*". Observers get findings if they name [MethodFinding].
	Methods []string
	// Noted keeps only calls of tools to which List attached a note.
	Noted bool
	// Carried keeps only exchanges on which the request hook set a carry.
	Carried bool
	// Params and Result are the parts to send; nil for the whole. Edits apply to
	// the whole message, whatever was sent.
	Params, Result Parts
}

// Parts narrows a message to what these paths of keys lead to. An array applies
// a path to each element, so Parts{{"content", "type"}} is the type of every
// content block without its text. The empty Parts{} sends nothing.
type Parts [][]string

func (p Parts) encode() *protocol.Parts {
	if p == nil {
		return nil
	}
	parts := new(protocol.Parts)
	for _, keys := range p {
		parts.Paths = append(parts.Paths, &protocol.Path{Keys: keys})
	}
	return parts
}

func (h *Hooks) subscriptions() []*protocol.Subscription {
	var all []*protocol.Subscription
	add := func(wanted bool, role protocol.Subscription_Role, f Filter, methods ...string) {
		if len(methods) == 0 {
			methods = []string{"*"}
		}
		if wanted {
			all = append(all, &protocol.Subscription{
				Role: role, Methods: methods, NotedOnly: f.Noted, CarriedOnly: f.Carried,
				Params: f.Params.encode(), Result: f.Result.encode(),
			})
		}
	}
	const request, response = protocol.Subscription_ROLE_REQUEST_HOOK, protocol.Subscription_ROLE_RESPONSE_HOOK
	add(h.List != nil, response, Filter{}, MethodList)
	add(h.Call != nil, request, h.CallFilter, MethodCall)
	add(h.Result != nil, response, h.ResultFilter, MethodCall)
	add(h.Request != nil, request, h.RequestFilter, h.RequestFilter.Methods...)
	add(h.Response != nil, response, h.ResponseFilter, h.ResponseFilter.Methods...)
	add(h.Observe != nil, protocol.Subscription_ROLE_OBSERVER, h.ObserveFilter, h.ObserveFilter.Methods...)
	return all
}

// run gives an exchange to the hook that subscribed to it.
func (h *Hooks) run(ctx context.Context, call *Call) error {
	e := &call.Exchange
	switch {
	case e.phase == requestPhase && e.Method == MethodCall && h.Call != nil:
		return h.Call(ctx, call)
	case e.phase == requestPhase:
		return h.Request(ctx, e)
	case e.Method == MethodCall && h.Result != nil:
		return h.Result(ctx, call)
	case e.Method == MethodList && h.List != nil:
		listing := newListing(e)
		defer listing.finish()
		return h.List(ctx, listing)
	default:
		return h.Response(ctx, e)
	}
}

package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/upstream"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A gathered list is one server's part of a merged list.
type gathered struct {
	server *Server
	*upstream.Listing
}

// A patience says how a list is gathered.
type patience struct {
	// fresh asks the servers even if what they last listed is still current.
	fresh bool
	// all waits for every server, and only for just one.
	all  bool
	only *Server
}

// gather asks all servers for a list at once. Unless told otherwise, it leaves a
// slow server behind once another has answered.
func (f *frame) gather(ctx context.Context, method string, params rawjson.Value, p patience) []gathered {
	var lists []gathered
	var fetches []*upstream.Fetch
	for _, s := range f.setup.listers(method) {
		if !s.Callers.Allow(f.client.Caller) {
			continue // a sub-agent that is not for this caller
		}
		seat, err := f.client.seat(ctx, s)
		if err != nil {
			lists, fetches = append(lists, gathered{s, &upstream.Listing{Err: err, Expires: time.Now().Add(time.Second)}}), append(fetches, nil)
			continue
		}
		lists, fetches = append(lists, gathered{server: s}), append(fetches, seat.List(method, params, p.fresh))
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answered := ctx
	if !p.all && !f.client.Patient && p.only == nil && len(lists) > 1 {
		answered = anyAnswer(ctx, fetches)
	}
	for i, fetch := range fetches {
		if fetch == nil || (p.only != nil && p.only != lists[i].server) {
			continue
		}
		select {
		case <-fetch.Done:
		case <-answered.Done():
			select {
			case <-fetch.Done:
			case <-time.After(time.Until(fetch.Started.Add(limit.Straggler))):
			case <-ctx.Done():
			}
		}
	}
	for i, fetch := range fetches {
		if fetch != nil {
			lists[i].Listing = fetch.Listing()
		}
	}
	return lists
}

// anyAnswer returns a context that ends when the first fetch has succeeded.
func anyAnswer(ctx context.Context, fetches []*upstream.Fetch) context.Context {
	ctx, answered := context.WithCancel(ctx)
	for _, fetch := range fetches {
		if fetch == nil {
			continue
		}
		go func() {
			select {
			case <-fetch.Done:
				if fetch.Listing().Err != nil {
					return
				}
			case <-ctx.Done():
			}
			answered()
		}()
	}
	context.AfterFunc(ctx, answered)
	return ctx
}

func (g gathered) late() bool {
	unavailable, ok := errors.AsType[*upstream.UnavailableError](g.Err)
	return ok && errors.Is(unavailable.Cause, upstream.ErrLate)
}

// behind reports whether waiting for the server may give another list.
func (g gathered) behind() bool { return g.Outdated || g.late() }

// rest merges the members of the servers' results other than the items. Only a
// modern client is given cache hints: the smallest, and public only if all are.
func (f *frame) rest(lists []gathered) rawjson.Value {
	var rest rawjson.Object
	seen := map[string]bool{"resultType": true, "ttlMs": true, "cacheScope": true}
	ttl, scope := int64(-1), rawjson.Value(`"public"`)
	for _, l := range lists {
		for key, value := range wire.WithMeta(l.Rest, wire.MetaServerInfo, "").Members() {
			if !seen[key] {
				seen[key] = true
				rest.Add(key, value)
			}
		}
		if ttl < 0 || l.TTL < ttl {
			ttl = l.TTL
		}
		if l.Private || l.Err != nil {
			scope = `"private"`
		}
	}
	if f.client.Caller != Local {
		scope = `"private"`
	}
	if f.client.Modern {
		rest.Add("ttlMs", rawjson.Int(max(ttl, 0))).Add("cacheScope", scope)
	}
	return rest.Value()
}

// listResult puts the items of a list before its other members.
func listResult(member string, items []rawjson.Value, rest rawjson.Value) rawjson.Value {
	return wire.Join("{"+rawjson.String(member)+":"+rawjson.Array(items...)+"}", rest.With(member, ""))
}

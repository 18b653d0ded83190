package gateway

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/launcher"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// Services returns what a plugin may ask for at any time: state and findings.
func (g *Gateway) Services(plugin string) launcher.Host {
	return func(ctx context.Context, request *protocol.Request) *protocol.Reply {
		reply := &protocol.Reply{}
		err := errors.ErrUnsupported
		switch body := request.Body.(type) {
		case *protocol.Request_Finding:
			body.Finding.Plugin, err = plugin, nil
			g.report(body.Finding)
		case *protocol.Request_State:
			if g.Store != nil {
				err = serveState(ctx, g.Store.Bucket("plugin", g.Agent, plugin), body.State, reply)
			}
		}
		if err != nil {
			return failed(err)
		}
		return reply
	}
}

func serveState(ctx context.Context, bucket state.Bucket, op *protocol.State, reply *protocol.Reply) (err error) {
	if len(op.Key) > limit.StateKey || len(op.Value) > limit.StateValue {
		return fmt.Errorf("the state store takes keys of up to %d bytes, and values of up to %d MiB", limit.StateKey, limit.StateValue>>20)
	}
	const longest = math.MaxInt64 / int64(time.Millisecond)
	ttl := time.Duration(min(max(op.TtlMs, -longest), longest)) * time.Millisecond
	switch op.Operation {
	case protocol.State_OPERATION_GET:
		value, found, err := bucket.Get(ctx, op.Key)
		if found {
			reply.Entries = []*protocol.Reply_Entry{{Key: op.Key, Value: value}}
		}
		return err
	case protocol.State_OPERATION_LIST:
		entries, err := bucket.List(ctx, op.Key)
		for _, e := range entries {
			reply.Entries = append(reply.Entries, &protocol.Reply_Entry{Key: e.Key, Value: e.Value})
		}
		return err
	case protocol.State_OPERATION_DELETE:
		return bucket.Delete(ctx, op.Key)
	case protocol.State_OPERATION_SWAP:
		reply.Swapped, err = bucket.Swap(ctx, op.Key, op.Old, op.Value, ttl)
	case protocol.State_OPERATION_ADD:
		reply.Count, err = bucket.Add(ctx, op.Key, op.Delta, ttl)
	default:
		err = errors.ErrUnsupported
	}
	return err
}

// findings holds the keys that have been reported.
type findings struct {
	mu   sync.Mutex
	seen map[[2]string]bool
}

// once calls say unless it was called for this key. It holds others back
// meanwhile, so that nobody goes on before the finding has been logged.
func (all *findings) once(source, key string, say func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.seen[[2]string{source, key}] {
		return
	}
	if all.seen == nil || len(all.seen) >= 1<<16 {
		all.seen = map[[2]string]bool{}
	}
	all.seen[[2]string{source, key}] = true
	say()
}

// report logs a finding, once, and tells the observers.
func (g *Gateway) report(finding *protocol.Finding) {
	first := false
	g.findings.once(finding.Plugin, finding.Key, func() {
		g.Meter.Plugin(finding.Plugin).Findings.Add(1)
		if first = true; g.OnFinding != nil {
			g.OnFinding(finding)
			return
		}
		log := g.Log
		if finding.Plugin != "" {
			log = log.Named(finding.Plugin)
		}
		log.Warn(sdk.Printable(finding.Message))
	})
	if setup := g.Setup(); first && setup != nil {
		setup.Chain.Report(finding)
	}
}

func (g *Gateway) warnOnce(message, server, name string) {
	g.findings.once("", fmt.Sprint(message, server, " ", name), func() { g.Log.Warn(message, "server", server, "name", name) })
}

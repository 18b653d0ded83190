package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
)

// A storedTask lets any replica serve a request about a stateless client's task.
// It holds no claim and no pinned value. Members may be added but never changed.
type storedTask struct {
	Server string `json:"server"`
	// Stays says why only the replica that started the task can serve it.
	Stays string `json:"stays,omitzero"`

	Tool   string            `json:"tool,omitzero"`
	Frame  string            `json:"frame,omitzero"`
	Round  uint32            `json:"round,omitzero"`
	Labels map[string]string `json:"labels,omitzero"`
	Call   *chain.Saved      `json:"call,omitzero"`
}

// sharesTasks reports whether the client's next request may reach another replica.
func (f *frame) sharesTasks() bool { return f.client.Modern && f.client.OriginID == "" }

func (f *frame) storeKey(id string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", f.client.Caller.Subject, f.client.Caller.Claims, id))
	return fmt.Sprintf("%x", sum)
}

func (f *frame) readTask(ctx context.Context, id string) (stored storedTask, err error) {
	g := f.client.gateway
	text, found, err := g.Store.Bucket("tasks", g.Agent).Get(ctx, f.storeKey(id))
	if found {
		err = json.Unmarshal(text, &stored)
	}
	return stored, err
}

// storeTask tells the other replicas of a task, and reports whether they can serve
// it. If the id is that of another server's task, it only returns that server.
func (f *frame) storeTask(ctx context.Context, id string, ex *chain.Exchange, life time.Duration) (shared bool, other string) {
	g := f.client.gateway
	stored := storedTask{Server: ex.Server, Tool: f.call.name, Frame: ex.Frame.Id, Round: ex.Frame.Round, Labels: ex.Frame.Labels, Call: f.setup.Chain.Save(ex)}
	text, err := json.Marshal(stored)
	switch {
	case f.setup.server(ex.Server).URL == "":
		stored.Stays = "its server is a process of that replica"
	case stored.Call == nil:
		stored.Stays = "a check of its result needs a value that a plugin set, and those are never stored"
	case err != nil || len(text) > limit.StateValue:
		stored.Stays = "its call is too large to store"
	}
	if stored.Stays != "" {
		text, _ = json.Marshal(storedTask{Server: ex.Server, Stays: stored.Stays}) // both are valid UTF-8
	}
	before, err := f.readTask(ctx, id)
	if before.Server != "" && before.Server != ex.Server {
		return false, before.Server
	}
	if err == nil {
		err = g.Store.Bucket("tasks", g.Agent).Put(ctx, f.storeKey(id), text, life)
	}
	if err != nil {
		g.Log.Warn("a task cannot be stored, so only this replica knows it", "server", ex.Server, "error", err)
	}
	return err == nil && stored.Stays == "", ""
}

// loadTask returns a task that another replica started, or the zero task. The
// tool and its notes are those of the caller's catalog here.
func (f *frame) loadTask(ctx context.Context, id string) (task, error) {
	stored, err := f.readTask(ctx, id)
	switch {
	case err != nil:
		return task{}, fmt.Errorf("cannot look for the task: %w", err)
	case stored.Stays != "":
		return task{}, wire.Errorf(wire.InvalidParams, "the task is not here: it was started on another replica, or before a restart, and %s", stored.Stays)
	case stored.Call == nil:
		return task{}, nil
	}
	e, err := f.find(ctx, stored.Tool)
	if err != nil {
		return task{}, wire.Errorf(wire.InternalError, "the task's result cannot be checked on this replica: %v", wire.AsError(err))
	} else if e.Server != stored.Server {
		return task{}, nil
	}
	call := f.exchange(wire.CallTool, e.server, "")
	call.Tool, call.Frame = e.Tool, chain.CopyFrame(f.info)
	call.Frame.Id, call.Frame.OriginId, call.Frame.Round, call.Frame.Labels = stored.Frame, stored.Frame, stored.Round, stored.Labels
	stored.Call.Restore(call)
	return task{server: stored.Server, call: call, shared: true, ending: new(ending)}, nil
}

// firstResult reports whether no replica has told its observers of a task's result.
// Without the store, an event is rather repeated than lost.
func (f *frame) firstResult(ctx context.Context, t task) bool {
	if seen := t.observed.Swap(true); seen || !t.shared {
		return !seen
	}
	first, err := f.client.gateway.Store.Bucket("task results").Swap(ctx, t.call.Frame.Id, nil, nil, limit.TaskLife)
	return first || err != nil
}

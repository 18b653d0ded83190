package gateway

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
)

// tasks remembers the call behind each task, so that only its client reaches it,
// and so that its result gets the checks of that call.
type tasks struct {
	mu   sync.Mutex
	byID map[taskKey]task
}

type taskKey struct {
	connection string
	caller     config.Caller
	id         string
}

type task struct {
	server  string
	call    *chain.Exchange
	expires time.Time
	// shared is set if any replica can serve it from the store.
	shared bool
	// connection ends when its client can no longer ask for it. It is nil if the
	// client has none.
	connection context.Context
	*ending
}

// An ending says how a task has ended, if it has.
type ending struct {
	// observed is set once the observers have been told of the result.
	observed, cancelled atomic.Bool
}

func (e *ending) ended() bool { return e.observed.Load() || e.cancelled.Load() }

func (t task) orphaned() bool { return t.connection != nil && t.connection.Err() != nil }

// sweep forgets the tasks that nobody will ask for again, since each keeps its call.
func (all *tasks) sweep() {
	all.mu.Lock()
	defer all.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(all.byID, func(_ taskKey, t task) bool { return t.orphaned() || (t.ended() && now.After(t.expires)) })
}

func (f *frame) taskKey(id string) taskKey {
	return taskKey{f.client.OriginID, f.client.Caller, strings.Clone(id)}
}

// task returns one of the client's tasks, or the zero task.
func (f *frame) task(ctx context.Context, id string) (task, error) {
	if t := f.ownTask(id); t.server != "" || !f.sharesTasks() {
		return t, nil
	}
	return f.loadTask(ctx, id)
}

// ownTask is task, among those that this replica started.
func (f *frame) ownTask(id string) task {
	all := &f.client.gateway.tasks
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[f.taskKey(id)]
}

func (f *frame) trackTask(ctx context.Context, ex *chain.Exchange) {
	about, now := cmp.Or(ex.Result.Get("task"), ex.Result), time.Now()
	life := limit.TaskLife
	if ms := cmp.Or(about.Get("ttlMs"), about.Get("ttl")).Int(); ms > 0 && ms < life.Milliseconds() {
		life = time.Duration(ms)*time.Millisecond + time.Minute
	}
	id, shared, other := about.Get("taskId").Text(), false, ""
	if f.sharesTasks() {
		shared, other = f.storeTask(ctx, id, ex, life)
	}
	all, key := &f.client.gateway.tasks, f.taskKey(id)
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[taskKey]task{}
	}
	if len(all.byID) >= limit.Tasks {
		maps.DeleteFunc(all.byID, func(_ taskKey, t task) bool { return now.After(t.expires) || t.ended() || t.orphaned() || t.shared })
	}
	if t := all.byID[key]; t.server != ex.Server && now.Before(t.expires) {
		other = t.server
	}
	switch {
	case other != "":
		ex.Respond(ctx, "", wire.Errorf(wire.InternalError, "server %q started a task with the id of one of server %q", ex.Server, other))
	case len(all.byID) >= limit.Tasks:
		ex.Respond(ctx, "", wire.Errorf(wire.InternalError, "the task was started, but the agent is at its limit of %d tasks", limit.Tasks))
	default:
		t := task{server: ex.Server, call: ex, expires: now.Add(life), shared: shared, ending: new(ending)}
		if f.client.OriginID != "" {
			t.connection = f.client.ctx
		}
		all.byID[key] = t
	}
}

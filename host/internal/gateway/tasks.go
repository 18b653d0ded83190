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
	"github.com/belay-mcp/belay/sdk/rawjson"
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
	// observed is set once the observers have been told of the result.
	observed *atomic.Bool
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
		maps.DeleteFunc(all.byID, func(_ taskKey, t task) bool { return now.After(t.expires) || t.observed.Load() || t.shared })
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
		all.byID[key] = task{ex.Server, ex, now.Add(life), shared, new(atomic.Bool)}
	}
}

// followTask serves a request about a task.
func (f *frame) followTask(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	t, err := f.task(ctx, params.Get("taskId").Text())
	if err != nil {
		return "", err
	}
	server := f.setup.server(t.server)
	if server == nil {
		return "", wire.Errorf(wire.InvalidParams, "unknown task")
	}
	ex := f.exchange(method, server, withoutRoots(server, params))
	return f.relay(ctx, ex, func() (rawjson.Value, error) {
		result, err := f.request(ctx, ex, server, nil)
		if method == "tasks/result" && (err == nil || wire.Code(err) != 0) {
			return f.checkTaskResult(ctx, t, result, err)
		}
		if err != nil {
			return "", err
		}
		return f.checkTaskStatus(ctx, t, result)
	})
}

func (f *frame) checkTaskResult(ctx context.Context, t task, result rawjson.Value, err error) (rawjson.Value, error) {
	call := *t.call
	call.Host = f
	return f.setup.Chain.Late(ctx, call, result, err, f.firstResult(ctx, t)).Response()
}

// checkTaskStatus checks what a task's status holds: its result or error, or
// what it asks of the client.
func (f *frame) checkTaskStatus(ctx context.Context, t task, status rawjson.Value) (rawjson.Value, error) {
	status, err := f.checkTaskQuestions(ctx, t, status)
	if err != nil {
		return "", err
	}
	result, err := wire.Message{Result: status.Get("result"), Error: status.Get("error")}.Outcome()
	if !result.IsObject() && !status.Get("error").IsObject() {
		return status, nil
	}
	if result.IsObject() {
		err = nil
	}
	result, err = f.checkTaskResult(ctx, t, result, err)
	if err != nil {
		return status.With("status", `"failed"`).With("result", "").With("error", rawjson.Value(wire.AsError(err))), nil
	}
	return status.With("status", `"completed"`).With("error", "").With("result", result), nil
}

// checkTaskQuestions takes what a task asks through the request hooks. The answers
// come in a request of their own, so these exchanges have no response.
func (f *frame) checkTaskQuestions(ctx context.Context, t task, status rawjson.Value) (rawjson.Value, error) {
	count := 0
	for key, request := range status.Get("inputRequests").Members() {
		method := request.Get("method").Text()
		if count++; count > limit.Asks {
			return "", tooManyQuestions(t.server)
		}
		if f.answersRoots(t.server, method) {
			return "", wire.Errorf(wire.InternalError, "a task of server %q asks for the client's roots, which it is not told", t.server)
		}
		ex, passed := (&caused{frame: f, info: f.info}).exchange(t.server, method, request.Get("params")), false
		ex.Notification = true
		if _, err := f.relay(ctx, ex, func() (rawjson.Value, error) { passed = true; return "", nil }); !passed {
			return "", cmp.Or[error](err, wire.Errorf(wire.InternalError, "a plugin cannot answer what a task of server %q asks", t.server))
		}
		if ex.Edited {
			status = status.WithPath([]string{"inputRequests", key, "params"}, ex.Params)
		}
	}
	return status, nil
}

// checkTaskNotice lets a notification about a task pass only to its own client.
func (f *frame) checkTaskNotice(ctx context.Context, n notice) (rawjson.Value, bool) {
	if !strings.HasPrefix(n.Method, "notifications/tasks") {
		return n.Params, true
	}
	t, err := f.task(ctx, n.Params.Get("taskId").Text())
	if err != nil || t.server != n.server {
		return "", false
	}
	params, err := f.checkTaskStatus(ctx, t, n.Params)
	return params, err == nil
}

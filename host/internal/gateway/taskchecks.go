package gateway

import (
	"cmp"
	"context"
	"strings"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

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
	if status.Get("status").Text() == "cancelled" {
		t.cancelled.Store(true)
	}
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
	if err != nil || t.server == "" || t.server != n.server {
		return "", false
	}
	params, err := f.checkTaskStatus(ctx, t, n.Params)
	return params, err == nil
}

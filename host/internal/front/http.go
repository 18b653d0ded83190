package front

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Handler serves streamable HTTP at /mcp/AGENT, and at /mcp for a single agent.
type Handler struct {
	ending context.Context
	// agent returns the agent of a name, or the only one for "". It may be nil.
	agent func(name string) *gateway.Gateway

	mu          sync.RWMutex
	connections map[string]*connection
}

// NewHandler returns a handler whose long-lived streams end with ctx.
func NewHandler(ctx context.Context, agent func(name string) *gateway.Gateway) *Handler {
	return &Handler{ending: ctx, agent: agent, connections: map[string]*connection{}}
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &reply{w: w}
	defer out.close()
	name, ok := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, "/"), "/mcp")
	if name != "" {
		name, ok = strings.CutPrefix(name, "/")
	}
	g := h.agent(name)
	if !ok || g == nil {
		out.refuse(http.StatusNotFound, "", wire.Errorf(wire.InvalidRequest, "no agent is served here: the path is /mcp/AGENT"))
		return
	}
	c := &connection{gateway: g, caller: gateway.Local, ending: h.ending}
	switch session := r.Header.Get(wire.HeaderSession); {
	case r.Method == http.MethodPost:
		h.post(out, r, c)
	case session == "" || (r.Method != http.MethodGet && r.Method != http.MethodDelete):
		w.Header().Set("Allow", http.MethodPost)
		out.refuse(http.StatusMethodNotAllowed, "", wire.Errorf(wire.InvalidRequest, "send messages with POST"))
	default:
		if c = h.find(out, r, c, ""); c == nil {
			return
		}
		if r.Method == http.MethodDelete {
			h.forget(c)
			c.client.Close()
			w.WriteHeader(http.StatusNoContent)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(h.ending, cancel)()
		if err := errors.Join(out.open(), c.listener.Pump(ctx, out.send)); errors.Is(err, wire.ErrBacklog) {
			g.Log.Warn("closed a client's stream", "error", err)
		}
	}
}

// read reads the body of a POST, or refuses it.
func read(out *reply, r *http.Request) (rawjson.Value, bool) {
	if kind := r.Header.Get("Content-Type"); kind != "application/json" {
		if kind, _, _ = mime.ParseMediaType(kind); kind != "application/json" {
			out.refuse(http.StatusUnsupportedMediaType, "", wire.Errorf(wire.InvalidRequest, "Content-Type must be application/json"))
			return "", false
		}
	}
	text, err := wire.ReadBody(r.Body, r.ContentLength)
	if errors.Is(err, wire.ErrTooLarge) {
		out.refuse(http.StatusRequestEntityTooLarge, "", err)
	} else if err != nil {
		out.refuse(http.StatusBadRequest, "", wire.Errorf(wire.ParseError, "the body is incomplete"))
	}
	return text, err == nil
}

func (h *Handler) post(out *reply, r *http.Request, c *connection) {
	text, ok := read(out, r)
	if !ok {
		return
	}
	m, err := wire.Message{}, error(nil)
	if !text.IsArray() {
		m, err = wire.ParseClient(text)
	}
	ctx := r.Context()
	switch stateful := r.Header.Get(wire.HeaderSession) != "" && r.Header.Get(wire.HeaderVersion) != wire.Modern; {
	case err == nil && opens(m):
		h.open(ctx, out, c, m)
		return
	case stateful:
		if c = h.find(out, r, c, m.ID); c == nil {
			return
		}
		// Before 2026-07-28, a client that disconnects has not cancelled anything.
		ctx = context.Background()
	}
	switch {
	case text.IsArray():
		out.finishText(c.acceptBatch(ctx, text, out.send, r.Header)())
	case err != nil && c.id != "" && m.IsRequest():
		out.finish(http.StatusOK, c.reject(ctx, m, err))
	case err != nil:
		out.finish(http.StatusBadRequest, c.reject(ctx, m, err))
	default:
		response, due := c.accept(ctx, m, out.send, r.Header)()
		switch {
		case due && c.id == "":
			out.finish(status(response), response)
		case due:
			out.finish(http.StatusOK, response)
		case m.IsRequest():
			_ = out.open() // it was cancelled, and gets a stream with no response
		default:
			out.finishText(nil)
		}
	}
}

// status returns the HTTP status that 2026-07-28 gives a response.
func status(response wire.Message) int {
	switch code := response.Error.Get("code").Int(); {
	case code == wire.MethodNotFound:
		return http.StatusNotFound
	case code == wire.HeaderMismatch, code == wire.MissingCapability, code == wire.UnsupportedVersion, wire.Error(response.Error) == errNoMeta:
		return http.StatusBadRequest
	}
	return http.StatusOK
}

// open begins a connection of the older era.
func (h *Handler) open(ctx context.Context, out *reply, c *connection, m wire.Message) {
	c.id = gateway.NewID()
	response := c.initialize(ctx, m, true)
	if response.Error == "" {
		h.mu.Lock()
		h.connections[c.id] = c
		h.mu.Unlock()
		context.AfterFunc(c.client.Context(), func() { h.forget(c) })
		out.w.Header().Set(wire.HeaderSession, c.id)
	} else if c.client != nil {
		c.client.Close()
	}
	out.finish(http.StatusOK, response)
}

func (h *Handler) forget(c *connection) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.connections, c.id)
}

// find returns the connection that a request names, if it is of the same agent
// and caller as the request's own. If not, it refuses the request.
func (h *Handler) find(out *reply, r *http.Request, own *connection, id rawjson.Value) *connection {
	h.mu.RLock()
	c := h.connections[r.Header.Get(wire.HeaderSession)]
	h.mu.RUnlock()
	switch version := r.Header.Get(wire.HeaderVersion); {
	case c == nil || c.gateway != own.gateway || c.caller != own.caller:
		out.refuse(http.StatusNotFound, id, wire.Errorf(wire.InvalidRequest, "unknown %s: send initialize again", wire.HeaderSession))
	case version != "" && !slices.Contains(wire.Legacy, version):
		out.refuse(http.StatusBadRequest, id, wire.Errorf(wire.InvalidRequest, "this connection does not speak MCP %.40q", version))
	default:
		return c
	}
	return nil
}

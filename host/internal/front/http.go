package front

import (
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/auth"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Handler serves streamable HTTP at /mcp/AGENT, and at /mcp for a single agent.
type Handler struct {
	ending  context.Context
	site    Site
	current func() *Served
	log     hclog.Logger
	// cipher seals tickets.
	cipher cipher.AEAD

	mu sync.Mutex
	// connections are found by their tickets.
	connections map[string]*connection
	deleted     deleted
}

// NewHandler returns a handler whose long-lived streams end with ctx. It must
// stand behind the site's [Site.Guard].
func NewHandler(ctx context.Context, site Site, current func() *Served, store *state.Store, log hclog.Logger) (*Handler, error) {
	aead, err := store.Cipher(ctx, "connections")
	if err != nil {
		return nil, fmt.Errorf("cannot read the key for %s: %w", wire.HeaderSession, err)
	}
	return &Handler{
		ending: ctx, site: site, current: current, log: log, cipher: aead,
		connections: map[string]*connection{}, deleted: deleted{made: map[string]int64{}},
	}, nil
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out, served := &reply{w: w}, h.current()
	defer out.close()
	if h.describe(out, r, served) {
		return
	}
	if r.URL.Path == "/metrics" {
		h.metrics(out, r, served)
		return
	}
	who, g, err := h.admit(served, r)
	if err != nil {
		h.turnAway(out, r, served, err)
		return
	}
	if served.Auth.Required() {
		r = r.WithContext(auth.WithIdentity(r.Context(), who))
	}
	c := &connection{gateway: g, caller: who.Caller, ending: h.ending, overHTTP: true, traffic: &traffic{}}
	switch {
	case r.Method == http.MethodPost:
		h.post(out, r, c)
	case r.Header.Get(wire.HeaderSession) == "" || (r.Method != http.MethodGet && r.Method != http.MethodDelete):
		w.Header().Set("Allow", http.MethodPost)
		out.refuse(http.StatusMethodNotAllowed, "", wire.Errorf(wire.InvalidRequest, "send messages with POST"))
	default:
		if c = h.find(out, r, c, ""); c == nil {
			return
		}
		defer h.release(c)
		if r.Method == http.MethodDelete {
			h.end(c)
			w.WriteHeader(http.StatusNoContent)
			return
		}
		ctx, cancel := h.whileAdmitted(r, c)
		defer cancel()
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
		defer h.release(c)
		if h.refuseStray(out, r, c, m) {
			return
		}
		// Before 2026-07-28, a client that disconnects has not cancelled anything.
		ctx = context.WithoutCancel(ctx)
	case m.Method == wire.Listen || text.IsArray():
		ending, cancel := h.whileAdmitted(r, c)
		defer cancel()
		c.ending = ending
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

package front

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/auth"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Callbacks is where reentrant servers call back. It has a loopback port of its
// own, so that it also works while Belay serves stdio or runs an agent.
type Callbacks struct {
	log  hclog.Logger
	ctx  context.Context
	stop context.CancelFunc
	done sync.WaitGroup

	mu    sync.Mutex
	url   string
	nests map[string]*gateway.Nest
}

// NewCallbacks returns callbacks that listen once the first is opened.
func NewCallbacks(log hclog.Logger) *Callbacks {
	c := &Callbacks{log: log, nests: map[string]*gateway.Nest{}}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close stops listening.
func (c *Callbacks) Close() {
	c.stop()
	c.done.Wait()
}

// Open returns the URL and a token that lead into a call until it ends.
func (c *Callbacks) Open(nest *gateway.Nest) (rawjson.Value, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.url == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		c.url = "http://" + listener.Addr().String() + "/mcp"
		c.done.Go(func() { _ = Serve(c.ctx, listener, Site{}.Guard(c, func() bool { return false }), c.log) })
	}
	token := rand.Text()
	c.nests[token] = nest
	context.AfterFunc(nest.Context(), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.nests, token)
	})
	return `{"url":` + rawjson.String(c.url) + `,"token":` + rawjson.String(token) + `}`, nil
}

// ServeHTTP serves both eras with no state but the token's.
func (c *Callbacks) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	out := &reply{w: w}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	c.mu.Lock()
	nest := c.nests[token]
	c.mu.Unlock()
	if nest == nil || nest.Context().Err() != nil {
		w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
		out.refuse(http.StatusUnauthorized, "", wire.Errorf(wire.InvalidRequest, "the token is not that of an open call"))
		return
	}
	if r.Method != http.MethodPost {
		out.plain(http.StatusMethodNotAllowed)
		return
	}
	text, ok := read(out, r)
	if !ok {
		return
	}
	m, err := wire.ParseClient(text)
	if err != nil {
		out.refuse(http.StatusBadRequest, m.ID, err)
		return
	}
	if !m.IsRequest() {
		out.finishText(nil)
		return
	}
	params, meta := splitMeta(m.Params)
	request := &gateway.Request{Method: m.Method, Params: params}
	ctx := auth.WithIdentity(r.Context(), auth.IdentityOf(nest.Context()))
	var result rawjson.Value
	switch {
	case m.Method == wire.Listen:
		err = wire.Errorf(wire.MethodNotFound, "there is nothing to listen to inside a call")
	case meta.modern():
		result, err = doModern(ctx, nest.Do, request)
	default:
		result, err = nest.Do(ctx, request)
	}
	if err == nil && (m.Method == wire.Initialize || m.Method == wire.Discover) {
		for _, feature := range wire.Features {
			result = result.WithPath([]string{"capabilities", feature.Capability, "listChanged"}, "")
		}
		result = result.WithPath([]string{"capabilities", "resources", "subscribe"}, "")
	}
	if m.Method == wire.Initialize {
		result = welcome(result, params)
	}
	out.finish(http.StatusOK, wire.Response(m.ID, result, err))
}

package front

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A stray is a client's answer that reached another replica than the one that
// asked. That replica refuses it and leaves word in the store, so that the work
// which waits for it fails instead of hanging.
var errStray = wire.Errorf(wire.InternalError,
	"the client's answer reached another replica than the one that asked; have the balancer route by %s", wire.HeaderSession)

var (
	lastAsk atomic.Int64
	askID   = regexp.MustCompile(`^([0-9a-f]{24})-[0-9]{1,19}$`)
)

// newAskID names the replica, so that no other takes the answer for one of its own.
func newAskID() rawjson.Value {
	return rawjson.String(replica + "-" + strconv.FormatInt(lastAsk.Add(1), 10))
}

// refuseStray refuses m if it is a stray, and reports whether it is.
func (h *Handler) refuseStray(out *reply, r *http.Request, c *connection, m wire.Message) bool {
	if m.Method != "" {
		return false
	}
	if parts := askID.FindStringSubmatch(m.ID.Text()); parts == nil || parts[1] == replica {
		return false
	}
	c.gateway.Log.Warn("refused an answer", "error", errStray)
	if err := c.gateway.Store.Bucket("strays").Put(r.Context(), c.id+m.ID.Text(), []byte("seen"), time.Minute); err != nil {
		c.gateway.Log.Warn("cannot tell the replica that asked", "error", err)
	}
	out.refuse(http.StatusConflict, "", errStray)
	return true
}

// strayed returns a channel that is closed if another replica gets the answer to
// a request before ctx ends.
func (c *connection) strayed(ctx context.Context, id rawjson.Value) <-chan struct{} {
	found := make(chan struct{})
	go func() {
		for c.overHTTP {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
			if _, seen, _ := c.gateway.Store.Bucket("strays").Get(ctx, c.id+id.Text()); seen {
				close(found)
				return
			}
		}
	}()
	return found
}

package front

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/belay-mcp/belay/host/internal/auth"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// replica names this process among those that share a store.
var replica = gateway.NewID()

// A ticket is what an Mcp-Session-Id holds, sealed: all that another replica needs
// to answer plain calls on the same connection, without asking the store.
type ticket struct {
	ID           string        `json:"id"`
	Replica      string        `json:"by"`
	Made         int64         `json:"at"`
	Capabilities rawjson.Value `json:"can,omitzero"`
}

// holder binds a ticket to its agent, and to the subject and lasting claims of the
// request that ctx is for.
func (c *connection) holder(ctx context.Context) []byte {
	var lasting rawjson.Value
	if who := auth.IdentityOf(ctx); who != nil {
		lasting = who.Lasting
	}
	return fmt.Appendf(nil, "%q %q %q", c.gateway.Agent, c.caller.Subject, lasting)
}

// issue gives a new connection its ticket.
func (h *Handler) issue(ctx context.Context, c *connection) {
	t := ticket{ID: c.id, Replica: replica, Made: time.Now().Unix()}
	// Proxies limit a header's size. Plain calls work without the capabilities.
	if len(c.client.Capabilities) <= limit.TicketCapabilities {
		t.Capabilities = c.client.Capabilities
	}
	plain, err := json.Marshal(t)
	if err != nil {
		t.Capabilities = ""
		plain, _ = json.Marshal(t) // nothing else in it comes from the client
	}
	c.ticket, c.made = base64.RawURLEncoding.EncodeToString(h.cipher.Seal(nil, nil, plain, c.holder(ctx))), t.Made
}

// redeem opens a ticket, if it was issued to the agent and caller of c.
func (h *Handler) redeem(ctx context.Context, text string, c *connection) (t ticket, ok bool) {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err != nil {
		return t, false
	}
	plain, err := h.cipher.Open(nil, nil, sealed, c.holder(ctx))
	return t, err == nil && json.Unmarshal(plain, &t) == nil
}

// deleted remembers the connections that clients have ended here, so that their
// tickets are not taken up again. Handler.mu guards it.
type deleted struct {
	made map[string]int64
	// horizon is when the newest of those that it had to forget was made.
	horizon int64
}

func (d *deleted) add(c *connection) {
	if len(d.made) >= limit.Deleted {
		for _, made := range d.made {
			d.horizon = max(d.horizon, made)
		}
		clear(d.made)
	}
	d.made[c.id] = c.made
}

// usable reports whether a connection that this replica does not have can be made
// from its ticket. One that began here has ended.
func (d *deleted) usable(t ticket) bool {
	_, gone := d.made[t.ID]
	return !gone && t.Replica != replica && t.Made > d.horizon && time.Since(time.Unix(t.Made, 0)) < limit.Ticket
}

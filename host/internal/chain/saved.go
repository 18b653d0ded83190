package chain

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Saved is what [Chain.Late] needs of a call on another host. It is stored, so
// members may be added but never changed.
type Saved struct {
	Start time.Time `json:"start"`
	// Params are the caller's own.
	Params []byte      `json:"params"`
	Steps  []savedStep `json:"steps,omitempty"`
}

type savedStep struct {
	Plugin string `json:"plugin"`
	// Params are empty if they are the caller's.
	Params []byte `json:"params,omitempty"`
	Carry  []byte `json:"carry,omitempty"`
}

// Save returns the part of a call that the checks of its response need. It never
// holds a value that a plugin has set, since that may be a pinned one, and so it
// is nil if a check would need such a value.
func (c *Chain) Save(ex *Exchange) *Saved {
	original := cmp.Or(ex.original, ex.Params)
	saved := &Saved{Start: ex.start, Params: original.Bytes()}
	for i, at := range ex.steps {
		switch {
		case at.params == original:
			saved.Steps = append(saved.Steps, savedStep{Plugin: at.plugin, Carry: at.carry})
		case partOf(at.params, original):
			saved.Steps = append(saved.Steps, savedStep{at.plugin, at.params.Bytes(), at.carry})
		case at.carry != nil || c.down[i].tellsApart(ex, &at, original):
			return nil
		}
	}
	return saved
}

// partOf reports whether v is whole with at most some members removed.
func partOf(v, whole rawjson.Value) bool {
	if v == whole || !v.IsObject() || !whole.IsObject() {
		return v == whole
	}
	members := map[string]rawjson.Value{}
	for key, value := range whole.Members() {
		members[key] = value
	}
	for key, value := range v.Members() {
		if !partOf(value, members[key]) {
			return false
		}
	}
	return true
}

// tellsApart reports whether the plugin would notice, at the response, if it were
// given other params in place of those that reached it.
func (s *Stage) tellsApart(ex *Exchange, at *step, other rawjson.Value) bool {
	roles := []protocol.Subscription_Role{protocol.Subscription_ROLE_RESPONSE_HOOK, protocol.Subscription_ROLE_OBSERVER}
	return slices.ContainsFunc(roles, func(role protocol.Subscription_Role) bool {
		sub := s.subscription(role, ex, at)
		return sub != nil && !bytes.Equal(narrow(at.params, sub.Params), narrow(other, sub.Params))
	})
}

// Restore makes ex the call that was saved.
func (s *Saved) Restore(ex *Exchange) {
	ex.Params = rawjson.Own(s.Params)
	ex.original, ex.start = ex.Params, s.Start
	for _, at := range s.Steps {
		ex.steps = append(ex.steps, step{plugin: at.Plugin, params: cmp.Or(rawjson.Own(at.Params), ex.Params), carry: at.Carry})
	}
}

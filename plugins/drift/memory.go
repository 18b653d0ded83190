package drift

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// The records of all subjects are spread over a fixed number of keys, so that a
// listing of any size takes a bounded number of trips to the store.
const (
	groupPrefix = "definitions/"
	groups      = 32
)

func groupKey(s subject) string {
	return fmt.Sprint(groupPrefix, crc32.ChecksumIEEE([]byte(s.Server+"\x00"+s.Tool))%groups)
}

// record is what the store holds of one subject's definitions.
type record struct {
	Subject subject `json:"subject"`
	// Known are the digests of the definitions that were learned, and Last is the
	// latest of those.
	Known []string      `json:"known"`
	Last  rawjson.Value `json:"last"`
	// Blocked is the latest that was withheld, and waits for `belay drift accept`.
	Blocked rawjson.Value `json:"blocked,omitzero"`
}

func (r *record) learn(definition rawjson.Value) {
	r.Known, r.Last = withVariant(r.Known, digest(string(definition))), definition
	if r.Blocked == definition {
		r.Blocked = ""
	}
}

// memory judges offers by what the store remembers, when there is no lock file.
type memory struct{ config }

func (m memory) judge(ctx context.Context, offers []offer) (refusals, error) {
	byKey := map[string][]offer{}
	for _, o := range offers {
		key := groupKey(o.subject)
		byKey[key] = append(byKey[key], offer{o.subject, o.canonical()})
	}
	var mu sync.Mutex
	refused := refusals{}
	var work errgroup.Group
	for key, group := range byKey {
		work.Go(func() error {
			var blocked []subject
			_, err := update(ctx, m.State, key, func(records *[]*record) (changed bool, err error) {
				blocked, changed, err = m.enter(ctx, records, group)
				return changed, err
			})
			mu.Lock()
			defer mu.Unlock()
			for _, s := range blocked {
				refused[s] = "its definition changed: see `belay drift diff`, and allow it with " + s.acceptCommand()
			}
			return err
		})
	}
	return refused, work.Wait()
}

// enter reports the canonical offers that have changed, and enters them in the
// records of their group.
func (m memory) enter(ctx context.Context, records *[]*record, offers []offer) (blocked []subject, changed bool, err error) {
	until := time.Now().Add(storePatience)
	index := make(map[subject]*record, len(*records))
	for _, r := range *records {
		index[r.Subject] = r
	}
	for _, o := range offers {
		r, sum := index[o.subject], digest(string(o.definition))
		switch {
		case r == nil:
			r = &record{Subject: o.subject}
			r.learn(o.definition)
			*records, index[o.subject], changed = append(*records, r), r, true
		case slices.Contains(r.Known, sum):
		case m.OnDefinition == warn:
			err = m.announce(ctx, until, o.finding("changed "+sum, change{o.subject, r.Last, o.definition}.summary()))
			r.learn(o.definition)
			changed = true
		default:
			err = m.announce(ctx, until, o.finding("blocked "+sum,
				change{o.subject, r.Last, o.definition}.summary()+m.consequence("withheld until "+o.acceptCommand())))
			changed = changed || r.Blocked != o.definition
			r.Blocked, blocked = o.definition, append(blocked, o.subject)
		}
		if err != nil {
			return nil, false, err
		}
	}
	return blocked, changed, nil
}

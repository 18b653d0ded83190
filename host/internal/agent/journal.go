package agent

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/host/internal/state"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A run is stored in the bucket ("run", ID): a head, a lease, and its steps in
// order. Later builds read these, so members may be added but never changed.
const (
	version    = 1
	headKey    = "head"
	stepPrefix = "step/"

	// keep is how long a run lasts after it was last opened. Its steps last a
	// little longer than its head, so no run is ever found with a gap.
	keep      = 30 * 24 * time.Hour
	keepSteps = keep + time.Hour
	writeTime = 30 * time.Second
)

type head struct {
	Version int    `json:"version"`
	Agent   string `json:"agent"`
	// Model is the value of --model.
	Model string `json:"model,omitzero"`
}

// A step is a turn, if there is one, and the run's totals after it.
type step struct {
	Turn     rawjson.Value `json:"turn,omitzero"`
	Usage    model.Usage   `json:"usage,omitzero"`
	Troubles troubles      `json:"troubles,omitempty"`
}

var asWritten = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// A journal is a run in the state store.
type journal struct {
	id     string
	bucket state.Bucket
	lease  *lease
	steps  int
}

func newJournal(store *state.Store, id string) *journal {
	return &journal{id: id, bucket: store.Bucket("run", id)}
}

func stepKey(n int) string { return fmt.Sprintf("%s%09d", stepPrefix, n) }

// find returns the head of a run that the agent can resume.
func (j *journal) find(ctx context.Context, agent string) (h head, err error) {
	text, found, err := j.bucket.Get(ctx, headKey)
	switch {
	case err != nil:
		return h, err
	case !found:
		return h, SetupError{fmt.Errorf("no run %q is stored here: check the id, -c and --state; a run is kept for %d days", j.id, keep/(24*time.Hour))}
	case json.Unmarshal(text, &h) != nil || h.Version != version:
		return h, fmt.Errorf("run %s is stored in a form that this version of Belay cannot read", j.id)
	case h.Agent != agent:
		return h, SetupError{fmt.Errorf("run %s belongs to another agent: add -a %s", j.id, h.Agent)}
	}
	return h, nil
}

// open takes the run for this process, and returns its steps so far.
func (j *journal) open(ctx context.Context, h head) (steps []step, err error) {
	if j.lease, err = takeLease(ctx, j.bucket); err != nil {
		return nil, fmt.Errorf("cannot open run %s: %w", j.id, err)
	}
	defer func() {
		if err != nil {
			j.close()
		}
	}()
	entries, err := j.bucket.List(ctx, stepPrefix)
	if err != nil {
		return nil, err
	}
	j.steps, steps = len(entries), make([]step, len(entries))
	for i, entry := range entries {
		if entry.Key != stepKey(i) || json.Unmarshal(entry.Value, &steps[i], asWritten) != nil {
			return nil, fmt.Errorf("run %s cannot be resumed: its step %d is damaged", j.id, i+1)
		}
		if err := j.bucket.Put(ctx, entry.Key, entry.Value, keepSteps); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(h, asWritten)
	if err != nil {
		return nil, err
	}
	return steps, j.bucket.Put(ctx, headKey, text, keep)
}

// add stores a step, also of a run that is being cancelled. Only one process can
// store each, so one that lost its lease unawares still makes no call.
func (j *journal) add(turn *model.Turn, s step) error {
	if turn != nil {
		text, err := turn.Encode()
		if err != nil {
			return err
		}
		s.Turn = rawjson.Own(text)
	}
	text, err := json.Marshal(s, asWritten)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTime)
	defer cancel()
	first, err := j.bucket.Swap(ctx, stepKey(j.steps), nil, text, keepSteps)
	if err != nil {
		return err
	} else if !first {
		return errTakenOver
	}
	j.steps++
	return nil
}

func (j *journal) close() { j.lease.release() }

// record stores a step, and adds its turn, if it has one, to the conversation.
func (r *Run) record(turn *model.Turn) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.journal != nil && (turn != nil || r.journal.lease.held.Err() == nil) {
		if err := r.journal.add(turn, step{Usage: r.usage, Troubles: r.monitor.lasting()}); err != nil {
			return fmt.Errorf("cannot store the run: %w", err)
		}
	}
	if turn != nil {
		r.remember(*turn)
	}
	return nil
}

func (r *Run) remember(turn model.Turn) {
	switch r.turns = append(r.turns, turn); turn.Role {
	case model.RoleUser:
		r.asked = 0
	case model.RoleAssistant:
		r.asked++
	}
}

// replay brings the run to where its stored steps end, and returns the calls that
// were in flight then.
func (r *Run) replay(steps []step) ([]model.Call, error) {
	for _, s := range steps {
		if r.usage = s.Usage; s.Turn.Exists() {
			turn, err := model.DecodeTurn(s.Turn.Bytes())
			if err != nil {
				return nil, err
			}
			r.remember(turn)
		}
	}
	return r.closeOpenCalls()
}

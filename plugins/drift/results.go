package drift

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

const baselinePrefix = "results/"

// baseline is what the store holds of one tool's results.
type baseline struct {
	Subject subject `json:"subject"`
	Known   traits  `json:"known"`
	// Errors were reported of error results, which teach nothing.
	Errors traits `json:"errors,omitzero"`
	// Blocked wait for `belay drift accept`.
	Blocked traits `json:"blocked,omitzero"`
}

func baselineKey(s subject) string { return fmt.Sprintf("%s%q/%q", baselinePrefix, s.Server, s.Tool) }

// results checks the results of calls against their baselines.
type results struct {
	config
	tools sync.Map // subject to *cachedBaseline
}

// cachedBaseline may lag behind the store. A baseline only grows, so what the
// copy knows is known.
type cachedBaseline struct {
	atomic.Pointer[baseline]
	// turn is held on the way to the store, for which no known result waits.
	turn sync.Mutex
}

func (r *results) knows(cached *cachedBaseline, seen sighting) bool {
	b := cached.Load()
	return b != nil && len(r.news(*b, seen)) == 0
}

// check reports and learns what is new in a result, or denies it under "block".
func (r *results) check(ctx context.Context, e *sdk.Exchange) error {
	if e.Outcome != sdk.OutcomeOK && e.Outcome != sdk.OutcomeError || !r.watches(e.Server) || slices.Contains(r.Ignore, e.Tool) {
		return nil
	}
	seen := sighting{subject{e.Server, e.Tool}, traitsOf(e.Result()), e.Result().Get("isError").Bool(), &e.Frame}
	if seen.failed {
		seen.traits = seen.traits.without(traits{{contentType, "text"}})
	}
	if len(seen.traits) == 0 {
		return nil
	}
	entry, ok := r.tools.Load(seen.subject)
	if !ok {
		entry, _ = r.tools.LoadOrStore(seen.subject, new(cachedBaseline))
	}
	cached := entry.(*cachedBaseline)
	if r.knows(cached, seen) {
		return nil
	}
	cached.turn.Lock()
	defer cached.turn.Unlock()
	if r.knows(cached, seen) {
		return nil
	}

	var reported traits
	current, err := update(ctx, r.State, baselineKey(seen.subject), func(b *baseline) (bool, error) {
		return r.learn(ctx, b, seen, &reported)
	})
	if err != nil {
		return err
	}
	cached.Store(&current)
	if r.OnResult == block && len(current.Known) > 0 && len(r.news(current, seen)) > 0 {
		// The model reads this, so it quotes nothing of the result.
		return sdk.Deny("the call ran, but its result was blocked: it has a content type, link origin or MIME type "+
			"that is new for this tool. A person can allow it with %s.", seen.acceptCommand())
	}
	return nil
}

// sighting is what drift reads of one result.
type sighting struct {
	subject
	traits traits
	failed bool
	frame  *sdk.Frame
}

// news returns the traits of a result that call for a warning or a denial.
func (r *results) news(b baseline, seen sighting) traits {
	fresh := seen.traits.without(b.Known)
	switch {
	case r.OnResult == block:
		return fresh
	case seen.failed:
		return b.Errors.fitting(b.Known.fitting(fresh))
	default:
		return b.Known.fitting(fresh)
	}
}

// learn reports what is new in a result and enters it in b. It may be called
// again with a later b, and then leaves out what it has reported.
func (r *results) learn(ctx context.Context, b *baseline, seen sighting, reported *traits) (changed bool, err error) {
	first := len(b.Known) == 0 && !seen.failed
	set, what, end := &b.Known, "returned", ""
	switch {
	case first:
	case r.OnResult == block && len(b.Known) > 0: // or accepting an error would set the baseline
		set, what, end = &b.Blocked, "returned", r.consequence("such results are blocked until "+seen.acceptCommand())
	case seen.failed:
		set, what = &b.Errors, "returned an error with"
	}
	fresh := set.fitting(r.news(*b, seen))
	if len(fresh) == 0 {
		return false, nil
	}
	var findings []sdk.Finding
	if !first && len(fresh.without(*reported)) > 0 {
		findings = append(findings, seen.finding(fmt.Sprintf("%s %q%s", what, fresh, end),
			fmt.Sprintf("%s %s %s%s", seen.subject, what, fresh.against(b.Known), end)))
		*reported = fresh
	}
	b.Subject, *set = seen.subject, set.with(fresh)
	for _, kind := range kinds {
		if r.OnResult == warn && fresh.of(kind) != nil && len(set.of(kind)) >= maxTraits {
			findings = append(findings, seen.finding(what+" many "+kind,
				fmt.Sprintf("%s %s %d different %ss, and further ones will not be reported", seen.subject, what, maxTraits, kind)))
		}
	}
	for _, finding := range findings {
		finding.Frame = *seen.frame
		if err := r.announce(ctx, time.Now().Add(storePatience), finding); err != nil {
			return false, err
		}
	}
	return true, nil
}

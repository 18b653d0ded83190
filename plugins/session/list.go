package session

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// summary is a session as `list` shows it. Agent and Caller are those of its
// first event.
type summary struct {
	SessionID string    `json:"session_id"`
	Agent     string    `json:"agent"`
	Caller    string    `json:"caller"`
	First     time.Time `json:"first"`
	Last      time.Time `json:"last"`
	Calls     int       `json:"calls"`
	Errors    int       `json:"errors"`
	Denied    int       `json:"denied"`
	Findings  int       `json:"findings"`

	// marks has a word for each event: a hash that its repeats share, with its kind
	// in the low bits. Sorted, they can be counted once each.
	marks []uint64
}

// The kinds of event. Of several for one call, the greatest counts.
const (
	kindCall = iota
	kindError
	kindDenied
	kindFinding
	kindMask = 3
)

func list(ctx context.Context, c config, run *sdk.Run) error {
	c.noteOutput(run)
	flags, asJSON := newFlags()
	limit := flags.Int("limit", 20, "")
	if err := flags.Parse(run.Args); err != nil || flags.NArg() > 0 || *limit < 1 {
		return sdk.Usage("usage: belay session list [--limit N] [--json], where N is at least 1")
	}
	sessions, err := summarize(ctx, c.eventsDir(), *limit)
	if err != nil {
		return err
	}
	if *asJSON {
		return printJSON(run, sessions)
	}
	if len(sessions) == 0 {
		fmt.Fprintf(run.Stderr, "No sessions are recorded in %s.\n", sdk.Printable(c.eventsDir()))
		return nil
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SESSION\tLAST\tAGENT\tCALLER\tCALLS\tERRORS\tDENIED\tFINDINGS")
	for _, s := range sessions {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%d\t%d\t%d\n", sdk.Printable(s.SessionID), s.Last.Local().Format(time.DateTime),
			cell(s.Agent), cell(s.Caller), s.Calls, s.Errors, s.Denied, s.Findings)
	}
	_ = table.Flush() // a Builder never fails
	_, err = fmt.Fprint(run.Stdout, out.String())
	return err
}

// summarize returns the latest sessions, the last first. It reads the trail twice,
// so that it holds nothing for a session that it does not return.
func summarize(ctx context.Context, dir string, limit int) ([]*summary, error) {
	sessions, err := latest(ctx, dir, limit)
	if err != nil {
		return nil, err
	}
	seed := maphash.MakeSeed()
	err = scan(ctx, dir, func(line rawjson.Value) {
		if s := sessions[line.Get("session_id").Text()]; s != nil && whole(line) {
			s.add(line, seed)
		}
	})
	for _, s := range sessions {
		s.count()
	}
	return lastFirst(sessions), err
}

func latest(ctx context.Context, dir string, limit int) (map[string]*summary, error) {
	sessions := map[string]*summary{}
	var floor time.Time // no session that ends before this is among the latest
	trim := func() {
		if sorted := lastFirst(sessions); len(sorted) > limit {
			floor = sorted[limit-1].Last
			for _, s := range sorted[limit:] {
				delete(sessions, s.SessionID)
			}
		}
	}
	err := scan(ctx, dir, func(line rawjson.Value) {
		at, id := timeOf(line), line.Get("session_id").Text()
		s := sessions[id]
		if id == "" || !at.After(floor) || s != nil && !at.After(s.Last) || !whole(line) {
			return
		}
		if s == nil {
			s = &summary{SessionID: strings.Clone(id)}
			sessions[s.SessionID] = s
		}
		if s.Last = at; len(sessions)/2 > limit {
			trim()
		}
	})
	trim()
	return sessions, err
}

// whole reports whether a line was written to its end. The usual ending settles
// it at once, since nothing else in a line without objects in it looks the same.
func whole(line rawjson.Value) bool {
	if strings.HasSuffix(string(line), `,"outcome":"ok"}`) && strings.Count(string(line), "{") == 1 {
		return true
	}
	return jsontext.Value(line.Bytes()).IsValid(lenient())
}

func timeOf(line rawjson.Value) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, line.Get("time").Text())
	return at
}

func lastFirst(sessions map[string]*summary) []*summary {
	return slices.SortedFunc(maps.Values(sessions), func(a, b *summary) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.SessionID, b.SessionID))
	})
}

func (s *summary) add(line rawjson.Value, seed maphash.Seed) {
	if at := timeOf(line); len(s.marks) == 0 || at.Before(s.First) {
		s.First, s.Agent, s.Caller = at, strings.Clone(line.Get("agent").Text()), strings.Clone(line.Get("caller").Text())
	}
	var identity rawjson.Value
	var kind uint64
	for key, value := range line.Members() {
		switch {
		case key == "call_id":
			identity = value
		case key == "method" && value.Text() == sdk.MethodFinding:
			identity, kind = line, kindFinding
		case key == "outcome" && value.Text() == sdk.OutcomeError:
			kind = kindError
		case key == "outcome" && value.Text() == sdk.OutcomeDenied:
			kind = kindDenied
		}
	}
	s.marks = append(s.marks, maphash.String(seed, string(identity))&^kindMask|kind)
}

func (s *summary) count() {
	slices.Sort(s.marks)
	var kinds [kindMask + 1]int
	for i, mark := range s.marks {
		if i+1 == len(s.marks) || s.marks[i+1]|kindMask != mark|kindMask {
			kinds[mark&kindMask]++
		}
	}
	s.Errors, s.Denied, s.Findings = kinds[kindError], kinds[kindDenied], kinds[kindFinding]
	s.Calls, s.marks = kinds[kindCall]+s.Errors+s.Denied, nil
}

package upstream

import (
	"errors"
	"slices"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Listing is all the pages of one of a server's lists. It is never changed.
type Listing struct {
	Items []rawjson.Value
	// Rest holds the other members of the first page.
	Rest rawjson.Value
	// TTL is the smallest cache hint of its pages, in milliseconds.
	TTL int64
	// Expires is the end of a positive hint, and else zero.
	Expires time.Time
	// Private is set if any page may not be cached for others.
	Private bool

	// What the server says of itself.
	Capabilities rawjson.Value
	Instructions string
	Modern       bool

	// Err says why there is no list.
	Err error
	// Outdated marks a list that may no longer hold, and stands in for a late one.
	Outdated bool

	link    *link
	version uint64
}

// ErrLate is the cause of a listing's Err when nobody waited for the server.
var ErrLate = errors.New("it has not answered yet")

// Current reports whether nothing has happened that could make l wrong.
func (l *Listing) Current() bool {
	return (l.link == nil || l.link.version.Load() == l.version) && (l.Expires.IsZero() || time.Now().Before(l.Expires))
}

// A listKey holds the capabilities because a server may list more to a client
// that can do more.
type listKey struct {
	method       string
	capabilities rawjson.Value
}

// A list is the state of one listing on a link, guarded by link.mu.
type list struct {
	last    *Listing
	running *Fetch
}

// Fetch is a listing on its way. Clients that list at once share one.
type Fetch struct {
	// Done is closed when the listing has come.
	Done chan struct{}
	// Started is when the wait for the server began.
	Started time.Time

	link *link
	list *list
	// Guarded by link.mu.
	version uint64
	listing *Listing
	missed  bool
}

// List starts a listing and returns at once. Unless fresh is set, one that is
// still current will do. The method initialize lists nothing, and only gets
// what the server says of itself.
func (s *Seat) List(method string, params rawjson.Value, fresh bool) *Fetch {
	l, k := s.link, listKey{method, s.capabilities}
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.lists[k]
	if state == nil {
		if len(l.lists) > 256 {
			clear(l.lists)
		}
		state = &list{}
		l.lists[k] = state
	}
	if f := state.running; f != nil && (f.version == l.version.Load() || f.version == 0) {
		return f
	}
	f := &Fetch{Done: make(chan struct{}), Started: time.Now(), link: l, list: state}
	if last := state.last; !fresh && last != nil && last.Current() {
		f.listing = last
		close(f.Done)
		return f
	}
	if l.conn == nil && l.err == nil {
		f.Started = l.since
	}
	state.running = f
	go f.run(method, params, s.capabilities)
	return f
}

// Listing returns the listing if it has come. If not, it returns the one before,
// and the link's clients will hear when the list turns out to have changed.
func (f *Fetch) Listing() *Listing {
	l := f.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.listing != nil {
		return f.listing
	}
	f.missed = true
	listing := Listing{Err: l.server.unavailable(ErrLate), link: l}
	if last := f.list.last; last != nil && last.Err == nil {
		listing = *last
		listing.Outdated = !last.Current()
	}
	listing.version, listing.Expires = l.version.Load(), time.Time{}
	return &listing
}

// retryList is how long a list that failed on a live connection stands.
const retryList = time.Second

func (f *Fetch) run(method string, params, capabilities rawjson.Value) {
	l := f.link
	var listing *Listing
	for range 2 {
		listing = &Listing{link: l, version: l.version.Load()}
		c, err := l.connection(l.ctx)
		if err != nil {
			listing.version, listing.Err = l.downVersion(), l.server.unavailable(err)
			break
		}
		l.mu.Lock()
		f.version = l.version.Load()
		listing.version = f.version
		l.mu.Unlock()
		if err = c.list(listing, method, params, capabilities); err == nil {
			break
		}
		listing.Items, listing.Err, listing.Expires = nil, l.server.unavailable(err), time.Now().Add(retryList)
		if c.ctx.Err() == nil { // else the connection ended under it, and a list is safe to ask for again
			l.server.log.Warn("server could not be listed", "method", method, "error", err)
			break
		}
	}
	if f.keep(listing) {
		l.announce()
	}
	close(f.Done)
}

// downVersion returns the version while the link has no connection.
func (l *link) downVersion() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		return 0
	}
	return l.version.Load()
}

// keep stores the listing, unless a newer one was started, and reports whether
// clients were given a list that has turned out to be wrong.
func (f *Fetch) keep(listing *Listing) (announce bool) {
	l := f.link
	l.mu.Lock()
	defer l.mu.Unlock()
	f.listing = listing
	if f.list.running != f {
		return f.missed
	}
	last := f.list.last
	same := last != nil && (last.Err == nil) == (listing.Err == nil) && slices.Equal(last.Items, listing.Items)
	if same {
		listing.Items = last.Items // catalogs of many clients then hold one copy
	} else if f.missed || (last != nil && last.version == listing.version) {
		if l.version.Add(1) == listing.version+1 {
			listing.version++
		}
	}
	f.list.last, f.list.running = listing, nil
	return f.missed && !same && listing.Err == nil
}

package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/oauth"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A link keeps one connection to a server alive.
type link struct {
	server *Server
	key    key
	ctx    context.Context
	stop   context.CancelFunc

	modern atomic.Bool
	// version grows whenever what the server listed may no longer hold.
	version atomic.Uint64

	// Its users, guarded by server.mu.
	seats  map[*Seat]struct{}
	holder string
	holds  int
	idle   *time.Timer

	mu      sync.Mutex
	conn    *conn
	err     error         // why there is no conn; nil while one is worth waiting for
	changed chan struct{} // closed when conn or err changes
	since   time.Time     // when they last changed
	lists   map[listKey]*list

	watches watches
}

const (
	// steady is how long a connection must last for its end to be no flapping.
	steady = 10 * time.Second
	// brief is the longest delay before a reconnection that callers wait out.
	brief = 500 * time.Millisecond
)

func newLink(s *Server, k key) *link {
	l := &link{server: s, key: k, seats: map[*Seat]struct{}{}, changed: make(chan struct{}), since: time.Now(), lists: map[listKey]*list{}}
	l.ctx, l.stop = context.WithCancel(s.ctx)
	l.idle = time.AfterFunc(limit.ServerIdle, func() { s.retireUnused(l) })
	l.idle.Stop()
	return l
}

func (l *link) unused() bool { return len(l.seats) == 0 && l.holds == 0 }

// private reports whether the server may hold state of one client on this link.
func (l *link) private() bool {
	return l.key.owner != "" && l.server.links[l.server.modernKey(l.key)] != l
}

// run connects, and connects again with a growing delay, until the link stops.
func (l *link) run() {
	defer l.idle.Stop()
	defer l.set(nil, errStopped)
	var delay time.Duration
	for first := true; l.ctx.Err() == nil; first = false {
		c, err := l.connect()
		if err == nil {
			began := time.Now()
			err = l.serve(c, first)
			if time.Since(began) > steady {
				delay = 0
			}
		}
		if l.ctx.Err() != nil {
			return
		}
		if c == nil || delay > brief {
			l.down(err)
		} else {
			l.server.log.Warn("connection lost; connecting again", "error", err)
		}
		l.server.retireUnused(l)
		if oauth.Waiting(err) {
			delay = min(delay, brief)
		}
		pause(l.ctx, delay)
		delay = longer(delay)
	}
}

// serve offers c to callers until it ends.
func (l *link) serve(c *conn, first bool) error {
	l.server.learn(l, c.modern)
	c.serving.Store(true)
	defer context.AfterFunc(l.ctx, c.end)()
	if l.ctx.Err() == nil {
		l.set(c, nil)
	}
	if !first {
		l.server.log.Info("server is back")
		l.announce()
		l.server.running.Go(func() { l.watchAgain(c) })
	}
	<-c.ctx.Done()
	l.set(nil, nil)
	c.transport.close()
	return context.Cause(c.ctx)
}

func (l *link) down(err error) {
	l.mu.Lock()
	known := l.err != nil
	l.mu.Unlock()
	if l.set(nil, err); !known {
		l.server.log.Warn("server is unavailable; its tools are left out until it is back", "error", err)
		if l.version.Load() > 1 {
			l.announce()
		}
	}
}

func (l *link) set(c *conn, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c != nil || l.err == nil {
		l.version.Add(1)
	}
	l.conn, l.err, l.since = c, err, time.Now()
	close(l.changed)
	l.changed = make(chan struct{})
}

// connection returns the live connection, waiting for one that is on its way.
func (l *link) connection(ctx context.Context) (*conn, error) {
	for {
		l.mu.Lock()
		c, err, changed := l.conn, l.err, l.changed
		l.mu.Unlock()
		if err != nil || (c != nil && c.ctx.Err() == nil) {
			return c, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// announce tells the link's clients that any of the lists may have changed.
func (l *link) announce() {
	for _, feature := range wire.Features {
		l.broadcast(feature.Changed, "")
	}
}

func (l *link) broadcast(method string, params rawjson.Value) {
	for _, seat := range l.allSeats() {
		seat.client.Peer.Notify(l.ctx, l.server.name, method, params)
	}
}

func (l *link) allSeats() []*Seat {
	l.server.mu.Lock()
	defer l.server.mu.Unlock()
	return slices.Collect(maps.Keys(l.seats))
}

// owner returns the one client that the link is for, or nil.
func (l *link) owner() *Client {
	if l.key.owner == "" {
		return nil
	}
	if seats := l.allSeats(); len(seats) == 1 && seats[0].client.Connection == l.key.owner {
		return &seats[0].client
	}
	return nil
}

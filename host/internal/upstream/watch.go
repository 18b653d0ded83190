package upstream

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// watches are the resources that a link's clients have subscribed to. The server
// is subscribed once for all who want a resource.
type watches struct {
	// turn is held while the server is asked, and mu while byURI is changed.
	turn, mu sync.Mutex
	byURI    map[string]*watch
}

type watch struct {
	params   rawjson.Value
	watchers map[watcher]struct{}
	conn     *conn
	cancel   func()
}

// A watcher is one listener of a seat's client. Stateless clients have one seat
// together, and each must end only its own subscription.
type watcher struct {
	seat     *Seat
	listener uint64
}

// Subscribe makes the seat's client hear of changes to the resource in params,
// until each listener that it has subscribed for has unsubscribed.
func (s *Seat) Subscribe(ctx context.Context, listener uint64, params rawjson.Value) error {
	all, uri := &s.link.watches, params.Get("uri").Text()
	c, err := s.link.connection(ctx)
	if err != nil {
		return s.server.unavailable(err)
	}
	all.turn.Lock()
	defer all.turn.Unlock()
	w := all.byURI[uri]
	if w == nil {
		w = &watch{params: params, watchers: map[watcher]struct{}{}}
		if err := w.start(ctx, c); err != nil {
			return s.server.explain(err)
		}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byURI == nil {
		all.byURI = map[string]*watch{}
	}
	all.byURI[uri], w.watchers[watcher{s, listener}] = w, struct{}{}
	return nil
}

// Unsubscribe undoes Subscribe.
func (s *Seat) Unsubscribe(listener uint64, uri string) {
	all := &s.link.watches
	all.turn.Lock()
	defer all.turn.Unlock()
	all.remove(uri, watcher{s, listener})
}

func (l *link) unwatchAll(s *Seat) {
	all := &l.watches
	all.turn.Lock()
	defer all.turn.Unlock()
	for uri, w := range all.byURI {
		for who := range w.watchers {
			if who.seat == s {
				all.remove(uri, who)
			}
		}
	}
}

// remove is called with turn held. The server is told when the last has gone.
func (all *watches) remove(uri string, who watcher) {
	w := all.byURI[uri]
	if w == nil {
		return
	}
	all.mu.Lock()
	if delete(w.watchers, who); len(w.watchers) == 0 {
		delete(all.byURI, uri)
	}
	all.mu.Unlock()
	if len(w.watchers) == 0 {
		w.cancel()
	}
}

// watchAgain subscribes a new connection to what the last one was.
func (l *link) watchAgain(c *conn) {
	l.watches.turn.Lock()
	defer l.watches.turn.Unlock()
	for _, w := range l.watches.byURI {
		if w.conn == c {
			continue
		}
		if err := w.start(c.ctx, c); err != nil {
			l.server.log.Warn("a subscription was lost", "error", err)
		}
	}
}

func (w *watch) start(ctx context.Context, c *conn) (err error) {
	uri := w.params.Get("uri")
	if w.conn = c; c.modern {
		w.cancel, err = c.listen(ctx, `{"resourceSubscriptions":[`+uri+`]}`, func() {})
		if err != nil {
			w.cancel()
		}
		return err
	}
	w.cancel = func() { _, _ = c.request(c.ctx, &Request{Method: wire.Unsubscribe, Params: `{"uri":` + uri + `}`}, "") }
	_, err = c.request(ctx, &Request{Method: wire.Subscribe, Params: w.params}, "")
	return err
}

// updated tells those who subscribed to a resource, or to one that holds it.
func (l *link) updated(params rawjson.Value) {
	uri, told := params.Get("uri").Text(), map[*Seat]bool{}
	l.watches.mu.Lock()
	defer l.watches.mu.Unlock()
	for watched, w := range l.watches.byURI {
		if !Covers(watched, uri) {
			continue
		}
		for who := range w.watchers {
			if seat := who.seat; !told[seat] {
				told[seat] = true
				seat.client.Peer.Notify(l.ctx, l.server.name, wire.Updated, params)
			}
		}
	}
}

// Covers reports whether a subscription to watched includes uri.
func Covers(watched, uri string) bool {
	rest, ok := strings.CutPrefix(uri, watched)
	return ok && (rest == "" || strings.HasSuffix(watched, "/") || strings.ContainsRune("/#?", rune(rest[0])))
}

// followChanges asks a stateless server to announce changes to its lists.
func (c *conn) followChanges() {
	var filter rawjson.Object
	for _, feature := range wire.Features {
		if c.modern && c.capabilities.Get(feature.Capability, "listChanged").Bool() {
			filter.Add(feature.Filter, rawjson.True)
		}
	}
	if wanted := filter.Value(); wanted != rawjson.EmptyObject {
		ctx, cancel := context.WithTimeout(c.ctx, time.Second)
		defer cancel()
		_, _ = c.listen(ctx, wanted, func() {
			c.link.version.Add(1)
			c.link.announce()
		})
	}
}

// listen keeps a subscriptions/listen request open until it is cancelled or the
// connection ends, and calls resumed after each gap. It waits, within ctx, for
// the first acknowledgement.
func (c *conn) listen(ctx context.Context, filter rawjson.Value, resumed func()) (cancel func(), err error) {
	life, cancel := context.WithCancel(c.ctx)
	first := make(chan error, 1)
	settle := func(err error) {
		select {
		case first <- err:
		default:
		}
	}
	acknowledged := false
	r := &Request{Method: wire.Listen, Params: `{"notifications":` + filter + `}`, Peer: onNotify(func() {
		if settle(nil); acknowledged {
			resumed()
		}
		acknowledged = true
	})}
	go func() {
		for delay := time.Duration(0); pause(life, delay); delay = longer(delay) {
			began := time.Now()
			_, err := c.request(life, r, rawjson.EmptyObject)
			if settle(err); wire.Code(err) != 0 && !acknowledged {
				return
			}
			if time.Since(began) > steady {
				delay = 0
			}
		}
	}()
	select {
	case err = <-first:
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(c.link.server.spec.Timeout):
		err = errors.New("it did not acknowledge the subscription")
	}
	return cancel, err
}

// onNotify is the peer of a listen request, which gets only acknowledgements.
type onNotify func()

func (f onNotify) Notify(context.Context, string, string, rawjson.Value) { f() }

func (onNotify) Ask(context.Context, string, string, rawjson.Value) (rawjson.Value, error) {
	return "", errors.ErrUnsupported
}

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The targets that the benchmark starts itself.
const direct, baseline, belay = "direct", "baseline", "belay"

// A target is a way for clients to reach the server.
type target struct {
	name string
	// The rest describes a gateway that someone else started.
	url, token string
	pid        int
}

func parseGateway(text string) (t target, err error) {
	for field := range strings.SplitSeq(text, ",") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "name":
			t.name = value
		case "url":
			t.url = value
		case "token":
			t.token = value
		case "pid":
			if t.pid, err = strconv.Atoi(value); err != nil {
				return t, err
			}
		default:
			return t, fmt.Errorf("no field %q", key)
		}
	}
	if t.name == "" || t.name == direct || t.name == baseline || t.name == belay {
		return t, errors.New("it needs a name of its own")
	}
	// A load belongs on one's own machine, and the figures mean nothing across a network.
	u, err := url.Parse(t.url)
	if err != nil || u.Scheme != "http" || u.Port() == "" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return t, errors.New("its url must be on loopback, like http://127.0.0.1:9000/mcp")
	}
	return t, nil
}

// joins reports whether t can take part in a scenario.
func (t target) joins(s scenario) bool {
	if s.onlyBelay() {
		return t.name == belay
	}
	return t.url == "" || !s.stdio && !s.cold && s.server == server{}
}

// A stage is what the targets of one scenario share.
type stage struct {
	*bench
	scenario
	// behind is the server's URL, or its command.
	behind []string
	// folder holds Belay's configuration and state.
	folder string
	// length is that of a round.
	length time.Duration
	login  login
	spans  *sink
}

// An instance is a running target with its clients connected.
type instance struct {
	process *process // nil if someone else started it
	pid     int
	clients []*client
	work    work
	listed  int // bytes of its listing
	// ctx ends when the instance is stopped, or has hung.
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// launch starts a target, and has its clients connect and list its tools.
func (s stage) launch(ctx context.Context, t target) (in *instance, err error) {
	in = &instance{pid: t.pid}
	in.ctx, in.cancel = context.WithCancelCause(ctx)
	defer in.watch(0).Stop()
	switch t.name {
	case direct:
		alone := s.server
		alone.era = "" // nothing bridges the eras here
		in.process, err = start(in.ctx, s.stdio, nil, s.self, alone.command()...)
	case baseline:
		args := []string{"baseline", "-stateless=" + strconv.FormatBool(s.modern)}
		in.process, err = start(in.ctx, s.stdio, nil, s.self, append(args, s.behind...)...)
	case belay:
		var variables []string
		if s.traced {
			variables = s.spans.variables()
		}
		t.token = s.login.token
		in.process, err = start(in.ctx, s.stdio, variables, s.belay, "serve", "-c", s.folder, "--state", s.state())
	}
	if err == nil {
		if in.process != nil {
			in.pid, t.url = in.process.pid, in.process.url()
		}
		err = in.connect(s.scenario, t)
	}
	if err == nil && t.name == belay && s.auth != nil {
		err = checkRefusal(in.ctx, t.url)
	}
	if err != nil {
		return nil, in.stop(err)
	}
	return in, nil
}

func (in *instance) connect(s scenario, t target) error {
	in.work = listing(s, t.name == belay)
	var name string
	for range max(s.clients, 1) {
		c := &client{modern: s.modern, capable: s.capable}
		var err error
		if s.stdio {
			c.wire = newStdioWire(in.process)
		} else if c.wire, err = dial(in.ctx, t, s.modern); err != nil {
			return err
		}
		if err := c.greet(); err != nil {
			return err
		}
		result, _, err := c.request(in.work)
		if err != nil {
			return err
		}
		if name, err = in.work.offeredName(result); err != nil {
			return err
		}
		in.listed = len(result)
		in.clients = append(in.clients, c)
	}
	switch {
	case s.list:
	case s.nested > 0:
		in.work = scripting(s)
	case s.codemode:
		in.work = searching()
	default:
		in.work = calling(s, t.name == belay, name)
	}
	return nil
}

// dial opens a connection that lasts as long as ctx.
func dial(ctx context.Context, t target, modern bool) (wire, error) {
	endpoint, err := url.Parse(t.url)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", endpoint.Host)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return newHTTPWire(conn, endpoint, t.token, modern), nil
}

var errHung = errors.New("it stopped answering")

// watch ends the instance unless the timer is stopped soon after the planned time.
func (in *instance) watch(planned time.Duration) *time.Timer {
	return time.AfterFunc(planned+patience, func() { in.cancel(errHung) })
}

// stop ends the instance, and adds what it knows to the error that led to that, if any.
func (in *instance) stop(err error) error {
	if in.cancel(nil); errors.Is(context.Cause(in.ctx), errHung) {
		err = errors.Join(errHung, err)
	}
	if in.process == nil {
		return err
	}
	in.process.stop()
	return explain(err, &in.process.log)
}

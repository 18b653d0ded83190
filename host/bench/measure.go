package main

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"sync"
	"time"
)

// figures are what one round measured, or the medians of several. Times are in
// seconds and memory in bytes. One that was not measured is NaN.
type figures struct {
	rate, p50, p99 float64
	cpu            float64 // per request
	pss            float64 // as a round ends

	idlePSS, pssGrowth float64
	bytes              float64 // of the listing
}

var nan = math.NaN()

var unmeasured = figures{nan, nan, nan, nan, nan, nan, nan, nan}

// An entrant is one target in one scenario.
type entrant struct {
	target
	figures
	err error

	running  *instance
	rounds   []figures
	requests int // warm-ups included
}

// An outcome is a scenario that has run.
type outcome struct {
	scenario
	entrants []*entrant
	previous *outcome // of the case before it, if that ran
}

func (o outcome) of(name string) figures {
	for _, e := range o.entrants {
		if e.name == name {
			return e.figures
		}
	}
	return unmeasured
}

// failed ignores the other gateways, which have limits of their own.
func (o outcome) failed() bool {
	return slices.ContainsFunc(o.entrants, func(e *entrant) bool { return e.err != nil && (e.name == belay || e.name == direct) })
}

// measure runs one scenario in fresh processes.
func (b *bench) measure(ctx context.Context, sc scenario, length time.Duration) (o outcome, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o.scenario = sc
	s := stage{bench: b, scenario: sc, length: length, behind: append([]string{b.self}, sc.server.command()...)}
	if !sc.server.stdio {
		server, err := start(ctx, false, nil, b.self, sc.server.command()...)
		if err != nil {
			return o, err
		}
		defer server.stop()
		s.behind = []string{server.url()}
	}
	if s.folder, err = os.MkdirTemp(b.dir, ""); err != nil {
		return o, err
	}
	defer func() { _ = os.RemoveAll(s.folder) }()
	if sc.auth != nil {
		if s.login, err = sc.auth(ctx); err != nil {
			return o, err
		}
	}
	if sc.traced {
		s.spans = startSink(ctx)
	}
	if err := s.configure(); err != nil {
		return o, err
	}

	for _, t := range b.targets {
		if t.joins(sc) {
			o.entrants = append(o.entrants, &entrant{target: t, figures: unmeasured})
		}
	}
	// Each round starts with another target, so none always follows the same one's garbage.
	for round := range b.rounds {
		for i := range o.entrants {
			switch e := o.entrants[(round+i)%len(o.entrants)]; {
			case e.err != nil:
			case s.command != nil:
				e.err = s.commandRound(ctx, e)
			case s.cold:
				e.err = s.startRound(ctx, e)
			default:
				e.err = s.loadRound(ctx, e)
			}
		}
	}
	for _, e := range o.entrants {
		s.finish(e)
	}
	return o, ctx.Err()
}

// startRound times whole starts, after one that fills the caches and is not counted.
func (s stage) startRound(ctx context.Context, e *entrant) error {
	var times []time.Duration
	var pss float64
	for until := time.Now().Add(s.length); len(times) < 2 || time.Now().Before(until); {
		began := time.Now()
		in, err := s.launch(ctx, e.target)
		if err != nil {
			return err
		}
		times = append(times, time.Since(began))
		_, pss = usage(in.pid)
		if err := in.stop(nil); err != nil {
			return err
		}
	}
	f := percentiles(times[1:])
	f.pss = pss
	e.rounds = append(e.rounds, f)
	return nil
}

func (s stage) loadRound(ctx context.Context, e *entrant) (err error) {
	if e.running == nil {
		if e.running, err = s.launch(ctx, e.target); err != nil {
			return err
		}
		_, e.idlePSS = usage(e.running.pid)
		e.bytes = float64(e.running.listed)
	}
	in, length, each := e.running, s.length, 3
	if s.calls > 0 {
		length, each = 0, int(math.Ceil(float64(s.calls)/float64(s.rounds*len(in.clients))))
	}
	warmUp, _, err := in.load(s.length/5, 1)
	if err != nil {
		return err
	}
	before, _ := usage(in.pid)
	times, took, err := in.load(length, each)
	if err != nil {
		return err
	}
	after, pss := usage(in.pid)
	f := percentiles(times)
	f.rate, f.cpu, f.pss = float64(len(times))/took.Seconds(), (after-before)/float64(len(times)), pss
	e.rounds = append(e.rounds, f)
	e.requests += len(warmUp) + len(times)
	return nil
}

// load has every client repeat the work for a time, and at least so many times each.
func (in *instance) load(length time.Duration, each int) ([]time.Duration, time.Duration, error) {
	defer in.watch(length + time.Duration(each)*10*time.Millisecond).Stop()
	times, errs := make([][]time.Duration, len(in.clients)), make([]error, len(in.clients))
	began := time.Now()
	var clients sync.WaitGroup
	for i, c := range in.clients {
		clients.Go(func() {
			var own []time.Duration
			for len(own) < each || time.Since(began) < length {
				result, took, err := c.request(in.work)
				if err == nil {
					err = in.work.check(result)
				}
				if err != nil {
					errs[i] = err
					return
				}
				own = append(own, took)
			}
			times[i] = own
		})
	}
	clients.Wait()
	took := time.Since(began)
	return slices.Concat(times...), took, cmp.Or(errs...)
}

// finish stops an entrant, and gives it figures only if all that it did was right.
func (s stage) finish(e *entrant) {
	if e.running != nil {
		e.err = e.running.stop(e.err)
		if e.err == nil && e.name == belay {
			e.err = explain(s.checkRecords(e.requests), &e.running.process.log)
		}
		e.running = nil
	}
	if e.err != nil {
		e.figures = unmeasured
		return
	}
	median := func(figure func(figures) float64) float64 {
		var all []float64
		for _, f := range e.rounds {
			all = append(all, figure(f))
		}
		slices.Sort(all)
		return (all[(len(all)-1)/2] + all[len(all)/2]) / 2
	}
	e.rate = median(func(f figures) float64 { return f.rate })
	e.p50 = median(func(f figures) float64 { return f.p50 })
	e.p99 = median(func(f figures) float64 { return f.p99 })
	e.cpu = median(func(f figures) float64 { return f.cpu })
	e.pss = median(func(f figures) float64 { return f.pss })
	if last := len(e.rounds) - 1; last > 0 {
		e.pssGrowth = e.rounds[last].pss / e.rounds[0].pss
	}
}

func percentiles(times []time.Duration) figures {
	slices.Sort(times)
	f := unmeasured
	f.p50, f.p99 = times[len(times)/2].Seconds(), times[len(times)*99/100].Seconds()
	return f
}

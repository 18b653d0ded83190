package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A command is one of Belay's, which is timed from its start to its exit.
type command struct {
	args    []string
	prepare func(stage, context.Context) error
	check   func(s stage, stdout rawjson.Value) error
}

const (
	callArguments = `{"query":"open invoices","scope":"` + askedScope + `"}`
	scriptedModel = `model = "scripted/turns.json"` + "\nmax_turns = 2000"

	sessionLength = 10
)

var (
	validateCommand = &command{args: []string{"validate"}} // its exit status is its answer
	toolsCommand    = &command{args: []string{"tools", "--json"},
		check: func(s stage, stdout rawjson.Value) error { return listing(s.scenario, true).check(stdout) }}
	callCommand = &command{args: []string{"call", tool, callArguments, "--json"},
		check: func(s stage, stdout rawjson.Value) error { return calling(s.scenario, true, tool).check(stdout) }}
	runCommand  = &command{args: []string{"run", "--json", "Go."}, prepare: stage.writeTurns, check: stage.checkRun}
	listCommand = &command{args: []string{"session", "list", "--json"}, prepare: stage.writeEvents, check: stage.checkSessions}
)

// execute runs a command to its end, and returns its output and the CPU time of its process tree.
func (s stage) execute(ctx context.Context, c *command) (rawjson.Value, time.Duration, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*patience, errHung)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.belay, slices.Concat([]string{"-c", s.folder, "--state", s.state()}, c.args)...)
	var log bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = environment(nil), &log, time.Second
	stdout, err := cmd.Output()
	if err != nil {
		return "", 0, explain(errors.Join(err, context.Cause(ctx)), &log)
	}
	return rawjson.Own(bytes.TrimSpace(stdout)), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

// commandRound times whole commands, after one that fills the caches and is not counted.
func (s stage) commandRound(ctx context.Context, e *entrant) error {
	if len(e.rounds) == 0 {
		if s.command.prepare != nil {
			if err := s.command.prepare(s, ctx); err != nil {
				return err
			}
		}
		if _, _, err := s.execute(ctx, s.command); err != nil {
			return err
		}
	}
	var times []time.Duration
	var cpu time.Duration
	for until := time.Now().Add(s.length); len(times) == 0 || time.Now().Before(until); {
		began := time.Now()
		stdout, used, err := s.execute(ctx, s.command)
		took := []time.Duration{time.Since(began)}
		if err == nil && s.command.check != nil {
			err = s.command.check(s, stdout)
		}
		if err == nil && s.turns > 0 {
			took, err = turnTimes(stdout)
		}
		if err != nil {
			return err
		}
		times, cpu = append(times, took...), cpu+used
	}
	f := percentiles(times)
	if s.turns == 0 { // else it would count the start too
		f.cpu = cpu.Seconds() / float64(len(times))
	}
	e.rounds = append(e.rounds, f)
	return nil
}

// writeTurns scripts a model that makes a call in each turn, and then answers.
func (s stage) writeTurns(context.Context) error {
	turns := strings.Repeat(`{"calls":[{"tool":"`+tool+`","arguments":`+callArguments+`}]},`, max(s.turns, 1))
	return os.WriteFile(filepath.Join(s.folder, "turns.json"), []byte("["+turns+`{"text":"Done."}]`), 0o600)
}

func (s stage) checkRun(stdout rawjson.Value) error {
	w, results := calling(s.scenario, true, tool), runEvents(stdout, "result")
	for _, event := range results {
		if err := w.check(event.Get("result")); err != nil {
			return err
		}
	}
	if end := runEvents(stdout, "end"); len(results) != max(s.turns, 1) || len(end) != 1 || end[0].Get("text").Text() != "Done." {
		return fmt.Errorf("want %d results and the answer, got %d and %.300s", max(s.turns, 1), len(results), end)
	}
	return nil
}

// turnTimes returns the times between a run's turns. Each holds a listing, a call
// through the chain and two stored steps: all but a provider's request.
func turnTimes(stdout rawjson.Value) ([]time.Duration, error) {
	var times []time.Duration
	var last time.Time
	for i, event := range runEvents(stdout, "turn") {
		at, err := time.Parse(time.RFC3339Nano, event.Get("time").Text())
		if err != nil {
			return nil, err
		}
		if i > 0 {
			times = append(times, at.Sub(last))
		}
		last = at
	}
	if len(times) == 0 {
		return nil, errors.New("the run printed no turns")
	}
	return times, nil
}

func runEvents(stdout rawjson.Value, kind string) (events []rawjson.Value) {
	for line := range strings.Lines(string(stdout)) {
		if event := rawjson.Value(line); event.Get("type").Text() == kind {
			events = append(events, event)
		}
	}
	return events
}

// writeEvents makes one real call, and replaces its event with copies that differ in time, session and call.
func (s stage) writeEvents(ctx context.Context) error {
	if _, _, err := s.execute(ctx, callCommand); err != nil {
		return err
	}
	paths, err := eventFiles(s.state())
	if err != nil || len(paths) != 1 {
		return errors.Join(fmt.Errorf("one call left %d files of events", len(paths)), err)
	}
	line, err := os.ReadFile(paths[0])
	if err != nil {
		return err
	}
	format := string(rawjson.Own(bytes.TrimSpace(line)).
		With("time", `"%[1]s"`).With("session_id", `"%[2]s"`).With("call_id", `"%016[3]x"`)) + "\n"
	file, err := os.Create(paths[0])
	if err != nil {
		return err
	}
	out, first := bufio.NewWriterSize(file, mib), time.Now().UTC().Add(-time.Duration(s.events)*time.Millisecond)
	for i := range s.events {
		fmt.Fprintf(out, format, first.Add(time.Duration(i)*time.Millisecond).Format(time.RFC3339Nano), sessionID(i/sessionLength), i)
	}
	return errors.Join(out.Flush(), file.Close())
}

func sessionID(n int) string { return fmt.Sprintf("ses_%024x", n) }

func (s stage) checkSessions(stdout rawjson.Value) error {
	const shown = 20
	sessions := slices.Collect(stdout.Elements())
	for i, session := range sessions {
		if id := sessionID(s.events/sessionLength - 1 - i); session.Get("session_id").Text() != id || session.Get("calls").Int() != sessionLength {
			return fmt.Errorf("want %s with %d calls, got %.300s", id, sessionLength, session)
		}
	}
	if len(sessions) != shown {
		return fmt.Errorf("want %d sessions, got %.300s", shown, stdout)
	}
	return nil
}

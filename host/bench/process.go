package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// patience is how long anything may take beyond its planned time.
const patience = time.Minute

// A process is a server or gateway that the benchmark started.
type process struct {
	pid     int
	address string // if it serves HTTP
	stdin   io.WriteCloser
	stdout  io.Reader

	cancel context.CancelFunc
	exited chan struct{}
	log    bytes.Buffer // its stderr, to be read once it has exited
}

// start runs a command, which ends with ctx. Unless it is to serve stdio, it is
// given a free address after its first argument, and start waits until it listens.
func start(ctx context.Context, stdio bool, variables []string, program string, args ...string) (*process, error) {
	p := &process{exited: make(chan struct{})}
	if !stdio {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		p.address = free.Addr().String()
		free.Close()
		args = append([]string{args[0], "--http", p.address}, args[1:]...)
	}
	ctx, p.cancel = context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = environment(variables), &p.log, 15*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets Belay write its last events
	var inErr, outErr error
	p.stdin, inErr = cmd.StdinPipe()
	p.stdout, outErr = cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		p.cancel()
		return nil, err
	}
	p.pid = cmd.Process.Pid
	go func() {
		_ = cmd.Wait() // a failure shows in the replies and the log
		close(p.exited)
	}()
	for deadline := time.After(patience); !stdio; {
		if conn, err := net.Dial("tcp", p.address); err == nil {
			conn.Close()
			break
		}
		select {
		case <-time.After(time.Millisecond):
			continue
		case <-p.exited:
		case <-deadline:
		}
		p.stop()
		return nil, explain(fmt.Errorf("%s never listened", args[0]), &p.log)
	}
	return p, nil
}

// environment leaves out the user's telemetry settings, which would trace every case to their collector.
func environment(variables []string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OTEL_") }), variables...)
}

func (p *process) url() string { return "http://" + p.address + "/mcp" }

func (p *process) stop() {
	p.stdin.Close()
	p.cancel()
	<-p.exited
}

// explain adds the last words of a process that has exited to an error.
func explain(err error, stderr *bytes.Buffer) error {
	log := bytes.TrimSpace(stderr.Bytes())
	if err == nil || len(log) == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s", err, log[max(0, len(log)-2000):])
}

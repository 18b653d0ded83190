package launcher

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/host/internal/child"
	"github.com/belay-mcp/belay/sdk/protocol"
)

const (
	// stopGrace is how long a process has to exit, before and after SIGTERM.
	stopGrace = time.Second
	// exitWait is how long to wait for the status and last words of a process
	// whose connection has ended.
	exitWait = 200 * time.Millisecond
)

// process is a plugin's program from its start to its handshake, and its output.
type process struct {
	*child.Process
	output    *output
	handshake string
	// drained is closed when the output has ended.
	drained chan struct{}
}

// start runs the program with go-plugin's variables, and reads its handshake.
func start(ctx context.Context, spec Spec, variables []string, log hclog.Logger) (*process, error) {
	if err := checkSum(spec); err != nil {
		return nil, err
	}
	program := spec.Process
	program.Env = map[string]string{protocol.LogLevelVariable: log.GetLevel().String()}
	maps.Copy(program.Env, spec.Env)
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		program.Env[name] = value
	}
	started, err := child.Start(program)
	if err != nil {
		return nil, fmt.Errorf("could not be started: %w", err)
	}
	_ = started.Stdin.Close()

	p := &process{Process: started, output: &output{log: log}, drained: make(chan struct{})}
	select {
	case p.handshake = <-p.drain():
		if p.handshake == "" {
			err = p.explain(errors.New("closed its output before the handshake; is it a Belay plugin?"))
		} else {
			err = checkHandshake(p.handshake)
		}
	case <-ctx.Done():
		err = fmt.Errorf("printed no handshake: %w", context.Cause(ctx))
	}
	if err != nil {
		p.stop(0)
		return nil, err
	}
	return p, nil
}

// drain logs all output but the first line of stdout, which it yields.
func (p *process) drain() <-chan string {
	first := make(chan string, 1)
	go func() {
		defer close(p.drained)
		var stderr sync.WaitGroup
		stderr.Go(func() { child.Lines(p.Stderr, p.output.line) })
		each := func(line string) { first <- line }
		child.Lines(p.Stdout, func(line string) {
			each(line)
			each = p.output.line
		})
		close(first)
		stderr.Wait()
	}()
	return first
}

// explain returns how the process ended and its last words, or err if it runs.
func (p *process) explain(err error) error {
	if !closedWithin(p.Done(), exitWait) {
		return err
	}
	closedWithin(p.drained, exitWait)
	how := "exited"
	if p.Err() != nil {
		how += " (" + p.Err().Error() + ")"
	}
	if p.handshake == "" {
		how += " before the handshake; is it a Belay plugin?"
	}
	return errors.New(how + p.output.lastWords())
}

func (p *process) stop(grace time.Duration) {
	p.Stop(grace)
	closedWithin(p.drained, exitWait)
	_, _ = p.Stdout.Close(), p.Stderr.Close()
}

func closedWithin(c <-chan struct{}, limit time.Duration) bool {
	select {
	case <-c:
		return true
	case <-time.After(limit):
		return false
	}
}

var handshakeLine = regexp.MustCompile(`^\d+\|(\d{1,9})\|\w+\|`)

func checkHandshake(line string) error {
	match := handshakeLine.FindStringSubmatch(line)
	if match == nil {
		return fmt.Errorf("printed %.200q in place of the handshake: either it is no Belay plugin, or it must print to stderr until it serves", line)
	}
	version, _ := strconv.Atoi(match[1])
	if version == protocol.Version {
		return nil
	}
	advice := "upgrade Belay"
	if version < protocol.Version {
		advice = "upgrade the plugin"
	}
	return fmt.Errorf("speaks version %d of the plugin protocol, and this Belay speaks version %d: %s", version, protocol.Version, advice)
}

func checkSum(spec Spec) error {
	if spec.SHA256 == nil || len(spec.Command) == 0 {
		return nil
	}
	sum, err := sumOf(spec.Command[0])
	if err != nil {
		return fmt.Errorf("could not be checked against its sha256: %w", err)
	}
	if !bytes.Equal(sum, spec.SHA256) {
		return fmt.Errorf("was not started: %s has the sha256 %x, and not %x; if you trust the change, update sha256", spec.Command[0], sum, spec.SHA256)
	}
	return nil
}

func sumOf(program string) ([]byte, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}

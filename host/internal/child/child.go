// Package child starts programs that get none of the host's secrets and do not
// outlive it, nor does anything that they start in turn.
package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/sdk/socket"
)

// Process is a running program, and the leader of all that it starts.
type Process struct {
	// Stdin is closed when the program exits.
	Stdin io.WriteCloser
	// Stdout and Stderr can be read to their end after the program has exited.
	// The caller closes them.
	Stdout, Stderr io.ReadCloser

	pid   int
	group *group
	done  chan struct{}
	err   error
}

// Start starts a program.
func Start(program config.Process) (*Process, error) {
	if len(program.Command) == 0 {
		return nil, errors.New("the command is empty")
	}
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)
	if err := errors.Join(inErr, outErr, errErr); err != nil {
		closeAll(inW, outR, errR)
		return nil, err
	}

	cmd := exec.Command(program.Command[0], program.Command[1:]...)
	cmd.Dir, cmd.Env = program.Dir, environment(program.Env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
	group, err := startGroup(cmd)
	if err != nil {
		closeAll(inW, outR, errR)
		return nil, err
	}

	p := &Process{Stdin: socket.QuickPipe(inW), Stdout: socket.QuickPipe(outR), Stderr: errR, pid: cmd.Process.Pid, group: group, done: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		group.kill()
		closeAll(inW)
		close(p.done)
	}()
	return p, nil
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.pid }

// Done is closed when the program has exited and the rest of its group is killed.
func (p *Process) Done() <-chan struct{} { return p.done }

// Err says how the program ended. It is nil for status 0, and until Done.
func (p *Process) Err() error {
	select {
	case <-p.done:
		return p.err
	default:
		return nil
	}
}

// Stop closes the program's input, then asks its group to terminate, and then
// kills it. After each step it waits up to grace for the program to exit.
func (p *Process) Stop(grace time.Duration) {
	_ = p.Stdin.Close()
	if p.exitsWithin(grace) {
		return
	}
	p.group.terminate()
	if !p.exitsWithin(grace) {
		p.Kill()
	}
}

// Kill kills the program and its group, and waits for it to be gone.
func (p *Process) Kill() {
	p.group.kill()
	// Not even a kill ends a process that is stuck in the kernel.
	p.exitsWithin(2 * time.Second)
}

func (p *Process) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(limit):
		return false
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

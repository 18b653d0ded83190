//go:build unix

package child

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// group is a process group.
type group struct {
	mu sync.Mutex
	// id is 0 once the group is killed, since another may then be given it.
	id int
	// lifeline is the write end of a pipe that only the host holds, so it closes
	// however the host ends.
	lifeline *os.File
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	held, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(held)
	cmd.ExtraFiles = []*os.File{held}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		closeAll(lifeline)
		return nil, err
	}
	g := &group{id: cmd.Process.Pid, lifeline: lifeline}
	if err := killOnHangup(held, g.id); err != nil {
		g.kill()
		_ = cmd.Wait()
		return nil, fmt.Errorf("tying %s to the host's life: %w", cmd.Path, err)
	}
	return g, nil
}

func (g *group) terminate() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.id != 0 {
		_ = syscall.Kill(-g.id, syscall.SIGTERM)
	}
}

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.id != 0 {
		_ = syscall.Kill(-g.id, syscall.SIGKILL)
		closeAll(g.lifeline)
		g.id = 0
	}
}

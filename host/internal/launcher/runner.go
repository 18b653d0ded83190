package launcher

import (
	"context"
	"io"
	"strconv"
	"strings"
)

// runner shows go-plugin a process that has already printed its handshake.
// go-plugin gets that line and no other output: its log parser panics on a field
// of the wrong type, and it stops reading at a long line.
type runner struct {
	process *process
	// released is closed when the host is done with the process.
	released <-chan struct{}
}

func (runner) Start(context.Context) error     { return nil }
func (runner) Diagnose(context.Context) string { return "" }
func (runner) Name() string                    { return "plugin" }
func (r runner) ID() string                    { return strconv.Itoa(r.process.Pid()) }
func (runner) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }

func (r runner) Stdout() io.ReadCloser {
	return io.NopCloser(strings.NewReader(r.process.handshake))
}

func (r runner) Wait(context.Context) error {
	<-r.released
	return nil
}

// Kill leaves it to [conn.close], which has a deadline.
func (runner) Kill(context.Context) error { return nil }

func (runner) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (runner) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

package sdk

import (
	"context"
	"errors"
	"io"
)

type stdoutKey struct{}

// Stdout returns the host's output, given the context of [Hooks.Observe]. That is
// its stdout under `belay serve --http`, and else its stderr, since stdout then
// carries MCP or results.
//
// The host writes it verbatim if Observe returns nil, and only then is the batch
// acknowledged. Each Write stays in one piece, so write whole lines.
func Stdout(ctx context.Context) io.Writer {
	if w, ok := ctx.Value(stdoutKey{}).(output); ok {
		return w
	}
	return noStdout{}
}

type noStdout struct{}

func (noStdout) Write([]byte) (int, error) {
	return 0, errors.New("sdk.Stdout needs the context of Observe; elsewhere, use the log")
}

package launcher_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

// serveStopping is a plugin whose Stop calls the host, and with $HANG never returns.
func serveStopping() {
	sdk.Serve("probe", func(c struct{ sdk.Env }) (sdk.Hooks, error) {
		return sdk.Hooks{Stop: func() {
			if os.Getenv("HANG") != "" {
				time.Sleep(time.Hour)
			}
			c.Log.Info("cleaned up", "error", c.State.Delete(context.Background(), "lease"))
		}}, nil
	})
}

func TestStopDoesNotWaitForAHostThatIsGone(t *testing.T) {
	t.Parallel()
	log := make(lines, 9)
	setup{spec: spec("stopping"), log: log}.launch(t).Stop()
	log.await(t, "cleaned up", "the host has ended")
}

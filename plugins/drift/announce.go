package drift

import (
	"context"
	"strconv"
	"time"

	"github.com/belay-mcp/belay/sdk"
)

// While a replica logs a warning, the store holds an empty claim under its key,
// and afterwards the time at which it was logged.
const (
	toldPrefix = "told/"
	// claimLife is how long others wait for a replica that may have crashed.
	claimLife = 3 * time.Second
	toldLife  = 24 * time.Hour
	// storePatience is how long a check spends on agreeing who warns.
	storePatience = 8 * time.Second
)

var started = time.Now()

// announce reports a finding, unless a replica has done so since this process
// started. So all that are running warn once between them, and one that starts
// later says again what is still wrong. The finding has been logged somewhere
// when announce returns; if the store has not settled that by until, it is here.
func (c config) announce(ctx context.Context, until time.Time, finding sdk.Finding) error {
	store, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	key := toldPrefix + finding.Key
	claimed, told := c.claim(store, key)
	if told {
		return nil
	}
	if err := c.Report(ctx, finding); err != nil || !claimed {
		return err
	}
	// If this fails, the claim runs out and another replica may repeat the warning.
	_, _ = c.State.Swap(store, key, []byte{}, strconv.AppendInt(nil, time.Now().UnixMicro(), 10), toldLife)
	return nil
}

// claim waits until this process has the claim on a key, or another has logged its
// warning. It returns neither for an earlier warning, or if the store fails.
func (c config) claim(ctx context.Context, key string) (claimed, told bool) {
	for {
		if claimed, err := c.State.Swap(ctx, key, nil, []byte{}, claimLife); claimed || err != nil {
			return claimed, false
		}
		if at, err := c.State.Get(ctx, key); len(at) > 0 || err != nil {
			micros, _ := strconv.ParseInt(string(at), 10, 64)
			return false, micros >= started.UnixMicro()
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return false, false
		}
	}
}

package sdk

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
)

func TestAKeyThatIsNotTextIsRefused(t *testing.T) {
	state := State{newConn(hclog.NewNullLogger())}
	state.conn.handlers.Store(new(handlers))
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // there is no host to answer
	for key, want := range map[string]string{"\xff": "must be UTF-8", "hash/\xfe\x80": "must be UTF-8", "größe\x00": "canceled"} {
		if _, err := state.Add(ctx, key, 1, 0); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", key, err, want)
		}
	}
}

func TestATimeToLiveKeepsItsMeaningInMilliseconds(t *testing.T) {
	for ttl, want := range map[time.Duration]time.Duration{
		0:                 0,
		time.Hour:         time.Hour,
		time.Microsecond:  time.Millisecond,
		-time.Microsecond: -time.Millisecond,
		math.MaxInt64:     time.Duration(math.MaxInt64).Truncate(time.Millisecond), // as time.Until gives for a far date
	} {
		if got := time.Duration(millis(ttl)) * time.Millisecond; got != want {
			t.Errorf("the host reads %v as %v, want %v", ttl, got, want)
		}
	}
}

package sdk

import (
	"context"
	"fmt"
	"strings"
	"testing"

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

package front

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// acceptBatch is accept for a batch of 2025-03-26, whose members are each checked
// like any message. The work gives the text of the reply, or nil if none is due.
func (c *connection) acceptBatch(ctx context.Context, batch rawjson.Value, out sender, header http.Header) func() []byte {
	refuse := func(err error) func() []byte { return wire.Response("", "", err).Encode }
	if err := rawjson.Check(batch); err != nil && !errors.Is(err, rawjson.ErrRepeatedKey) {
		return refuse(wire.Errorf(wire.ParseError, "%v", err))
	}
	var members []rawjson.Value
	for member := range batch.Elements() {
		if members = append(members, member); len(members) > limit.Batch {
			break
		}
	}
	if len(members) == 0 || len(members) > limit.Batch {
		return refuse(wire.Errorf(wire.InvalidRequest, "a batch holds from 1 to the limit of %d messages", limit.Batch))
	}
	work := make([]func() (wire.Message, bool), len(members))
	for i, member := range members {
		if m, err := wire.ParseClient(member); err != nil {
			response := c.reject(ctx, m, err)
			work[i] = func() (wire.Message, bool) { return response, true }
		} else {
			work[i] = c.accept(ctx, m, out, header)
		}
	}
	return func() []byte {
		responses := make([]rawjson.Value, len(work))
		var group sync.WaitGroup
		for i := range work {
			group.Go(func() {
				if response, due := work[i](); due {
					responses[i] = rawjson.Own(response.Encode())
				}
			})
		}
		group.Wait()
		if !slices.ContainsFunc(responses, rawjson.Value.Exists) {
			return nil
		}
		return []byte(rawjson.Array(responses...))
	}
}

package wire

import (
	"fmt"
	"sync"

	"github.com/belay-mcp/belay/host/internal/limit"
)

// ErrBacklog is for a reader that has fallen too far behind.
var ErrBacklog = fmt.Errorf("the client left more than the limit of %d MiB of notifications unread", limit.Backlog>>20)

// Mailbox is a bounded queue whose writers never wait, so that one slow reader
// holds up no other. The zero Mailbox is empty.
type Mailbox[T interface{ Size() int }] struct {
	mu    sync.Mutex
	ready chan struct{}
	items []T
	size  int
	full  bool
}

// Put adds an item. If the mailbox is past its limit the item is lost, and the
// reader is told.
func (b *Mailbox[T]) Put(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.full = b.size > limit.Backlog; !b.full {
		b.items, b.size = append(b.items, item), b.size+item.Size()
	}
	select {
	case b.signal() <- struct{}{}:
	default:
	}
}

// Ready receives when there may be something to take.
func (b *Mailbox[T]) Ready() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.signal()
}

// signal is made when it is first needed, since most requests get no notification.
func (b *Mailbox[T]) signal() chan struct{} {
	if b.ready == nil {
		b.ready = make(chan struct{}, 1)
	}
	return b.ready
}

// Take empties the mailbox. It returns [ErrBacklog] if later items were lost.
func (b *Mailbox[T]) Take() (items []T, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.full {
		err = ErrBacklog
	}
	items, b.items, b.size, b.full = b.items, nil, 0, false
	return items, err
}

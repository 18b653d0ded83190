package terminal

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"
	"time"
)

// burst is the longest gap between lines that were pasted, or typed ahead.
const burst = 25 * time.Millisecond

// A keyboard reads lines only on demand, so that a run in the background is not
// stopped for reading the terminal. One caller uses it at a time.
type keyboard struct {
	in *bufio.Reader
	// pending gets the line that is being read. A read cannot be cancelled, so it
	// stays for the next caller.
	pending chan typed
}

type typed struct {
	text string
	err  error
}

func (k *keyboard) line(ctx context.Context) (string, error) {
	if k.pending == nil {
		k.pending = make(chan typed, 1)
		go func(to chan<- typed) {
			text, err := k.in.ReadString('\n')
			if errors.Is(err, io.EOF) && text != "" {
				err = nil
			}
			to <- typed{strings.TrimRight(text, "\r\n"), err}
		}(k.pending)
	}
	select {
	case t := <-k.pending:
		k.pending = nil
		return t.text, t.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// waiting returns the lines that have been entered already.
func (k *keyboard) waiting(ctx context.Context) (lines []string) {
	for {
		soon, cancel := context.WithTimeout(ctx, burst)
		text, err := k.line(soon)
		if cancel(); err != nil {
			return lines
		}
		lines = append(lines, text)
	}
}

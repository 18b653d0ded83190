package wire

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// LineReader reads the stdio transport.
type LineReader struct{ r *bufio.Reader }

// NewLineReader returns a reader of r's lines.
func NewLineReader(r io.Reader) *LineReader { return &LineReader{bufio.NewReaderSize(r, 64<<10)} }

// Next returns the next line that is not blank. Past a line that is too long it
// returns [ErrTooLarge] with the message's id, if that stands at either end, and
// can be called again.
func (l *LineReader) Next() (rawjson.Value, error) {
	var pieces [][]byte
	for size := 0; ; {
		piece, err := l.r.ReadSlice('\n')
		if size += len(piece); size > limit.Message+len("\r\n") {
			pieces = append(pieces[:1:1], pieces[len(pieces)-1])
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			pieces = append(pieces, bytes.Clone(piece))
			continue
		}
		if size > limit.Message+len("\r\n") {
			return findID(pieces[0], slices.Concat(pieces[1], piece)), ErrTooLarge
		}
		line := rawjson.Own(bytes.TrimPrefix(bytes.Join(append(pieces, piece), nil), []byte("\uFEFF")))
		if line != "" {
			return line, nil
		}
		if err != nil {
			return "", err
		}
		pieces, size = nil, 0
	}
}

var lastID = regexp.MustCompile(`,\s*"id"\s*:\s*(\d+|"[^"\\]*")\s*}\s*$`)

func findID(head, tail []byte) rawjson.Value {
	id := rawjson.Own(head).Get("id")
	if match := lastID.FindSubmatch(tail); id == "" && match != nil {
		id = rawjson.Value(match[1])
	}
	if rawjson.Check(id) != nil {
		return ""
	}
	return id
}

// flatten puts JSON on one line. A line break can only be space between tokens.
func flatten(text []byte) []byte {
	for _, c := range []byte("\n\r") {
		for rest := text; ; {
			i := bytes.IndexByte(rest, c)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	return text
}

// LineWriter writes the stdio transport from a goroutine of its own, so that a
// caller can give up on a peer that has stopped reading.
type LineWriter struct {
	lines chan []byte
	done  chan struct{}
	err   error
}

// NewLineWriter writes to w until ctx ends, a write fails or it is closed.
func NewLineWriter(ctx context.Context, w io.Writer) *LineWriter {
	l := &LineWriter{lines: make(chan []byte, 16), done: make(chan struct{})}
	go func() {
		defer close(l.done)
		l.err = l.run(ctx, bufio.NewWriterSize(w, 32<<10))
	}()
	return l
}

func (l *LineWriter) run(ctx context.Context, w *bufio.Writer) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case line := <-l.lines:
			_, err := w.Write(line)
			if line == nil || len(l.lines) == 0 {
				err = w.Flush()
			}
			if err != nil {
				return err
			}
			if line == nil {
				return io.ErrClosedPipe
			}
		}
	}
}

// Write queues a message's text, which it takes over.
func (l *LineWriter) Write(ctx context.Context, text []byte) error {
	return l.queue(ctx, append(flatten(text), '\n'))
}

func (l *LineWriter) queue(ctx context.Context, line []byte) error {
	select {
	case l.lines <- line:
		return nil
	case <-l.done:
		return l.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Done is closed when nothing more will be written.
func (l *LineWriter) Done() <-chan struct{} { return l.done }

// Close waits until all that is queued has been written, or ctx ends.
func (l *LineWriter) Close(ctx context.Context) {
	if l.queue(ctx, nil) == nil {
		select {
		case <-l.done:
		case <-ctx.Done():
		}
	}
}

package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
)

// Event returns a message's text, which it takes over, as a server-sent event.
func Event(text []byte) []byte {
	return slices.Concat([]byte("event: message\ndata: "), flatten(text), []byte("\n\n"))
}

// EventReader reads server-sent events as the HTML standard defines them.
type EventReader struct {
	// LastID and Retry are what the server said for resuming the stream.
	LastID string
	Retry  time.Duration

	lines    *bufio.Scanner
	searched int  // bytes of the pending line that hold no line break
	afterCR  bool // a line feed here belongs to the line before
	begun    bool // the place of a byte order mark is past
}

// Reset starts on a stream, keeping LastID and Retry.
func (e *EventReader) Reset(r io.Reader) {
	e.lines, e.searched, e.afterCR, e.begun = bufio.NewScanner(r), 0, false, false
	e.lines.Buffer(nil, limit.Message+64)
	e.lines.Split(e.split)
}

func (e *EventReader) split(data []byte, _ bool) (advance int, line []byte, err error) {
	start := 0
	if e.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from := max(start, e.searched)
	end := bytes.IndexByte(data[from:], '\n')
	if end < 0 {
		end = len(data) - from
	}
	if cr := bytes.IndexByte(data[from:from+end], '\r'); cr >= 0 {
		end = cr
	}
	if end += from; end == len(data) {
		e.searched = end
		return 0, nil, nil
	}
	e.searched, e.afterCR = 0, data[end] == '\r'
	return end + 1, data[start:end], nil
}

// Next returns the type and data of the next event that has data. The data is
// the caller's.
func (e *EventReader) Next() (kind string, data []byte, err error) {
	id := e.LastID
	for e.lines.Scan() {
		line := e.lines.Bytes()
		if !e.begun {
			line, e.begun = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		if len(line) == 0 {
			if e.LastID = id; len(bytes.TrimSpace(data)) > 0 {
				return cmp.Or(kind, "message"), data, nil
			}
			kind, data = "", nil
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "event":
			kind = string(value)
		case "data":
			if data != nil {
				data = append(data, '\n')
			} else {
				data = []byte{}
			}
			if data = append(data, value...); len(data) > limit.Message {
				return "", nil, ErrTooLarge
			}
		case "id":
			if bytes.IndexByte(value, 0) < 0 {
				id = string(value)
			}
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
				e.Retry = time.Duration(ms) * time.Millisecond
			}
		}
	}
	if errors.Is(e.lines.Err(), bufio.ErrTooLong) {
		return "", nil, ErrTooLarge
	}
	return "", nil, cmp.Or(e.lines.Err(), io.EOF)
}

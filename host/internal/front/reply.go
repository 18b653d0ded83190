package front

import (
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A reply is the response to one HTTP request. It is plain JSON unless something
// has to be sent first, and then it becomes a stream of events.
type reply struct {
	w http.ResponseWriter

	mu sync.Mutex
	// pulse is set once it is a stream, and keeps that from looking idle.
	pulse  *time.Timer
	closed bool
}

const pulseEvery = 25 * time.Second

var typeJSON = []string{"application/json"}

// open makes the reply a stream.
func (r *reply) open() error { return r.stream(nil) }

func (r *reply) send(m wire.Message) error { return r.stream(wire.Event(m.Encode())) }

func (r *reply) stream(text []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return io.ErrClosedPipe
	}
	if r.pulse == nil {
		header := r.w.Header()
		header.Set("Content-Type", "text/event-stream")
		header.Set("Cache-Control", "no-cache")
		header.Set("X-Accel-Buffering", "no")
		r.pulse = time.AfterFunc(pulseEvery, func() { _ = r.stream([]byte(":\n\n")) })
	}
	r.pulse.Reset(pulseEvery)
	control := r.allow(len(text))
	_, err := r.w.Write(text)
	if err == nil {
		err = control.Flush()
	}
	r.closed = err != nil
	return err
}

// allow gives the client time to read so many bytes.
func (r *reply) allow(size int) *http.ResponseController {
	control := http.NewResponseController(r.w)
	_ = control.SetWriteDeadline(time.Now().Add(limit.Write + time.Duration(size>>20)*time.Second))
	return control
}

// finish sends the response.
func (r *reply) finish(status int, m wire.Message) {
	head, body := m.Parts(make([]byte, 0, 64))
	if !r.plain(status, head, body.Bytes(), []byte("}")) {
		_ = r.send(m)
	}
}

func (r *reply) refuse(status int, id rawjson.Value, err error) {
	r.finish(status, wire.Response(id, "", err))
}

// finishText sends the responses to a batch, or with nil only accepts.
func (r *reply) finishText(text []byte) {
	if text == nil {
		r.plain(http.StatusAccepted)
	} else if !r.plain(http.StatusOK, text) {
		_ = r.stream(wire.Event(text))
	}
}

// plain sends a whole body, unless the reply has become a stream.
func (r *reply) plain(status int, parts ...[]byte) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pulse != nil {
		return false
	}
	r.closed = true
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if header := r.w.Header(); size > 0 {
		header["Content-Type"], header["Content-Length"] = typeJSON, []string{strconv.Itoa(size)}
	}
	r.allow(size)
	r.w.WriteHeader(status)
	for _, part := range parts {
		_, _ = r.w.Write(part) // a client that has gone misses it
	}
	return true
}

// close keeps late messages off a request that has been served.
func (r *reply) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed = true; r.pulse != nil {
		r.pulse.Stop()
	}
}

package keepalive

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"sync/atomic"
	"time"
)

// A response is an [http.ResponseWriter] that can be flushed and given a deadline.
// It guesses no Content-Type, and is chunked unless it has a Content-Length.
type response struct {
	conn    *inbound
	request *http.Request
	header  http.Header
	status  int

	// begun says that the header has been written, and last that it ends the connection.
	begun, last bool
	// body takes what is written, and is chunks if those are used.
	body   io.Writer
	chunks io.WriteCloser
	// owed counts down from the stated length.
	owed   int64
	stated bool
}

func (w *response) Header() http.Header { return w.header }

func (w *response) WriteHeader(status int) { w.status = cmp.Or(w.status, status) }

func (w *response) Write(p []byte) (int, error) {
	if w.begin(false); w.stated {
		if int64(len(p)) > w.owed {
			return 0, http.ErrContentLength
		}
		w.owed -= int64(len(p))
	}
	return w.body.Write(p)
}

// FlushError serves [http.ResponseController.Flush].
func (w *response) FlushError() error {
	w.begin(false)
	return w.conn.w.Flush()
}

// SetWriteDeadline serves [http.ResponseController.SetWriteDeadline].
func (w *response) SetWriteDeadline(due time.Time) error {
	w.conn.socket.writing.due = due
	return nil
}

// begin writes the header, once. empty says that no body will follow.
func (w *response) begin(empty bool) {
	if w.begun {
		return
	}
	c := w.conn
	// What is left of a request's body would pass for the next request.
	w.last = !c.body.ended() || w.request.Close || c.server.closing.Load()
	w.begun, w.body, w.status = true, c.w, cmp.Or(w.status, http.StatusOK)

	b := strconv.AppendInt(append(c.w.AvailableBuffer(), "HTTP/1.1 "...), int64(w.status), 10)
	b = append(append(append(b, ' '), http.StatusText(w.status)...), "\r\n"...)
	b, _ = appendHeader(appendField(b, "Date", date()), w.header)
	if w.last {
		b = appendField(b, "Connection", "close")
	}
	switch length := w.header["Content-Length"]; {
	case w.status == http.StatusNoContent || w.request.Method == http.MethodHead:
		w.body = io.Discard
	case length != nil || empty:
		if w.stated = true; length != nil {
			w.owed, _ = strconv.ParseInt(length[0], 10, 64)
		}
		b = appendLength(b, w.owed)
	case w.request.ProtoMinor > 0:
		w.chunks = httputil.NewChunkedWriter(c.w)
		w.body, b = w.chunks, appendField(b, "Transfer-Encoding", "chunked")
	}
	_, _ = c.w.Write(append(b, "\r\n"...)) // c.w keeps its error
}

// finish sends the rest. After an error the connection is of no more use.
func (w *response) finish() error {
	if w.begin(true); w.chunks != nil {
		_ = w.chunks.Close()
		_, _ = w.conn.w.WriteString("\r\n")
	}
	if err := w.conn.w.Flush(); err != nil || w.owed == 0 {
		return err
	}
	return http.ErrContentLength
}

type stamp struct {
	second int64
	text   string
}

var lastDate atomic.Pointer[stamp]

// date formats the time once a second.
func date() string {
	now, last := time.Now(), lastDate.Load()
	if last == nil || last.second != now.Unix() {
		last = &stamp{now.Unix(), now.UTC().Format(http.TimeFormat)}
		lastDate.Store(last)
	}
	return last.text
}

package keepalive

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

// A body is that of a response. It ends with its request's context, and gives its
// connection back once it has been read to its end.
type body struct {
	content io.Reader
	ctx     context.Context
	// abort closes the connection, and free gives it back. detach unties it from ctx.
	abort, free func()
	detach      func() bool

	finished atomic.Bool
	// err is returned again, since by then the connection may be another's.
	err error
}

func newBody(ctx context.Context, abort, free func()) *body {
	return &body{ctx: ctx, abort: abort, free: free, detach: context.AfterFunc(ctx, abort)}
}

// adopt makes b the body of a response, if one has come.
func (b *body) adopt(response *http.Response, err error) (*http.Response, error) {
	switch {
	case err != nil:
		b.finish(false)
		return nil, cmp.Or(context.Cause(b.ctx), err)
	case response.Body == http.NoBody:
		b.finish(true)
	default:
		b.content, response.Body = response.Body, b
	}
	return response, nil
}

func (b *body) Read(p []byte) (n int, err error) {
	if b.finished.Load() {
		return 0, cmp.Or(b.err, http.ErrBodyReadAfterClose)
	}
	if n, err = b.content.Read(p); err != nil {
		b.finish(err == io.EOF)
		if b.err = err; err != io.EOF {
			b.err = cmp.Or(context.Cause(b.ctx), err)
		}
	}
	return n, b.err
}

func (b *body) Close() error {
	b.finish(false)
	return nil
}

func (b *body) finish(whole bool) {
	switch {
	case b.finished.Swap(true):
	case b.detach() && whole:
		b.free()
	default:
		b.abort()
	}
}

// Finish closes the body of a response whose end is due, so that its connection
// can be used again. That may outlast the request's context, and a server that
// keeps the stream open holds up nobody.
func Finish(content io.ReadCloser) {
	b, ours := content.(*body)
	if !ours || b.finished.Load() || !b.detach() {
		content.Close()
		return
	}
	b.detach = time.AfterFunc(time.Second, b.abort).Stop
	go func() { _, _ = io.Copy(io.Discard, b) }()
}

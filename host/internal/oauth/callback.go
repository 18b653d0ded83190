package oauth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// loginTime is how long a person has to log in.
const loginTime = 10 * time.Minute

// A callback is where the browser comes back to, on loopback.
type callback struct {
	url    string
	server *http.Server
	answer chan url.Values
}

// listen serves the redirect URL, which by default has a free port. Only a request
// with the state counts, so no other page can end the login.
func listen(redirect, state string) (*callback, error) {
	u, err := url.Parse(cmp.Or(redirect, "http://127.0.0.1:0/callback"))
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", u.Host)
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w", err)
	}
	b := &callback{url: cmp.Or(redirect, "http://"+listener.Addr().String()+u.Path), answer: make(chan url.Values, 1)}
	b.server = &http.Server{ReadHeaderTimeout: requestTime, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := r.URL.Query()
		if subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(state)) != 1 {
			http.Error(w, "This is not the login that Belay is waiting for.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		io.WriteString(w, "You can close this page. The terminal says how the login went.\n")
		select {
		case b.answer <- answer:
		default:
		}
	})}
	go func() { _ = b.server.Serve(listener) }() // it ends with close
	return b, nil
}

func (b *callback) wait(ctx context.Context) (url.Values, error) {
	select {
	case answer := <-b.answer:
		return answer, nil
	case <-time.After(loginTime):
		return nil, fmt.Errorf("the browser did not come back within %v", loginTime)
	case <-ctx.Done():
		return nil, errors.New("it was interrupted")
	}
}

// close lets the page reach the browser, but does not wait for its spare connections.
func (b *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = b.server.Shutdown(ctx)
	b.server.Close()
}

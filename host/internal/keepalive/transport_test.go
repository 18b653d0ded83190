package keepalive

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/sdk/socket"
)

// start returns a server, a client of it, and the number of connections so far.
func start(t *testing.T, idle time.Duration, handler http.HandlerFunc) (*httptest.Server, *http.Client, *atomic.Int32, chan struct{}) {
	server, opened, closed := httptest.NewUnstartedServer(handler), new(atomic.Int32), make(chan struct{}, 64)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			opened.Add(1)
		case http.StateClosed:
			closed <- struct{}{}
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	next := &http.Transport{DialContext: new(net.Dialer).DialContext, MaxIdleConnsPerHost: 8, IdleConnTimeout: idle}
	return server, &http.Client{Transport: &Transport{Next: next}}, opened, closed
}

func post(client *http.Client, url, text string) (string, error) {
	response, err := client.Post(url, "text/plain", strings.NewReader(text))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	switch string(body) {
	case "empty":
		w.WriteHeader(http.StatusAccepted)
		return
	case "chunked":
		w.(http.Flusher).Flush()
	case "hinted":
		w.WriteHeader(http.StatusEarlyHints)
	case "endless hints":
		for range 2 * maxHints {
			w.WriteHeader(http.StatusProcessing)
		}
	case "dropped":
		panic(http.ErrAbortHandler)
	case "huge header":
		w.Header().Set("X", strings.Repeat("x", 2*maxHead))
	}
	_, _ = w.Write(body)
}

func TestOneConnectionServesEveryKindOfResponse(t *testing.T) {
	server, client, opened, _ := start(t, time.Hour, echo)
	for _, text := range []string{"plain", "empty", "chunked", "hinted", "plain"} {
		if got, err := post(client, server.URL, text); err != nil || got != strings.TrimPrefix(text, "empty") {
			t.Errorf("%s: got %q, %v", text, got, err)
		}
	}
	if opened.Load() != 1 {
		t.Errorf("%d connections were opened", opened.Load())
	}
	large := strings.Repeat("x", 4<<20)
	if got, err := post(client, server.URL, large); err != nil || got != large {
		t.Errorf("a large body came back as %d bytes, %v", len(got), err)
	}
	for _, text := range []string{"huge header", "endless hints"} {
		if _, err := post(client, server.URL, text); socket.CanAsk && err == nil {
			t.Errorf("%s: it was read past the limit", text)
		}
	}
}

func TestAClosedConnectionIsNotUsedAndAFailedRequestIsNotRepeated(t *testing.T) {
	var requests atomic.Int32
	server, client, _, closed := start(t, time.Hour, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		echo(w, r)
	})
	_, _ = post(client, server.URL, "first")
	server.CloseClientConnections()
	<-closed
	if got, err := post(client, server.URL, "second"); err != nil || got != "second" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := post(client, server.URL, "dropped"); err == nil || requests.Load() != 3 {
		t.Errorf("%d requests arrived, and the last gave %v", requests.Load(), err)
	}
}

func TestCancellingClosesTheConnection(t *testing.T) {
	server, client, _, closed := start(t, time.Hour, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	ctx, cancel := context.WithCancel(t.Context())
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	response, err := client.Do(request)
	if cancel(); err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.ReadAll(response.Body); !errors.Is(err, context.Canceled) {
		t.Errorf("reading gave %v", err)
	}
	<-closed
}

func TestARequestArrivesAsNetHTTPWouldSendIt(t *testing.T) {
	server, client, _, _ := start(t, time.Hour, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Accept-Encoding")
		text, _ := httputil.DumpRequest(r, true)
		_, _ = w.Write(text)
	})
	arrives := func(client *http.Client, method, target, body string, header http.Header) string {
		request, _ := http.NewRequestWithContext(t.Context(), method, server.URL+target, strings.NewReader(body))
		request.Header, request.Host = header.Clone(), header.Get("Host")
		response, err := client.Do(request)
		if err != nil {
			return "an error"
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		for _, target := range []string{"", "/a b/größe?q=%20&x"} {
			for _, body := range []string{"", strings.Repeat("x", smallBody)} {
				for _, header := range []http.Header{
					{"X": {"one", "größe"}, "Y": {""}}, {"Host": {"other:1"}, "User-Agent": {"test"}}, {"Host": {"größe.example"}},
					{"Content-Length": {"1"}, "Transfer-Encoding": {"gzip"}}, {"X": {"a\r\nInjected: 1"}}, {"A b": {"c"}},
				} {
					if got, want := arrives(client, method, target, body, header), arrives(server.Client(), method, target, body, header); got != want {
						t.Errorf("got %.200q, want %.200q", got, want)
					}
				}
			}
		}
	}
}

func TestAFinishedStreamOutlastsItsRequest(t *testing.T) {
	end := make(chan struct{})
	server, client, _, closed := start(t, time.Hour, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.(http.Flusher).Flush()
		select {
		case <-end:
		case <-r.Context().Done():
		}
	})
	// finish returns a channel that is closed when the connection has been given back.
	finish := func(size int) <-chan struct{} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, strings.NewReader(strings.Repeat("x", size)))
		response, err := client.Do(request) //nolint:bodyclose // Finish closes it
		if err != nil {
			t.Fatal(err)
		}
		freed, b := make(chan struct{}), response.Body.(*body)
		free := b.free
		b.free = func() { free(); close(freed) }
		Finish(b)
		return freed
	}
	for _, size := range []int{1, 2 * smallBody} {
		freed := finish(size)
		end <- struct{}{}
		select {
		case <-freed:
		case <-closed:
			t.Errorf("%d bytes: the connection was closed", size)
		}
		finish(size) // a stream that the server never ends
		<-closed
	}
}

func TestABodyThatIsLeftUnreadDoesNotBlockHTTP2(t *testing.T) {
	const window = 128 << 10
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(make([]byte, window/8))
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	next := server.Client().Transport.(*http.Transport)
	next.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerConnection: window}
	client := &http.Client{Transport: &Transport{Next: next}, Timeout: 20 * time.Second}
	for i := range 100 {
		response, err := client.Get(server.URL)
		if err != nil {
			t.Fatalf("request %d: %v", i, err)
		}
		_, err = response.Body.Read(make([]byte, 1))
		if response.Body.Close(); err != nil {
			t.Fatalf("response %d: %v", i, err)
		}
	}
}

func TestAnIdleConnectionIsClosed(t *testing.T) {
	server, client, _, closed := start(t, time.Millisecond, echo)
	if _, err := post(client, server.URL, "plain"); err != nil {
		t.Fatal(err)
	}
	select {
	case <-closed:
	case <-time.After(time.Minute):
		t.Error("it is still open")
	}
}

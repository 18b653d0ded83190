package keepalive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/sdk/socket"
)

func listen(t *testing.T, patience time.Duration, handler http.HandlerFunc) (*Server, string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &Server{Like: &http.Server{
		Handler: handler, ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: patience, ReadTimeout: patience, IdleTimeout: patience,
	}}
	go func() { _ = server.Serve(socket.Listener{Listener: listener}) }()
	t.Cleanup(func() { server.Close() })
	return server, listener.Addr().String()
}

type caller struct {
	t *testing.T
	net.Conn
	r *bufio.Reader
}

func call(t *testing.T, address, text string) *caller {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	return (&caller{t, conn, bufio.NewReader(conn)}).send(text)
}

func (c *caller) send(text string) *caller {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
	return c
}

// expect reads a response, and compares its status and body.
func (c *caller) expect(want string) *caller {
	c.t.Helper()
	response, err := http.ReadResponse(c.r, nil)
	if err != nil {
		c.t.Fatalf("in place of %q: %v", want, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if got := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", string(body))); err != nil || got != want {
		c.t.Errorf("got %.100q, %v; want %.100q", got, err, want)
	}
	return c
}

// rest returns all that comes before the server closes the connection.
func (c *caller) rest() string {
	c.t.Helper()
	text, err := io.ReadAll(c.r)
	if err != nil {
		c.t.Errorf("after %q: %v", text, err)
	}
	return string(text)
}

func (c *caller) expectEnd() {
	c.t.Helper()
	if rest := c.rest(); rest != "" {
		c.t.Errorf("more came: %q", rest)
	}
}

func posting(path, body string) string {
	return "POST " + path + " HTTP/1.1\r\nHost: a\r\nContent-Length: " + strconv.Itoa(len(body)) + "\r\n\r\n" + body
}

func respond(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/unread" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	switch r.URL.Path {
	case "/":
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	case "/short":
		w.Header().Set("Content-Length", "9")
	case "/none":
		w.WriteHeader(http.StatusNoContent)
	case "/empty":
		w.WriteHeader(http.StatusAccepted)
		return
	case "/split":
		w.Header().Set("X", "a\r\nInjected: 1")
	case "/panic":
		panic("the handler is broken")
	}
	_, _ = w.Write(body)
}

func TestOneConnectionTakesEveryKindOfRequest(t *testing.T) {
	_, address := listen(t, time.Hour, respond)
	large := strings.Repeat("x", 3*maxHead)
	c := call(t, address, posting("/", "plain")).expect("200 plain")
	c.send("\r\n" + posting("/chunked", "streamed") + posting("/empty", "") + posting("/none", "x")).expect("200 streamed").expect("202").expect("204")
	c.send("POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: Chunked\r\n\r\n2\r\nin\r\n6;x=y\r\n parts\r\n0\r\nTrailing: 1\r\n\r\n").expect("200 in parts")
	c.send("POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n").expect("100").send("held").expect("200 held")
	c.send("POST http://a/ HTTP/1.1\nHost: a\nContent-Length: 4\n\nbare").expect("200 bare")
	c.send("GET / HTTP/1.1\r\nHost:\r\nExpect:\r\n\r\n").expect("200")
	c.send(posting("/", large)).expect("200 " + large)
	for _, b := range []byte(posting("/", "slow")) {
		c.send(string(b))
	}
	c.expect("200 slow").send("GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n").expect("200").expectEnd()
}

func TestWhatAResponseLooksLike(t *testing.T) {
	_, address := listen(t, time.Hour, respond)
	const ok, closing = "HTTP/1.1 200 OK\r\nConnection: close\r\n", " HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Length: 2\r\n\r\nab"
	date := regexp.MustCompile(`Date: \w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT\r\n`)
	for request, want := range map[string]string{
		"POST /" + closing:                                      ok + "Content-Length: 2\r\n\r\nab",
		"POST /chunked" + closing:                               ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
		"POST /split" + closing:                                 ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
		"HEAD /chunked" + closing:                               ok + "\r\n",
		"POST /chunked HTTP/1.0\r\nContent-Length: 2\r\n\r\nab": ok + "\r\nab",
		// A client must not take the next response for the rest of this one.
		posting("/short", "ab"): "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab",
	} {
		got := call(t, address, request).rest()
		if !date.MatchString(got) || date.ReplaceAllString(got, "") != want {
			t.Errorf("%q gave %q, want %q", request, got, want)
		}
	}
	call(t, address, posting("/panic", "")).expectEnd()
}

func TestARequestWithTwoReadingsIsTheLast(t *testing.T) {
	_, address := listen(t, time.Hour, respond)
	const start = "POST / HTTP/1.1\r\nHost: a\r\n"
	for request, want := range map[string]int{
		start + "Content-Length : 2\r\n\r\n":                                                    http.StatusBadRequest,
		start + "Content-Length: 0\r\nContent-Length: 2\r\n\r\n":                                http.StatusBadRequest,
		start + "Content-Length: +2\r\n\r\n":                                                    http.StatusBadRequest,
		start + "Content-Length: 99999999999999999999\r\n\r\n":                                  http.StatusBadRequest,
		start + "Transfer-Encoding: gzip\r\n\r\n":                                               http.StatusBadRequest,
		start + "Transfer-Encoding: chunked\r\n\r\nnot a size\r\n":                              http.StatusBadRequest,
		start + "Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n":              http.StatusBadRequest,
		start + "X: a\r\n Content-Length: 2\r\n\r\n":                                            http.StatusBadRequest,
		start + "Transfer-Encoding: chunked\r\n\r\n0\r\n\n":                                     http.StatusBadRequest,
		start + "Host: b\r\n\r\n":                                                               http.StatusBadRequest,
		start + "X: a\x00b\r\n\r\n":                                                             http.StatusBadRequest,
		start + "X: " + strings.Repeat("x", 2*maxHead) + "\r\n\r\n":                             http.StatusRequestHeaderFieldsTooLarge,
		start + "Expect: more\r\n\r\n":                                                          http.StatusExpectationFailed,
		"POST / HTTP/1.1\r\n\r\n":                                                               http.StatusBadRequest,
		"POST / HTTP/1.1\r\nHost: a b\r\n\r\n":                                                  http.StatusBadRequest,
		"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n":                                                      http.StatusHTTPVersionNotSupported,
		"nonsense\r\n\r\n":                                                                      http.StatusBadRequest,
		posting("/unread", posting("/", "inside")):                                              http.StatusForbidden,
		posting("/unread", strings.Repeat("x", 16<<20)):                                         http.StatusForbidden,
		"POST /unread HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n": http.StatusForbidden,
	} {
		got := call(t, address, request+posting("/", "next")).rest()
		if !strings.HasPrefix(got, "HTTP/1.1 "+strconv.Itoa(want)) || strings.Count(got, "Date: ") != 1 || !strings.Contains(got, "Connection: close") {
			t.Errorf("%.100q gave %q, want only %d", request, got, want)
		}
	}
}

func TestAnotherProtocolIsRefusedAtItsFirstLine(t *testing.T) {
	_, address := listen(t, time.Hour, respond)
	call(t, address, "\x16\x03\x01\x00\n").expect("400 " + errStart.text).expectEnd()
}

func TestAClientThatLeavesCancelsItsRequest(t *testing.T) {
	began, ended := make(chan struct{}), make(chan struct{})
	_, address := listen(t, time.Hour, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadFull(r.Body, make([]byte, r.ContentLength))
		began <- struct{}{}
		<-r.Context().Done()
		ended <- struct{}{}
	})
	for _, request := range []string{posting("/", "body"), posting("/", "body") + "\r\n", "GET / HTTP/1.1\r\nHost: a\r\n\r\n"} {
		c := call(t, address, request)
		<-began
		c.Close()
		<-ended
	}
}

func TestASlowRequestOutlastsTheTimeoutsAndLosesNothing(t *testing.T) {
	_, address := listen(t, 500*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
		respond(w, r)
		wait, _ := time.ParseDuration(r.URL.RawQuery)
		select {
		case <-r.Context().Done():
			t.Error("the request was cancelled")
		case <-time.After(wait):
		}
	})
	c := call(t, address, posting("/?"+(slack+time.Second).String(), "long")).expect("200 long")
	for i := range 20 { // the watch begins at about the moment that these end
		wait := watchAfter + time.Duration(i-10)*50*time.Microsecond
		c.send(posting("/?"+wait.String(), "one")).send(posting("/", "two")).expect("200 one").expect("200 two")
	}
}

func TestASilentClientIsDropped(t *testing.T) {
	_, address := listen(t, time.Millisecond, respond)
	fresh, inHeader := call(t, address, ""), call(t, address, "POST / HTTP/1.1\r\nHo")
	inBody, served := call(t, address, strings.TrimSuffix(posting("/", "ab"), "b")), call(t, address, posting("/", "ab"))
	fresh.expectEnd()
	inHeader.expectEnd()
	inBody.expect("400").expectEnd()
	served.expect("200 ab").expectEnd()
}

func TestAClientThatReadsNothingFailsTheWriteAndCancelsItsRequest(t *testing.T) {
	failed := make(chan error, 1)
	_, address := listen(t, time.Hour, func(w http.ResponseWriter, r *http.Request) {
		err := http.NewResponseController(w).SetWriteDeadline(time.Now())
		for block := make([]byte, 1<<20); err == nil; {
			_, err = w.Write(block)
		}
		<-r.Context().Done()
		failed <- err
	})
	call(t, address, posting("/", ""))
	if err, ok := errors.AsType[net.Error](<-failed); !ok || !err.Timeout() {
		t.Errorf("the write gave %v", err)
	}
}

func TestShutdownWaitsForTheRequestInFlight(t *testing.T) {
	began, release := make(chan struct{}), make(chan struct{})
	server, address := listen(t, time.Hour, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/wait" {
			close(began)
			<-release
		}
		respond(w, r)
	})
	waiting, resting := call(t, address, posting("/wait", "late")), call(t, address, posting("/", "a")).expect("200 a")
	<-began
	server.SetKeepAlivesEnabled(false)
	resting.expectEnd()
	call(t, address, posting("/", "probe")).expect("200 probe").expectEnd()

	over, cancel := context.WithCancel(t.Context())
	cancel()
	if err := server.Shutdown(over); !errors.Is(err, context.Canceled) {
		t.Errorf("with a request in flight, Shutdown gave %v", err)
	}
	close(release)
	if err := server.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	waiting.expect("200 late").expectEnd()
}

package keepalive

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// reading is all that matters of a message that has been read up to its body, and
// says where the next begins. It is empty if the body is refused.
func reading(start string, header http.Header, body io.Reader, rest *bufio.Reader) string {
	text, err := io.ReadAll(body)
	if err != nil {
		return ""
	}
	after, _ := io.ReadAll(rest)
	// net/http takes these out, or adds to them.
	for _, name := range []string{"Host", "Transfer-Encoding", "Content-Length", "Trailer", "Connection", "Cache-Control"} {
		delete(header, name)
	}
	return fmt.Sprintf("%s %q %q, then %q", start, header, text, after)
}

func readsRequest(text string) (ours, theirs string) {
	start := func(r *http.Request) string {
		return fmt.Sprintf("%q %q %q %d", r.Method, r.URL, r.Host, r.ContentLength)
	}
	in, r := bufio.NewReader(strings.NewReader(text)), new(http.Request)
	// net/http has rules for CONNECT, and for what a trailer announces. Belay uses neither.
	if body, err := (&requestReader{r: in}).read(r); err == nil && r.Method != http.MethodConnect && r.Header["Trailer"] == nil {
		ours = reading(start(r), r.Header, &body, in)
	}
	in = bufio.NewReaderSize(strings.NewReader(text), len(text))
	if r, err := http.ReadRequest(in); err == nil {
		theirs = reading(start(r), r.Header, r.Body, in)
	}
	return ours, theirs
}

func FuzzARequestIsReadAsNetHTTPReadsIt(f *testing.F) {
	for _, text := range []string{
		"POST /mcp?a=%20 HTTP/1.1\r\nHost: a:1\r\nmcp-session-id:  x \r\nX: 1\r\nX:\t2\r\nContent-Length: 2\r\n\r\n{}GET",
		"POST http://b/ HTTP/1.1\nHost: a\nContent-Length: 1\nContent-Length: 1\nExpect: 100-continue\n\nxy",
		"POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nY: 1\r\n\r\nGET",
		"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
	} {
		if ours, _ := readsRequest(text); ours == "" {
			f.Errorf("%q is refused", text)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if ours, theirs := readsRequest(text); ours != "" && ours != theirs {
			t.Errorf("read as %s, and by net/http as %s", ours, theirs)
		}
	})
}

func TestEveryFormOfResponseIsRead(t *testing.T) {
	for text, want := range map[string]string{
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nx: 1\r\n\r\nabNEXT":                                    `200 OK 2 false map["X":["1"]] "ab", then "NEXT"`,
		"HTTP/1.1 200\nX : 1\n\t2\n  3\nContent-Length: 0\n\nNEXT":                                      `200 0 false map["X":["1 2 3"]] "", then "NEXT"`,
		"HTTP/1.1 200 OK\r\n\r\nto the end":                                                             `200 OK -1 true map[] "to the end", then ""`,
		"HTTP/1.0 200 OK\r\nContent-Length: 1\r\n\r\na":                                                 `200 OK 1 true map[] "a", then ""`,
		"HTTP/1.1 404 Not Found\r\nConnection: Close\r\nContent-Length: 0\r\n\r\n":                      `404 Not Found 0 true map[] "", then ""`,
		"HTTP/1.1 204 No Content\r\n\r\nNEXT":                                                           `204 No Content 0 false map[] "", then "NEXT"`,
		"HTTP/1.1 304 Not Modified\r\nContent-Length: 4\r\n\r\nNEXT":                                    `304 Not Modified 0 false map[] "", then "NEXT"`,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nY: 1\r\n\r\nNEXT":          `200 OK -1 false map[] "a", then "NEXT"`,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 9\r\n\r\n1\r\na\r\n0\r\n\r\n": `200 OK -1 true map[] "a", then ""`,

		"HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nab":                  "",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n": "",
		"HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n":                   "",
		"HTTP/1.1 200 OK\r\nno colon\r\n\r\n":                             "",
		"HTTP/1.1 200 OK\r\n":                                             "",
		"HTTP/1.1 OK\r\n\r\n":                                             "",
		"SSH-2.0-OpenSSH\r\n":                                             "",
	} {
		got, c := "", &outbound{r: bufio.NewReader(strings.NewReader(text))}
		if r, err := c.read(new(http.Request)); err == nil {
			got = reading(fmt.Sprint(r.Status, " ", r.ContentLength, r.Close), r.Header, r.Body, c.r)
			r.Body.Close()
		}
		if got != want {
			t.Errorf("%q gave %s, want %s", text, got, want)
		}
	}
}

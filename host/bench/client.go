package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A wire sends one message and returns the bytes that answer it, which are
// valid until the next.
type wire interface {
	send(w work, message []byte) ([]byte, error)
}

const initialized = "notifications/initialized"

// A client makes one request at a time. It shares its cores with what it
// measures, so it writes the protocol by hand.
type client struct {
	wire
	modern  bool
	capable bool
	lastID  int64
	message []byte
}

const clientInfo = `{"name":"bench","version":"1"}`

func (c *client) capabilities() string {
	if c.capable {
		return `{"elicitation":{"form":{}},"roots":{},"sampling":{}}`
	}
	return `{}`
}

func (c *client) greet() error {
	if c.modern {
		return nil
	}
	hello := `"protocolVersion":"` + legacyVersion + `","capabilities":` + c.capabilities() + `,"clientInfo":` + clientInfo
	if _, _, err := c.request(work{method: "initialize", members: hello}); err != nil {
		return err
	}
	_, err := c.send(work{method: initialized}, []byte(`{"jsonrpc":"2.0","method":"`+initialized+`"}`+"\n"))
	return err
}

// request returns a result, valid until the next request, and how long its bytes took to arrive.
func (c *client) request(w work) (rawjson.Value, time.Duration, error) {
	c.lastID++
	m := fmt.Appendf(c.message[:0], `{"jsonrpc":"2.0","id":%d,"method":"%s","params":{`, c.lastID, w.method)
	m = append(m, w.members...)
	if c.modern {
		if w.members != "" {
			m = append(m, ',')
		}
		m = append(m, `"_meta":{"io.modelcontextprotocol/protocolVersion":"`+modernVersion+`",`+
			`"io.modelcontextprotocol/clientCapabilities":`...)
		m = append(append(m, c.capabilities()...), `,"io.modelcontextprotocol/clientInfo":`+clientInfo+`}`...)
	}
	c.message = append(m, "}}\n"...)

	start := time.Now()
	body, err := c.send(w, c.message)
	took := time.Since(start)
	if err != nil {
		return "", 0, fmt.Errorf("%s: %w", w.method, err)
	}
	reply := lastMessage(body)
	result := reply.Get("result")
	if !result.IsObject() || reply.Get("id") != rawjson.Int(c.lastID) {
		return "", 0, fmt.Errorf("%s: want the result of request %d, got %.300q", w.method, c.lastID, body)
	}
	return result, took, nil
}

// lastMessage returns a body that is JSON, or the last message of an event stream.
func lastMessage(body []byte) rawjson.Value {
	message := rawjson.Own(body)
	if !message.IsObject() {
		for line := range bytes.Lines(body) {
			if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				message = rawjson.Own(data)
			}
		}
	}
	return message
}

type httpWire struct {
	conn    net.Conn
	replies *bufio.Reader
	head    string
	modern  bool
	request []byte
	body    bytes.Buffer
}

func newHTTPWire(conn net.Conn, endpoint *url.URL, token string, modern bool) *httpWire {
	version := legacyVersion
	if modern {
		version = modernVersion
	}
	head := fmt.Sprintf("POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: %s\r\n", endpoint.RequestURI(), endpoint.Host, version)
	if token != "" {
		head += "Authorization: Bearer " + token + "\r\n"
	}
	return &httpWire{conn: conn, replies: bufio.NewReaderSize(conn, 64*kib), head: head, modern: modern}
}

func (h *httpWire) send(w work, message []byte) ([]byte, error) {
	request := append(h.request[:0], h.head...)
	if h.modern {
		request = fmt.Appendf(request, "Mcp-Method: %s\r\n", w.method)
		if w.tool != "" {
			request = fmt.Appendf(request, "Mcp-Name: %s\r\n", w.tool)
		}
	}
	h.request = append(fmt.Appendf(request, "Content-Length: %d\r\n\r\n", len(message)), message...)
	if _, err := h.conn.Write(h.request); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(h.replies, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if id := response.Header.Get("Mcp-Session-Id"); id != "" && w.method == "initialize" {
		h.head += "Mcp-Session-Id: " + id + "\r\n"
	}
	h.body.Reset()
	if _, err = h.body.ReadFrom(response.Body); err == nil && response.StatusCode >= 300 {
		err = fmt.Errorf("%s: %.300q", response.Status, h.body.Bytes())
	}
	return h.body.Bytes(), err
}

type stdioWire struct {
	stdin io.Writer
	lines *bufio.Scanner
}

func newStdioWire(p *process) *stdioWire {
	lines := bufio.NewScanner(p.stdout)
	lines.Buffer(make([]byte, mib), maxMessage)
	return &stdioWire{p.stdin, lines}
}

func (s *stdioWire) send(w work, message []byte) ([]byte, error) {
	if _, err := s.stdin.Write(message); err != nil || w.method == initialized {
		return nil, err
	}
	for s.lines.Scan() {
		// Only the start of a line is searched, since this is inside the time.
		if line := s.lines.Bytes(); !bytes.Contains(line[:min(len(line), 64)], []byte(`"method"`)) {
			return line, nil
		}
	}
	return nil, cmp.Or(s.lines.Err(), io.ErrUnexpectedEOF)
}

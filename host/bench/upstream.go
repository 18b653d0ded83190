package main

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	legacyVersion = "2025-11-25"
	modernVersion = "2026-07-28"
	maxMessage    = 256 * mib
)

// The eras of MCP.
const legacy, modern = "legacy", "modern"

// server says how the MCP server behind the gateways behaves. It does as little
// as it can for a call, so that the gateway is what gets measured.
type server struct {
	stdio bool
	sse   bool          // replies over HTTP are event streams
	era   string        // the only one that it speaks, if set
	tools int           // in its catalog, if more than one
	delay time.Duration // of each call; only over HTTP do they overlap
}

// command returns the arguments that start this program as the server.
func (s server) command() []string {
	return []string{"upstream", "-sse=" + strconv.FormatBool(s.sse), "-era=" + s.era, "-tools=" + strconv.Itoa(s.tools), "-delay=" + s.delay.String()}
}

func (s server) toolNames() []string {
	names := []string{tool}
	for i := 1; i < s.tools; i++ {
		names = append(names, fmt.Sprint("filler_", i))
	}
	return names
}

type upstream struct {
	server
	catalog string
}

func serveUpstream(args []string) error {
	var u upstream
	flags := flag.NewFlagSet("upstream", flag.ExitOnError)
	address := flags.String("http", "", "serve HTTP on this `address` in place of stdio")
	flags.BoolVar(&u.sse, "sse", false, "reply with event streams")
	flags.StringVar(&u.era, "era", "", "speak only this `era`: legacy or modern")
	flags.IntVar(&u.tools, "tools", 1, "tools to list")
	flags.DurationVar(&u.delay, "delay", 0, "time that a call takes")
	_ = flags.Parse(args) // exits on an error

	var tools []string
	for _, name := range u.toolNames() {
		tools = append(tools, `{"name":"`+name+`","description":"Looks a record up within a scope and returns what it found.",`+
			`"inputSchema":{"type":"object","properties":{"query":{"type":["string","object"]},"scope":{"type":"string"},`+
			`"bytes":{"type":"integer"},"shape":{"type":"string"}}},"annotations":{"readOnlyHint":true}}`)
	}
	u.catalog = `"tools":[` + strings.Join(tools, ",") + `]`
	if *address != "" {
		return http.ListenAndServe(*address, u)
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(make([]byte, 64*kib), maxMessage)
	for lines.Scan() {
		if reply, _ := u.answer(rawjson.Own(lines.Bytes())); reply != "" {
			if _, err := os.Stdout.WriteString(reply + "\n"); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

func (u upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body := bytes.NewBuffer(make([]byte, 0, min(r.ContentLength, maxMessage)+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	reply, status := u.answer(rawjson.Own(body.Bytes()))
	if u.sse && status == http.StatusOK {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Transfer-Encoding", "chunked")
		reply = "event: message\ndata: " + reply + "\n\n"
	} else {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	}
	w.WriteHeader(status)
	_, _ = w.Write(rawjson.Value(reply).Bytes())
}

// answer returns the reply to one message, which is empty for a notification.
func (u upstream) answer(message rawjson.Value) (reply string, status int) {
	id, method, params := message.Get("id"), message.Get("method").Text(), message.Get("params")
	if id == "" {
		return "", http.StatusAccepted
	}
	const identity = `{"name":"bench","version":"1"}`
	era, complete, cache := legacy, "", ""
	if params.Get("_meta", "io.modelcontextprotocol/protocolVersion").Text() >= modernVersion {
		era, complete, cache = modern, `"resultType":"complete",`, `"ttlMs":60000,"cacheScope":"public",`
	}
	head := `{"jsonrpc":"2.0","id":` + string(id)
	result := func(members ...string) (string, int) {
		return strings.Join(append(append([]string{head, `,"result":{`, complete}, members...), "}}"), ""), http.StatusOK
	}
	switch {
	case u.era != "" && u.era != era:
		status = http.StatusBadRequest
	case method == "tools/call":
		time.Sleep(u.delay)
		return result(lookup(params.Get("arguments"))...)
	case method == "tools/list":
		return result(cache, u.catalog)
	case method == "initialize":
		version := min(params.Get("protocolVersion").Text(), legacyVersion)
		return result(`"protocolVersion":`, string(rawjson.String(version)), `,"capabilities":{"tools":{}},"serverInfo":`, identity)
	case method == "server/discover" && era == modern:
		return result(cache, `"supportedVersions":["`+modernVersion+`"],"capabilities":{"tools":{}},`,
			`"_meta":{"io.modelcontextprotocol/serverInfo":`+identity+`}`)
	case method == "ping" && era == legacy:
		return result()
	case era == modern:
		status = http.StatusNotFound
	default:
		status = http.StatusOK
	}
	return head + `,"error":{"code":-32601,"message":"method not found"}}`, status
}

// lookup returns the pieces of the tool's result: a receipt, and as many bytes as were asked for.
func lookup(arguments rawjson.Value) []string {
	first := `"content":[{"type":"text","text":` + string(receipt(arguments.Get("scope").Text(), arguments.Get("query"))) + `}`
	size := int(min(arguments.Get("bytes").Int(), maxMessage))
	if size <= 0 {
		return []string{first, `]`}
	}
	s := shape(arguments.Get("shape").Text())
	payload := string(s.payload(size))
	switch s {
	case image:
		return []string{first, `,{"type":"image","mimeType":"image/png","data":`, payload, `}]`}
	case deep:
		return []string{first, `],"structuredContent":`, payload}
	}
	return []string{first, `,{"type":"text","text":`, payload, `}]`}
}

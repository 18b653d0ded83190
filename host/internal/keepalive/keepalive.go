// Package keepalive serves and sends plain HTTP/1.1, one goroutine to a connection.
//
// net/http passes each request between goroutines: its Transport has one that
// writes and one that reads, and its Server starts one to notice a client that
// leaves. For a small message that costs more than all the checks. Messages are
// still parsed by net/http, and whatever needs TLS is left to it.
package keepalive

import (
	"net/http"
	"strconv"

	"golang.org/x/net/http/httpguts"
)

// maxHeader bounds the start line and header of a message that is read.
const maxHeader = 1 << 20

// appendHeader appends a header, but for the fields that frame a message. It
// leaves out a field that is not valid, and then reports false.
func appendHeader(b []byte, header http.Header) (_ []byte, valid bool) {
	valid = true
	for name, values := range header {
		switch name {
		case "Host", "Content-Length", "Transfer-Encoding", "Trailer":
			continue
		}
		for _, value := range values {
			if httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
				b = appendField(b, name, value)
			} else {
				valid = false
			}
		}
	}
	return b, valid
}

func appendField(b []byte, name, value string) []byte {
	return append(append(append(append(b, name...), ": "...), value...), "\r\n"...)
}

func appendLength(b []byte, length int64) []byte {
	return append(strconv.AppendInt(append(b, "Content-Length: "...), length, 10), "\r\n"...)
}

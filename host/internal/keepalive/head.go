package keepalive

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// maxHead bounds the start line and header of a message that is read.
const maxHead = 1 << 20

// A fault says what is wrong with a message, and never quotes it.
type fault struct {
	status int
	text   string
}

func (f *fault) Error() string { return f.text }

var (
	errHeadSize = &fault{http.StatusRequestHeaderFieldsTooLarge, "the HTTP header is larger than the limit of 1 MiB"}
	errStart    = &fault{http.StatusBadRequest, "the first line is not that of an HTTP message"}
	errVersion  = &fault{http.StatusHTTPVersionNotSupported, "the message is neither HTTP/1.1 nor HTTP/1.0"}
	errField    = &fault{http.StatusBadRequest, "a line of the HTTP header is not a name, a colon and a value"}
)

// readHead returns the lines before the next empty one.
func readHead(r *bufio.Reader) (string, error) {
	for text, line := make([]byte, 0, 1024), 0; len(text) <= maxHead; {
		piece, err := r.ReadSlice('\n')
		switch text = append(text, piece...); {
		case errors.Is(err, bufio.ErrBufferFull):
		case err == io.EOF:
			return "", io.ErrUnexpectedEOF
		case err != nil:
			return "", err
		case line == 0 && !bytes.Contains(text, []byte("HTTP/")): // another protocol sends no empty line
			return "", errStart
		case bytes.Equal(text[line:], []byte("\r\n")) || len(text) == line+1:
			return string(text[:line]), nil
		default:
			line = len(text)
		}
	}
	return "", errHeadSize
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

// parseHeader reads a header's lines. Two habits of old servers pass if lenient: a
// space before the colon, and a value that goes on in the next line. In a request
// a proxy may have read them differently.
func parseHeader(lines string, lenient bool) (http.Header, error) {
	count := min(strings.Count(lines, "\n"), 32)
	header, room := make(http.Header, count), make([]string, count)
	for lines != "" {
		var line string
		if line, lines = cutLine(lines); lenient {
			line, lines = unfold(line, lines)
		}
		name, value, found := strings.Cut(line, ":")
		if lenient {
			name = strings.TrimRight(name, " ")
		}
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, errField
		}
		name = textproto.CanonicalMIMEHeaderKey(name)
		values := header[name]
		if values == nil && len(room) > 0 {
			values, room = room[:0:1], room[1:]
		}
		header[name] = append(values, textproto.TrimString(value))
	}
	return header, nil
}

// unfold adds to a line those after it that begin with a space.
func unfold(line, lines string) (whole, rest string) {
	parts := []string{line}
	for lines != "" && (lines[0] == ' ' || lines[0] == '\t') {
		line, lines = cutLine(lines)
		parts = append(parts, strings.Trim(line, " \t"))
	}
	return strings.Join(parts, " "), lines
}

// minorVersion reads the name of a version of HTTP.
func minorVersion(name string) (int, error) {
	major, minor, ok := http.ParseHTTPVersion(name)
	if !ok {
		return 0, errStart
	}
	if major != 1 {
		return 0, errVersion
	}
	return minor, nil
}

// closes reports whether a message is the last on its connection.
func closes(minor int, header http.Header) bool {
	return minor == 0 || httpguts.HeaderValuesContainsToken(header["Connection"], "close")
}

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

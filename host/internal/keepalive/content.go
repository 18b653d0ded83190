package keepalive

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"
)

var (
	errLength = &fault{http.StatusBadRequest, "Content-Length is not one number"}
	errCoding = &fault{http.StatusBadRequest, "Transfer-Encoding must be chunked, in HTTP/1.1 and without Content-Length"}
)

// A content reads a message's body, and no further. It gives [io.EOF] with the last
// bytes if it can, and must not be read again after an error.
type content struct {
	r *bufio.Reader
	// left counts down from the stated length, and is -1 if there is none.
	left int64
	// chunks is set if the body is chunked.
	chunks io.Reader
}

// frame finds where the body after a header ends. It refuses a header that could be
// read in two ways. unstated is the length if the header gives none.
func frame(r *bufio.Reader, minor int, header http.Header, unstated int64) (content, error) {
	lengths, codings := header["Content-Length"], header["Transfer-Encoding"]
	switch {
	case codings != nil && (minor == 0 || lengths != nil || len(codings) > 1 || len(codings[0]) != len("chunked") || !strings.EqualFold(codings[0], "chunked")):
		return content{}, errCoding
	case codings != nil:
		return content{r, -1, httputil.NewChunkedReader(r)}, nil
	case lengths == nil:
		return content{r: r, left: unstated}, nil
	}
	length, err := strconv.ParseUint(lengths[0], 10, 63)
	if err != nil || slices.ContainsFunc(lengths, func(other string) bool { return other != lengths[0] }) {
		return content{}, errLength
	}
	return content{r: r, left: int64(length)}, nil
}

func (c *content) Read(p []byte) (n int, err error) {
	switch {
	case c.chunks != nil:
		if n, err = c.chunks.Read(p); errors.Is(err, io.EOF) {
			err = skipTrailer(c.r)
		}
		return n, err
	case c.left < 0:
		return c.r.Read(p)
	}
	n, err = c.r.Read(p[:min(int64(len(p)), c.left)])
	if c.left -= int64(n); c.left == 0 {
		return n, io.EOF
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (*content) Close() error { return nil }

// skipTrailer returns [io.EOF] after the end of a chunked body. Its lines must end
// in CRLF, as those of the chunks must, so that a proxy has found the same end.
func skipTrailer(r *bufio.Reader) error {
	for size := 0; size <= maxHead; {
		line, err := r.ReadSlice('\n')
		field, whole := strings.CutSuffix(string(line), "\r\n")
		switch size += len(line); {
		case err == io.EOF:
			return io.ErrUnexpectedEOF
		case err != nil:
			return err
		case !whole:
			return errField
		case field == "":
			return io.EOF
		}
		if _, err := parseHeader(field, false); err != nil {
			return err
		}
	}
	return errHeadSize
}

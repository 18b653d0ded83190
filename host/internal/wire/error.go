package wire

import (
	"errors"
	"fmt"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Error codes of JSON-RPC and MCP.
const (
	ParseError     = -32700
	InvalidRequest = -32600
	MethodNotFound = -32601
	InvalidParams  = -32602
	InternalError  = -32603

	// ResourceNotFound became InvalidParams in 2026-07-28.
	ResourceNotFound   = -32002
	HeaderMismatch     = -32020
	MissingCapability  = -32021
	UnsupportedVersion = -32022
)

// ErrTooLarge is for a message past the size limit.
var ErrTooLarge = Errorf(InvalidRequest, "the message is larger than the limit of %d MiB", limit.Message>>20)

// Error is the text of a JSON-RPC error object, so that a server's error is
// relayed with all its members.
type Error rawjson.Value

// Errorf returns an error with the given code and message.
func Errorf(code int64, format string, args ...any) Error {
	return Error(`{"code":` + rawjson.Int(code) + `,"message":` + rawjson.String(fmt.Sprintf(format, args...)) + `}`)
}

// AsError returns the Error in err, or else an internal error with its text.
func AsError(err error) Error {
	if e, ok := errors.AsType[Error](err); ok {
		return e
	}
	return Errorf(InternalError, "%v", err)
}

// Code returns the code of the Error in err, and 0 if there is none.
func Code(err error) int64 {
	e, _ := errors.AsType[Error](err)
	return rawjson.Value(e).Get("code").Int()
}

func (e Error) Error() string { return rawjson.Value(e).Get("message").Text() }

// With returns e with one member set.
func (e Error) With(key string, value rawjson.Value) Error {
	return Error(rawjson.Value(e).With(key, value))
}

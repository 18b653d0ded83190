package sdk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Deny returns the error with which a hook refuses an exchange. The model reads
// the reason, so say what it can do instead.
func Deny(format string, args ...any) error { return denial(fmt.Sprintf(format, args...)) }

// Ask returns the error with which a Call hook holds a call until a person
// approves it. That person reads the reason. The hook's edits apply.
func Ask(format string, args ...any) error { return question(fmt.Sprintf(format, args...)) }

type (
	denial   string
	question string
)

func (d denial) Error() string   { return string(d) }
func (q question) Error() string { return string(q) }

// decide completes a verdict with what its hook returned. Of a question that is
// joined with a failure, it takes the one that holds the call back more.
func decide(verdict *protocol.Verdict, err error, allowOnFailure bool) *protocol.Verdict {
	if err == nil {
		return verdict
	}
	if reason, ok := errors.AsType[denial](err); ok {
		verdict.Decision = &protocol.Verdict_Deny{Deny: string(reason)}
	} else if reason, ok := errors.AsType[question](err); ok && (allowOnFailure || !fails(err)) {
		verdict.Decision = &protocol.Verdict_Ask{Ask: string(reason)}
	} else {
		return &protocol.Verdict{Decision: &protocol.Verdict_Failure{Failure: err.Error()}}
	}
	return verdict
}

// fails reports whether any cause of err is other than a question.
func fails(err error) bool {
	switch err := err.(type) { //nolint:errorlint // It must see every cause, not the first.
	case question:
		return false
	case interface{ Unwrap() error }:
		return fails(err.Unwrap())
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(err.Unwrap(), fails)
	}
	return true
}

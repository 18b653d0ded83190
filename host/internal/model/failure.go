package model

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// contextFull is how providers say that the input is too long. Only OpenAI has a
// code for it.
var contextFull = []string{
	"context_length_exceeded", "context window", "context length", "context size", "context limit",
	"prompt is too long", "exceeds the maximum number of tokens",
}

// A failure is an error that a provider reported.
type failure struct {
	// status is 0 for an error inside a stream.
	status        int
	code, message string
}

func failureOf(response *http.Response) *failure {
	return newFailure(response.StatusCode, errorBody(response))
}

// errorBody reads the start of a failed response, and leaves it readable.
func errorBody(response *http.Response) rawjson.Value {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status says enough without it.
	_ = response.Body.Close()
	response.Body = io.NopCloser(strings.NewReader(string(text)))
	return rawjson.Value(strings.TrimSpace(string(text)))
}

func newFailure(status int, body rawjson.Value) *failure {
	if rawjson.Check(body) != nil {
		return &failure{status: status, message: string(body)}
	}
	problem := cmp.Or(body.Get("error"), body)
	return &failure{
		status:  status,
		code:    problem.Get("code").Text(),
		message: cmp.Or(problem.Get("message").Text(), problem.Text(), string(body)),
	}
}

func (f *failure) Error() string {
	if f.status == 0 {
		return "the provider reported: " + f.message
	}
	return strings.TrimSuffix(fmt.Sprintf("the provider answered HTTP %d: %s", f.status, f.message), ": ")
}

// Is makes a failure count as ErrContextFull when it says so.
func (f *failure) Is(target error) bool {
	said := strings.ToLower(f.code + " " + f.message)
	return target == ErrContextFull && f.status != http.StatusTooManyRequests &&
		slices.ContainsFunc(contextFull, func(phrase string) bool { return strings.Contains(said, phrase) })
}

// An explained error has words of its own for its cause.
type explained struct {
	message string
	cause   error
}

func (e explained) Error() string { return e.message }
func (e explained) Unwrap() error { return e.cause }

// explain says what to do about err, in one line that is safe to print.
func (e endpoint) explain(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		// The URL is left out: it may hold a secret.
		err = fmt.Errorf("cannot reach the provider: %w", request.Err)
	}
	status := 0
	if f, ok := errors.AsType[*failure](err); ok {
		status = f.status
		if errors.Is(f, ErrContextFull) {
			err = fmt.Errorf("%w: %w", ErrContextFull, f)
		}
	}
	var advice string
	switch {
	case errors.Is(err, ErrContextFull):
		advice = "start a new conversation, offer fewer tools or choose a larger model"
	case errors.Is(err, ErrCutOff):
		advice = "raise max_output_tokens"
	case e.APIKey == "" && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		err, advice = fmt.Errorf("%w: %w", ErrMissingKey, err), e.keyAdvice()
	case status == http.StatusUnauthorized:
		advice = "to use another key, " + e.keyAdvice()
	case status == http.StatusNotFound:
		advice = "check the model's name and base_url"
	case status/100 == 3:
		advice = "redirects are not followed, so set base_url to the final address"
	}
	message := err.Error()
	// A shorter key is a placeholder for a local server, and may be a common word.
	if len(e.APIKey) >= 8 {
		message = strings.ReplaceAll(message, e.APIKey, "[key]")
	}
	words := strings.FieldsFunc(message, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	message = fmt.Sprintf("%.1000s", strings.Join(words, " "))
	if advice != "" {
		message += "; " + advice
	}
	return explained{message, err}
}

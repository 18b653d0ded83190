package model

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A stream is a response of server-sent events, as all four APIs give it.
type stream struct {
	response *http.Response
	heard    func()
	err      error
}

// events yields each event, and ends at an error, which it leaves in s.err.
func (s *stream) events(yield func(rawjson.Value) bool) {
	decoder := ssestream.NewDecoder(s.response)
	for decoder.Next() {
		s.heard()
		event := rawjson.Value(bytes.TrimSpace(decoder.Event().Data))
		if event == "[DONE]" {
			return
		}
		if !event.Exists() {
			continue
		}
		if err := rawjson.Check(event); err != nil {
			s.err = fmt.Errorf("the provider sent an event that is not JSON: %w", err)
			return
		}
		if problem := event.Get("error"); problem.IsObject() || problem.IsString() || event.Get("type").Text() == "error" {
			s.err = newFailure(0, event)
			return
		}
		if !yield(event) {
			return
		}
	}
	if err := decoder.Err(); err != nil {
		s.err = fmt.Errorf("the provider's stream broke: %w", err)
	}
}

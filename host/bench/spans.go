package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A sink takes spans by OTLP, and counts those of clients' calls.
type sink struct {
	url   string
	calls atomic.Int64
}

// startSink listens on loopback for as long as ctx lasts.
func startSink(ctx context.Context) *sink {
	s := new(sink)
	listener := httptest.NewServer(s)
	context.AfterFunc(ctx, listener.Close)
	s.url = listener.URL
	return s
}

// variables switch tracing on. The queue is long, since a dropped span would flatter the figures.
func (s *sink) variables() []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + s.url, "OTEL_BSP_MAX_QUEUE_SIZE=65536"}
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var batch trace.TracesData
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = proto.Unmarshal(body, &batch)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for _, resource := range batch.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				if span.GetKind() == trace.Span_SPAN_KIND_SERVER && span.GetName() == "tools/call "+tool {
					s.calls.Add(1)
				}
			}
		}
	}
}

// check returns an error unless a Belay that has exited sent a span for each call.
func (s *sink) check(calls int) error {
	if spans := s.calls.Load(); spans != int64(calls) {
		return fmt.Errorf("%d calls left %d spans", calls, spans)
	}
	return nil
}

package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hashicorp/go-hclog"
	collector "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	resource "go.opentelemetry.io/proto/otlp/resource/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/proto"

	"github.com/belay-mcp/belay/sdk"
)

const (
	exportTime = 10 * time.Second
	// The host offers a batch five times in quick succession. Pauses that double
	// spread those over the restart of a collector.
	firstPause = 500 * time.Millisecond
	lastPause  = 16 * time.Second
)

// exporter sends events as log records, by OTLP over HTTP. OpenTelemetry's own log
// SDK would acknowledge a batch before it has arrived.
type exporter struct {
	endpoint string
	header   http.Header
	client   http.Client
	log      hclog.Logger
	pause    time.Duration
}

func (c *config) checkEndpoint() (mistakes []error) {
	if u, err := url.Parse(c.Endpoint); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		mistakes = append(mistakes, sdk.At("endpoint").Errorf("output = %q needs a URL as endpoint", outputOTLP).
			Detail(`Write the collector's OTLP/HTTP address, as in endpoint = "http://collector:4318".`))
	}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			mistakes = append(mistakes, sdk.At("headers", name).Errorf("This header has a character that HTTP does not allow"))
		}
	}
	return mistakes
}

func newExporter(c *config) *exporter {
	u, _ := url.Parse(c.Endpoint) // it has been checked
	if strings.Trim(u.Path, "/") == "" {
		u.Path = "/v1/logs"
	}
	e := &exporter{endpoint: u.String(), header: http.Header{}, log: c.Log, pause: firstPause}
	for name, value := range c.Headers {
		e.header.Set(name, value)
	}
	e.header.Set("Content-Type", "application/x-protobuf")
	// The headers are for this endpoint alone.
	e.client = http.Client{Timeout: exportTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return e
}

func (e *exporter) export(ctx context.Context, events iter.Seq[*event]) error {
	body, err := request(events)
	if err != nil {
		return fmt.Errorf("encoding an event: %w", err)
	}
	passing, err := e.post(ctx, body)
	if err == nil {
		e.pause = firstPause
		return nil
	}
	if passing {
		select {
		case <-time.After(e.pause):
		case <-ctx.Done():
		}
		e.pause = min(2*e.pause, lastPause)
	}
	return fmt.Errorf("sending events by OTLP: %w", err)
}

// post reports with an error whether its cause may pass. The error quotes neither
// the URL nor the reply, which may hold a credential.
func (e *exporter) post(ctx context.Context, body []byte) (passing bool, err error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, e.endpoint, bytes.NewReader(body))
	if err != nil {
		return false, errors.Unwrap(err)
	}
	r.Header = e.header
	reply, err := e.client.Do(r)
	if err != nil {
		return true, errors.Unwrap(err)
	}
	defer reply.Body.Close()
	if status := reply.StatusCode; status/100 != 2 {
		return status == http.StatusTooManyRequests || status >= 500, fmt.Errorf("the endpoint answered %d %s", status, http.StatusText(status))
	}
	// OTLP forbids sending a batch again when only a part of it was rejected.
	var response collector.ExportLogsServiceResponse
	if text, err := io.ReadAll(io.LimitReader(reply.Body, 64<<10)); err == nil && proto.Unmarshal(text, &response) == nil {
		if rejected := response.GetPartialSuccess().GetRejectedLogRecords(); rejected > 0 {
			e.log.Warn("the OTLP endpoint rejected some events", "count", rejected)
		}
	}
	return false, nil
}

func request(events iter.Seq[*event]) ([]byte, error) {
	scope, now := &logs.ScopeLogs{Scope: &common.InstrumentationScope{Name: "belay/session"}}, uint64(time.Now().UnixNano())
	for ev := range events {
		line, err := json.Marshal(ev, lenient())
		if err != nil {
			return nil, err
		}
		record := &logs.LogRecord{
			TimeUnixNano: uint64(ev.Time.UnixNano()), ObservedTimeUnixNano: now,
			EventName: "belay.call", SeverityNumber: logs.SeverityNumber_SEVERITY_NUMBER_INFO, Body: textValue(string(line)),
			Attributes: attributes("gen_ai.agent.name", ev.Agent, "session.id", ev.SessionID, "belay.call.id", ev.CallID,
				"belay.server", ev.Server, "gen_ai.tool.name", ev.Tool, "belay.outcome", ev.Outcome),
		}
		if ev.Method == sdk.MethodFinding {
			record.EventName, record.SeverityNumber = "belay.finding", logs.SeverityNumber_SEVERITY_NUMBER_WARN
		}
		scope.LogRecords = append(scope.LogRecords, record)
	}
	return proto.Marshal(&collector.ExportLogsServiceRequest{ResourceLogs: []*logs.ResourceLogs{{
		Resource: &resource.Resource{Attributes: attributes("service.name", "belay")}, ScopeLogs: []*logs.ScopeLogs{scope},
	}}})
}

// attributes takes keys and values in turn, and leaves out the empty.
func attributes(pairs ...string) (all []*common.KeyValue) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			all = append(all, &common.KeyValue{Key: pairs[i], Value: textValue(pairs[i+1])})
		}
	}
	return all
}

// textValue repairs what is not UTF-8, which would fail the whole batch.
func textValue(text string) *common.AnyValue {
	return &common.AnyValue{Value: &common.AnyValue_StringValue{StringValue: strings.ToValidUTF8(text, "\uFFFD")}}
}

package model

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"google.golang.org/genai"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// maxRetryWait is the longest wait that a provider can ask for and get.
const maxRetryWait = 2 * time.Minute

// geminiAPI is the Gemini Developer API.
//
// Its SDK takes no raw body, reads every number as a float64, and ignores
// Retry-After. So it makes the address and the headers, and its transport puts
// the body in, retries, and takes the response out.
type geminiAPI struct {
	endpoint
	// A whole Client here would link all of the SDK's services in.
	models *genai.Models
}

// A geminiExchange passes between send and the transport in the context.
type geminiExchange struct {
	body     rawjson.Value
	response *http.Response
}

type geminiExchangeKey struct{}

func newGemini(e endpoint) (dialect, error) {
	// The SDK fills in from the environment whatever is empty here.
	client, err := genai.NewClient(context.Background(), &genai.ClientConfig{
		Backend:     genai.BackendGeminiAPI,
		APIKey:      "set by the transport",
		HTTPClient:  &http.Client{Transport: geminiTransport{e.APIKey}},
		HTTPOptions: genai.HTTPOptions{BaseURL: e.BaseURL, APIVersion: "v1beta"},
	})
	if err != nil {
		return nil, err
	}
	return geminiAPI{e, client.Models}, nil
}

func (d geminiAPI) send(ctx context.Context, body rawjson.Value) (*http.Response, error) {
	exchange := &geminiExchange{body: body}
	for _, err := range d.models.GenerateContentStream(context.WithValue(ctx, geminiExchangeKey{}, exchange), d.model, nil, nil) {
		if err != nil {
			return exchange.response, err
		}
	}
	return exchange.response, nil
}

type geminiTransport struct{ key string }

func (t geminiTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	exchange, ok := ctx.Value(geminiExchangeKey{}).(*geminiExchange)
	if !ok {
		return nil, errors.New("a request to Gemini has no body")
	}
	for attempt := 0; ; attempt++ {
		response, err := http.DefaultTransport.RoundTrip(t.fill(request, exchange.body))
		wait, retry := retryWait(response, attempt)
		if !retry {
			if err != nil {
				return nil, err
			}
			exchange.response = response
			return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(wait):
		}
	}
}

// fill returns a copy of the SDK's request with the real body and key.
func (t geminiTransport) fill(request *http.Request, body rawjson.Value) *http.Request {
	request = request.Clone(request.Context())
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(string(body))), nil }
	request.Body, _ = request.GetBody()
	request.ContentLength = int64(len(body))
	request.Header.Del("X-Goog-Api-Key")
	if t.key != "" {
		request.Header.Set("X-Goog-Api-Key", t.key)
	}
	return request
}

// retryWait says whether to try again after a response, or after none, and when.
func retryWait(response *http.Response, attempt int) (wait time.Duration, retry bool) {
	wait = time.Second / 2 << attempt
	wait -= rand.N(wait / 4)
	if response == nil {
		return wait, attempt < retries
	}
	if status := response.StatusCode; status != http.StatusRequestTimeout && status != http.StatusTooManyRequests && status < 500 {
		return 0, false
	}
	for detail := range errorBody(response).Get("error", "details").Elements() {
		if asked, err := time.ParseDuration(detail.Get("retryDelay").Text()); err == nil {
			wait = asked
		}
	}
	header := response.Header.Get("Retry-After")
	if asked, err := time.ParseDuration(header + "s"); err == nil {
		wait = asked
	} else if at, err := http.ParseTime(header); err == nil {
		wait = time.Until(at)
	}
	return wait, attempt < retries && wait <= maxRetryWait
}

package model

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/host/internal/config"
)

// The kinds of provider.
const (
	kindAnthropic = "anthropic"
	kindOpenAI    = "openai"
	kindGemini    = "gemini"
)

// defaults holds each kind's own address, and its variables in the environment.
var defaults = map[string]struct {
	baseURL, urlVariable string
	keyVariables         []string
}{
	kindAnthropic: {"https://api.anthropic.com", "ANTHROPIC_BASE_URL", []string{"ANTHROPIC_API_KEY"}},
	kindOpenAI:    {"https://api.openai.com/v1", "OPENAI_BASE_URL", []string{"OPENAI_API_KEY"}},
	kindGemini:    {"https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}},
}

// httpClient follows no redirect, which could carry a key to another host.
var httpClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An endpoint is one model at one provider, with every default applied.
type endpoint struct {
	config.Provider
	Settings
	model string
}

// New returns the model of that name at a provider. It makes no request.
//
// A provider that no block declares needs only its Name. The environment fills
// in a key and an address only for a provider that is named after its kind.
func New(provider config.Provider, name string, settings Settings) (Model, error) {
	e := endpoint{Provider: provider, Settings: settings, model: name}
	dialect, err := e.open()
	if err != nil {
		return nil, fmt.Errorf("model %s: %w", e, err)
	}
	return &remote{endpoint: e, dialect: dialect, patience: patience}, nil
}

func (e *endpoint) open() (dialect, error) {
	e.Kind = cmp.Or(e.Kind, e.Name)
	compatible := e.BaseURL != "" && !e.usesEnvironment()
	if err := e.applyDefaults(); err != nil {
		return nil, err
	}
	switch {
	case e.Kind == kindAnthropic:
		return newAnthropic(*e)
	case e.Kind == kindGemini:
		return newGemini(*e)
	case compatible:
		return chatAPI{newOpenAI(*e)}, nil
	default:
		return responsesAPI{newOpenAI(*e)}, nil
	}
}

func (e *endpoint) applyDefaults() error {
	kind, ok := defaults[e.Kind]
	if !ok {
		return fmt.Errorf("%q is no kind of provider: declare provider %q with kind = \"anthropic\", \"openai\" or \"gemini\"", e.Kind, e.Name)
	}
	if e.model == "" {
		return errors.New("the model has no name: write provider/model")
	}
	if e.usesEnvironment() {
		e.BaseURL = cmp.Or(e.BaseURL, os.Getenv(kind.urlVariable))
		// The later variable wins, as in Google's SDK.
		for _, variable := range slices.Backward(kind.keyVariables) {
			e.APIKey = cmp.Or(e.APIKey, os.Getenv(variable))
		}
	}
	// A key that was read from a file ends in a newline.
	e.APIKey = strings.TrimSpace(e.APIKey)
	e.BaseURL = cmp.Or(e.BaseURL, kind.baseURL)
	if e.APIKey == "" && e.BaseURL == kind.baseURL {
		return fmt.Errorf("%w: %s", ErrMissingKey, e.keyAdvice())
	}
	if u, err := url.Parse(e.BaseURL); err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return errors.New(`the base URL is not valid: write one like "http://localhost:11434/v1"`)
	}
	return nil
}

func (e endpoint) usesEnvironment() bool {
	return e.Name == e.Kind
}

func (e endpoint) keyAdvice() string {
	advice := fmt.Sprintf("api_key in the block provider %q", e.Name)
	if e.usesEnvironment() {
		advice = defaults[e.Kind].keyVariables[0] + ", or " + advice
	}
	return "set " + advice
}

// String returns provider/model, and so keeps the key out of any message.
func (e endpoint) String() string {
	return e.Name + "/" + e.model
}

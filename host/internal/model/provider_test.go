package model

import (
	"errors"
	"fmt"
	"testing"

	"github.com/belay-mcp/belay/host/internal/config"
	"github.com/belay-mcp/belay/host/plugintest/expect"
)

// setEnvironment gives a value to all that the SDKs read.
func setEnvironment(t *testing.T, value, url string) {
	t.Helper()
	for _, name := range []string{
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID",
		"OPENAI_PROJECT_ID", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_API_VERSION",
	} {
		t.Setenv(name, value)
	}
	for _, name := range []string{"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"} {
		t.Setenv(name, url)
	}
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: "+value)
	t.Setenv("OPENAI_CUSTOM_HEADERS", "X-Extra: "+value)
	t.Setenv("GOOGLE_GENAI_USE_VERTEXAI", "true")
}

func TestTheEnvironmentNeverReachesAProviderOfAnotherName(t *testing.T) {
	for kind, f := range map[string]fake{"anthropic": fakeAnthropic, "openai": fakeChat, "gemini": fakeGemini} {
		ambient := f.start(t)
		setEnvironment(t, "ambient", ambient.url)
		for _, key := range []string{"", testKey} {
			m := f.start(t)
			model := must(New(config.Provider{Name: "other", Kind: kind, BaseURL: m.url, APIKey: key}, "m", Settings{}))(t)
			must(model.Next(t.Context(), ask()))(t)
			expect.Lacks(t, fmt.Sprint(m.last()), "ambient")
			header := m.last().header
			expect.Equal(t, header.Get("Authorization")+header.Get("X-Api-Key")+header.Get("X-Goog-Api-Key") != "", key != "")
		}
		expect.Equal(t, len(ambient.all()), 0)

		_, err := New(config.Provider{Name: "other", Kind: kind}, "m", Settings{})
		expect.Equal(t, errors.Is(err, ErrMissingKey), true)
		model := must(New(config.Provider{Name: "other", Kind: kind, APIKey: testKey}, "m", Settings{}))(t)
		expect.Equal(t, model.(*remote).endpoint.BaseURL, defaults[kind].baseURL)
	}
}

func TestAProviderNamedAfterItsKindUsesTheEnvironment(t *testing.T) {
	for _, f := range []fake{fakeAnthropic, fakeResponses, fakeGemini} {
		m := f.start(t)
		setEnvironment(t, "ambient", m.url)
		must(must(New(f.provider, "m", Settings{}))(t).Next(t.Context(), ask()))(t)
		header := m.last().header
		expect.Holds(t, header.Get("Authorization")+header.Get("X-Api-Key")+header.Get("X-Goog-Api-Key"), "ambient")
		expect.Equal(t, header.Get("Openai-Organization") == "ambient", f.name == "responses")
	}
}

func TestOpenAIUnderAnotherNameStillGetsTheResponsesAPI(t *testing.T) {
	model := must(New(config.Provider{Name: "work", Kind: "openai", APIKey: testKey}, "m", Settings{}))(t)
	expect.Equal(t, model.(*remote).dialect.api(), "responses")
}

func TestAServerThatWantsAKeyAfterAll(t *testing.T) {
	m := fakeChat.start(t, status(401, ""))
	_, err := must(New(config.Provider{Name: "local", Kind: "openai", BaseURL: m.url}, "m", Settings{}))(t).Next(t.Context(), ask())
	expect.Equal(t, errors.Is(err, ErrMissingKey), true)
	fails(t, err, `set api_key in the block provider "local"`)
}

func TestNewSaysWhatIsWrong(t *testing.T) {
	setEnvironment(t, "", "")
	for want, provider := range map[string]config.Provider{
		"no API key: set ANTHROPIC_API_KEY": {Name: "anthropic"},
		"no API key: set OPENAI_API_KEY":    {Name: "openai"},
		"no API key: set GEMINI_API_KEY":    {Name: "gemini"},
		`declare provider "ollama"`:         {Name: "ollama"},
		"base URL is not valid":             {Name: "ollama", Kind: "openai", BaseURL: "localhost:11434"},
		"takes no temperature":              {Name: "anthropic", APIKey: testKey},
	} {
		_, err := New(provider, "m", Settings{Temperature: new(0.5)})
		fails(t, err, want)
	}
}

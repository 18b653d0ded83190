package drift

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/sdk"
)

func defaults(t *testing.T) config {
	return config{Env: sdk.Env{ConfigDir: t.TempDir()}, OnResult: warn, OnDefinition: warn}
}

func TestByDefaultNoCallerWaitsAndNoTextIsSent(t *testing.T) {
	c := defaults(t)
	hooks, err := setup(c)
	if err != nil || hooks.Observe == nil || hooks.Result != nil || hooks.List != nil || hooks.Response != nil {
		t.Fatalf("got %+v, %v", hooks, err)
	}
	if filter := hooks.ObserveFilter; filter.Params == nil || len(filter.Params) > 0 {
		t.Errorf("asks for the params %v", filter.Params)
	}
	if sent := sdk.TextResult("secret").Select(hooks.ObserveFilter.Result); sent != `{"content":[{"type":"text"}]}` {
		t.Errorf("asks for %s", sent)
	}
	if !slices.Equal(hooks.Watch, []string{c.lockPath()}) {
		t.Errorf("watches %v", hooks.Watch)
	}
}

func TestAnUnreadableLockFileIsAConfigurationError(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"garbage": func(path string) error { return os.WriteFile(path, []byte("version = 1\nagent {"), 0o600) },
		"empty":   func(path string) error { return os.WriteFile(path, nil, 0o600) },
		"folder":  func(path string) error { return os.Mkdir(path, 0o700) },
	} {
		c := defaults(t)
		if err := damage(c.lockPath()); err != nil {
			t.Fatal(err)
		}
		_, err := setup(c)
		if _, ok := errors.AsType[*sdk.Mistake](err); !ok || !strings.Contains(err.Error(), c.lockPath()) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

package agent

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay-mcp/belay/host/internal/boot"
	"github.com/belay-mcp/belay/host/internal/model"
	"github.com/belay-mcp/belay/host/internal/telemetry"
)

// scriptedPrefix begins the name of a model that replays a file.
const scriptedPrefix = "scripted/"

type namedModel struct {
	model.Model
	name     string
	scripted bool
	traced   telemetry.Model
}

// openModel returns a model for one run of an agent.
func openModel(a *boot.Agent, name string) (m namedModel, err error) {
	m.name = name
	providerName, rest, _ := strings.Cut(name, "/")
	if providerName == "" || rest == "" {
		return m, SetupError{fmt.Errorf("%q names no model: write PROVIDER/MODEL, or scripted/FILE", name)}
	}
	if m.scripted = strings.HasPrefix(name, scriptedPrefix); m.scripted {
		if !filepath.IsAbs(rest) {
			rest = filepath.Join(a.Dir, rest)
		}
		m.traced = telemetry.Model{Kind: providerName, Name: filepath.Base(rest)}
		m.Model, err = model.Scripted(rest)
	} else {
		provider, diagnostics := a.Config().Provider(providerName)
		if diagnostics.HasErrors() {
			return m, &boot.Mistakes{Config: a.Config(), Diagnostics: diagnostics}
		}
		m.traced = telemetry.Model{Kind: provider.Kind, Name: rest}
		m.Model, err = model.New(provider, rest, model.Settings{MaxOutputTokens: a.MaxOutputTokens, Temperature: a.Temperature, ReasoningEffort: a.ReasoningEffort})
	}
	if err != nil {
		return m, SetupError{err}
	}
	return m, nil
}

// fromWorkingDirectory makes the file of a scripted model absolute.
func fromWorkingDirectory(name string) (string, error) {
	file, scripted := strings.CutPrefix(name, scriptedPrefix)
	if !scripted || file == "" {
		return name, nil
	}
	file, err := filepath.Abs(file)
	return scriptedPrefix + file, err
}

package launcher_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-mcp/belay/sdk"
)

// editions are what a plugin subscribes to, before and after its program changes.
var editions = map[string]sdk.Filter{
	"first":     {Params: sdk.Parts{{"arguments", "a"}, {"name"}}},
	"reordered": {Params: sdk.Parts{{"name"}, {"arguments", "a"}}},
	"another":   {Params: sdk.Parts{{"arguments", "b"}, {"name"}}},
	"whole":     {},
	"result":    {Params: sdk.Parts{{"arguments", "a"}, {"name"}}, Result: sdk.Parts{}},
}

// serveEdition is a plugin that subscribes as the file $EDITION says, and exits at a call.
func serveEdition() {
	sdk.Serve("probe", func(struct{}) (sdk.Hooks, error) {
		name, err := os.ReadFile(os.Getenv("EDITION"))
		return sdk.Hooks{CallFilter: editions[string(name)], Call: func(context.Context, *sdk.Call) error {
			os.Exit(1)
			return nil
		}}, err
	})
}

func TestASuccessorMustAskForTheSameParts(t *testing.T) {
	const refused = "now subscribes to other exchanges"
	for edition, want := range map[string]string{"reordered": "restarted", "another": refused, "whole": refused, "result": refused} {
		t.Run(edition, func(t *testing.T) {
			t.Parallel()
			s, file := setup{spec: spec("edition"), log: make(lines, 99)}, filepath.Join(t.TempDir(), "edition")
			install := func(edition string) {
				if err := os.WriteFile(file, []byte(edition), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			s.spec.Env["EDITION"] = file
			install("first")
			p := s.launch(t)
			install(edition)
			_, _ = p.Hook(t.Context(), call("exit"), false, nil)
			s.log.await(t, want)
		})
	}
}

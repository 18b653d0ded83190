//go:build unix

package plugins_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
)

func (r *rig) rename() {
	r.write("belay.hcl", strings.Replace(e2e.Read(r.t, filepath.Join(r.dir, "belay.hcl")), `agent "a"`, `agent "b"`, 1))
}

func TestAnAgentThatIsRemovedEndsItsCalls(t *testing.T) {
	for _, kind := range []raw.Kind{connected, {Modern: true, Transport: raw.HTTP}} {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t).serve(kind)
			before := r.belay.Children()
			finish := r.holdCall()
			r.rename()
			r.belay.WaitLog("belay: reloaded", 1)
			r.Client = raw.Dial(t, r.belay.URL+"/b", raw.Options{Modern: kind.Modern})
			r.expect("acme", "red")
			gone := raw.Dial(t, r.belay.URL+"/a", raw.Options{Modern: true})
			response, err := http.DefaultClient.Do(gone.HTTPRequest(http.MethodPost, gone.Request("", "tools/list", `{}`)))
			if err != nil {
				t.Fatal(err)
			}
			if response.Body.Close(); response.StatusCode != http.StatusNotFound {
				t.Errorf("the old name answers %d", response.StatusCode)
			}
			if response := finish(); stamps(response) != [3]string{"acme", "red", "red"} {
				t.Errorf("the call in flight got %s", response)
			}
			e2e.Eventually(t, "the old agent's processes have ended", func() bool {
				for pid := range r.belay.Children() {
					if before[pid] != "" {
						return false
					}
				}
				return true
			})
		})
	}
}

func TestStdioStaysWithItsAgent(t *testing.T) {
	t.Parallel()
	r := newRig(t).serve(raw.Kind{Transport: raw.Stdio})
	r.write("more.hcl", `agent "more" {}`)
	r.configure("globex", `"echo"`, "")
	r.await("globex", "red")

	r.rename()
	r.belay.WaitLog(refused, 1)
	r.expect("globex", "red")
}

func TestAChangeDuringTheStartIsNotMissed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.configure("globex", `"echo"`, "")
	e2e.Write(t, filepath.Join(r.dir, "next"), e2e.Read(t, filepath.Join(r.dir, "belay.hcl")))
	r.configure("acme", `"echo"`, "")
	// A plugin starts only after the configuration has been read.
	r.write("stamp", "#!/bin/sh\nmv next belay.hcl 2>/dev/null\nexec '"+binary(t, "red")+"'\n")
	r.Client, r.belay = raw.Connect(t, r.dir, raw.HTTP, raw.Options{})
	r.await("globex", "red")
}

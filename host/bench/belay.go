package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// configure writes the agent that Belay serves. Session, pin and drift are on by default.
func (s stage) configure() error {
	connection := fmt.Sprintf("url = %q", s.behind[0])
	if s.server.stdio {
		connection = "command = " + hclList(s.behind...)
	}
	blocks := s.settings
	if s.codemode {
		blocks += "\nplugin \"codemode\" { max_calls = 100 }"
	}
	for i := range s.hooks {
		blocks += fmt.Sprintf("\nplugin \"pass%d\" { command = %s }", i, hclList(s.self, "hook"))
	}
	return os.WriteFile(filepath.Join(s.folder, "bench.hcl"), hclwrite.Format(fmt.Appendf(nil, `agent "bench" {
		mcp "records" {
			%s
			allow  = %s
			params = { %s = { scope = { value = %q } } }
		}
		%s
	}
	%s
	`, connection, hclList(s.server.toolNames()...), tool, pinnedScope, blocks, s.login.block)), 0o600)
}

// state is where users have it by default, and out of the folder that Belay watches.
func (s stage) state() string { return filepath.Join(s.folder, ".belay") }

func hclList(texts ...string) string {
	var values []cty.Value
	for _, text := range texts {
		values = append(values, cty.StringVal(text))
	}
	return string(hclwrite.TokensForValue(cty.ListVal(values)).Bytes())
}

func eventFiles(state string) ([]string, error) {
	return filepath.Glob(filepath.Join(state, "events", "*.jsonl"))
}

// checkRecords returns an error unless a Belay that has exited recorded every request.
func (s stage) checkRecords(requests int) error {
	if s.list {
		return nil
	}
	if s.traced {
		if err := s.spans.check(requests); err != nil {
			return err
		}
	}
	return checkEvents(s.state(), requests*(1+s.nested))
}

// checkEvents returns an error unless each call has exactly one event in the
// state folder of a Belay that has exited.
func checkEvents(folder string, calls int) error {
	paths, err := eventFiles(folder)
	if err != nil {
		return err
	}
	events, ids := 0, map[string]bool{}
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(file)
		lines.Buffer(nil, maxMessage)
		for lines.Scan() {
			if e := rawjson.Own(lines.Bytes()); e.Get("method").Text() == "tools/call" && e.Get("outcome").Text() == "ok" {
				events++
				ids[strings.Clone(e.Get("call_id").Text())] = true
			}
		}
		if file.Close(); lines.Err() != nil {
			return lines.Err()
		}
	}
	if events != calls || len(ids) != calls {
		return fmt.Errorf("%d calls left %d events, of %d different calls", calls, events, len(ids))
	}
	return nil
}

package nesting_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var handleText = regexp.MustCompile(`ses_[\w-]+`)

func TestNestedCallsJoinTheSessionUndecorated(t *testing.T) {
	each(t, ways, raw.ClientKinds, func(t *testing.T, w way, kind raw.Kind) {
		r := start(t, w, kind, "", meeting(3))
		tool, args := r.fan("inner", `{"n":1}`, 3)
		args = args.With("context", `"to check"`)
		var definition rawjson.Value
		for listed := range r.Do("tools/list", `{}`).Get("result", "tools").Elements() {
			if listed.Get("name").Text() == tool {
				definition = listed
			}
		}
		if added := definition.Get("inputSchema", "properties"); !added.Get("session_id").Exists() || !added.Get("context").Exists() {
			t.Fatalf("the outer tool is offered as %s", definition)
		}

		first := r.Call(tool, args)
		blocks := slices.Collect(first.Get("result", "content").Elements())
		if len(blocks) != 2 || !handleText.MatchString(string(blocks[0])) {
			t.Fatalf("no handle is minted back in the first block of %s", first)
		}
		handle := rawjson.String(handleText.FindString(string(blocks[0])))
		// A script's tool has no outputSchema to mirror it in.
		if mirror := first.Get("result", "structuredContent", "_session", "session_id"); w != script && mirror != handle {
			t.Errorf("the mirror is %s, want %s", mirror, handle)
		}
		second := r.Call(tool, args.With("session_id", handle))
		if handleText.MatchString(string(second)) {
			t.Errorf("a call with a handle is decorated: %s", second)
		}
		for _, response := range []rawjson.Value{first, second} {
			if got := rawjson.Array(r.results(response)...); got != `[{"n":1},{"n":1},{"n":1}]` {
				t.Errorf("the inner results are %s in %s", got, response)
			}
			if w != script {
				structured := response.Get("result", "structuredContent")
				checkFits(t, definition.Get("outputSchema"), structured)
				checkPlain(t, "the nested catalog or an inner result", structured.With("_session", ""))
			}
		}
		for _, s := range slices.DeleteFunc([]*raw.Server{r.inner, r.outer}, func(s *raw.Server) bool { return s == nil }) {
			for _, call := range s.Received("tools/call") {
				checkPlain(t, "what a server got", call.Args())
			}
		}

		checkEvents(t, r.events(t), handle)
		if tree, _, _ := e2e.Run(t, r.dir, "session", "show", handle.Text()); strings.Count(tree, "─ inner/inner") != 6 {
			t.Errorf("the tree lacks inner calls:\n%s", tree)
		}
	})
}

func checkPlain(t *testing.T, what string, v rawjson.Value) {
	t.Helper()
	if regexp.MustCompile(`session|ses_|"context"`).MatchString(string(v)) {
		t.Errorf("%s is decorated: %s", what, v)
	}
}

func checkFits(t *testing.T, schemaText, valueText rawjson.Value) {
	t.Helper()
	var schema jsonschema.Schema
	var value any
	if json.Unmarshal(schemaText.Bytes(), &schema) != nil || json.Unmarshal(valueText.Bytes(), &value) != nil {
		t.Fatalf("cannot read %s or %s", schemaText, valueText)
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = resolved.Validate(value)
	}
	if err != nil {
		t.Errorf("the result does not fit its schema: %v", err)
	}
}

func checkEvents(t *testing.T, events []rawjson.Value, handle rawjson.Value) {
	t.Helper()
	children := map[rawjson.Value]int{}
	for _, e := range events {
		children[e.Get("parent_id")]++
	}
	var sources []string
	for _, e := range events {
		nested := e.Get("tool") == `"inner"`
		if e.Get("session_id") != handle || e.Get("outcome") != `"ok"` || e.Get("parent_id").Exists() != nested || (e.Get("tags", "nested") == `"true"`) != nested {
			t.Errorf("in session %s, a wrong event: %s", handle, e)
		}
		if !nested && (children[e.Get("call_id")] != 3 || e.Get("intent") != `"to check"` || e.Get("tags").Exists()) {
			t.Errorf("an outer event has %d children: %s", children[e.Get("call_id")], e)
		}
		sources = append(sources, e.Get("session_id_source").Text())
	}
	slices.Sort(sources)
	if got, want := strings.Join(sources, " ")+" ", strings.Repeat("minted ", 4)+strings.Repeat("supplied ", 4); got != want {
		t.Errorf("the sources are %s", got)
	}
}

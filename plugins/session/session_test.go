package session_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	"golang.org/x/sync/errgroup"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/plugins/pin"
	"github.com/belay-mcp/belay/plugins/session"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) {
	plugintest.Main(m,
		plugintest.Plugin{Name: "session", Serve: session.Serve},
		plugintest.Plugin{Name: "pin", Serve: pin.Serve},
		plugintest.Plugin{Name: "helper", Serve: serveHelper})
}

// serveHelper denies `refund` with a finding, and answers `compose` by listing the
// catalog and calling `lookup` three times at once.
func serveHelper() {
	sdk.Serve("helper", func(c struct{ sdk.Env }) (sdk.Hooks, error) {
		return sdk.Hooks{Call: func(ctx context.Context, call *sdk.Call) error {
			switch call.Tool {
			case "refund":
				if err := c.Report(ctx, sdk.Finding{Key: "k", Message: "a refund was tried", Tool: call.Tool, Frame: call.Frame}); err != nil {
					return err
				}
				return sdk.Deny("no refunds in %s", call.Session())
			case "compose":
				return compose(ctx, call)
			}
			return nil
		}}, nil
	})
}

func compose(ctx context.Context, call *sdk.Call) error {
	catalog, err := call.ListTools(ctx)
	if err != nil {
		return err
	}
	saw := []rawjson.Value{"", "", ""}
	var group errgroup.Group
	for i, args := range []rawjson.Value{`{}`, `{"id":1}`, `{"session_id":"ses_x","context":"y"}`} {
		group.Go(func() (err error) {
			saw[i], err = call.CallTool(ctx, "lookup", args)
			return err
		})
	}
	err = group.Wait()
	for _, tool := range catalog.Tools {
		saw = append(saw, tool.Definition)
	}
	call.Answer(sdk.TextResult("done").With("structuredContent", `{"saw":`+rawjson.Array(saw...)+`}`))
	return err
}

const (
	crm      = "mcp \"crm\" { url = var.server }\n"
	helper   = "plugin \"helper\" {}\n"
	defaults = crm + "plugin \"session\" {}\n"
	both     = crm + "plugin \"session\" {\n handles = true\n intent = true\n}\n"

	found rawjson.Value = `{"content":[{"type":"text","text":"found"}],"structuredContent":{"n":9007199254740995},"x":1.10}`
)

var lookup = plugintest.Tool{
	Definition: `{"name":"lookup","inputSchema":{"type":"object","properties":{"id":{}},"additionalProperties":false},` +
		`"outputSchema":{"type":"object","properties":{"n":{"type":"integer"}},"additionalProperties":false}}`,
	Call: func(rawjson.Value) rawjson.Value { return found },
}

// events returns all that is recorded, in the order in which each file has it.
func events(t *testing.T, h *plugintest.Host) []rawjson.Value {
	t.Helper()
	h.Settle()
	paths, _ := filepath.Glob(filepath.Join(h.StateDir, "events", "*.jsonl"))
	var all []rawjson.Value
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(text)) {
			all = append(all, rawjson.Own([]byte(line)))
		}
	}
	return all
}

// column returns one field of each event.
func column(events []rawjson.Value, path ...string) []string {
	var values []string
	for _, e := range events {
		values = append(values, strings.Trim(string(e.Get(path...)), `"`))
	}
	return values
}

func equal(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// minted returns the handle in the first block of a result, or "".
func minted(r plugintest.Result) string {
	for block := range r.JSON.Get("content").Elements() {
		return regexp.MustCompile(`\bses_[0-9a-z]{24}\b`).FindString(block.Get("text").Text())
	}
	return ""
}

func carrying(handle string) string { return fmt.Sprintf(`{"session_id":%q}`, handle) }

func fits(t *testing.T, r plugintest.Result, tool rawjson.Value) {
	t.Helper()
	var schema jsonschema.Schema
	var instance any
	if err := json.Unmarshal(tool.Get("outputSchema").Bytes(), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = json.Unmarshal(r.JSON.Get("structuredContent").Bytes(), &instance)
	}
	if err == nil {
		err = resolved.Validate(instance)
	}
	if err != nil {
		t.Errorf("%s: %v", r.JSON, err)
	}
}

func unchanged(t *testing.T, result rawjson.Value) {
	t.Helper()
	for key, want := range found.Members() {
		if result.Get(key) != want {
			t.Errorf("got %s, want %s", result, found)
		}
	}
}

func TestByDefaultMessagesPassUnchangedAndTheOriginIsTheSession(t *testing.T) {
	h := plugintest.Start(t, defaults, lookup)
	if got := h.List().Tool("lookup"); got != rawjson.Value(lookup.Definition) {
		t.Errorf("listed as %s", got)
	}
	for _, origin := range []string{"connection", "run", "call"} {
		client := h.Client(plugintest.ClientOptions{Origin: origin, Subject: "ci", Claims: `{"tenant":"hush"}`})
		unchanged(t, client.Call("lookup", `{"id":"hush"}`).JSON)
		client.Call("lookup", `{}`)
	}
	all := events(t, h)
	equal(t, column(all, "session_id_source"), "connection", "connection", "run", "run", "call", "call")
	if ids := slices.Compact(column(all, "session_id")); len(ids) != 4 {
		t.Errorf("the sessions are %v", ids)
	}
	want := `^\{"time":"[^"]+Z","agent":"[^"]+","session_id":"ses_[^"]+","session_id_source":"connection","call_id":"[^"]+","depth":0,` +
		`"method":"tools/call","server":"crm","tool":"lookup","caller":"ci","duration_ms":[\d.]+,"outcome":"ok"\}$`
	if !regexp.MustCompile(want).MatchString(string(all[0])) {
		t.Errorf("got %s", all[0])
	}
}

func TestNestedCallsJoinTheOuterSessionUndecorated(t *testing.T) {
	h := plugintest.Start(t, both+helper, lookup, plugintest.Tool{
		Definition: `{"name":"compose","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"saw":{}},"additionalProperties":false}}`,
	})
	offered := h.List().Tool("compose")
	first := h.Call("compose", `{"context":"to compose"}`)
	handle := minted(first)
	if mirrored := first.JSON.Get("structuredContent", "_session", "session_id").Text(); handle == "" || mirrored != handle {
		t.Fatalf("got %s, %v", first.JSON, first.Err)
	}
	second := h.Call("compose", carrying(handle))
	if strings.Contains(string(second.JSON), "session") {
		t.Errorf("got %s", second.JSON)
	}
	for _, outer := range []plugintest.Result{first, second} {
		fits(t, outer, offered)
		saw := slices.Collect(outer.JSON.Get("structuredContent", "saw").Elements())
		for _, inner := range saw[:3] {
			unchanged(t, inner)
		}
		if !slices.Contains(saw, rawjson.Value(lookup.Definition)) {
			t.Errorf("the nested catalog is %s", saw[3:])
		}
	}
	h.Call("lookup", `{"context":"next","session_id":"`+handle+`"}`)

	for _, params := range h.Server.Calls() {
		if args := params.Get("arguments"); args != `{}` && args != `{"id":1}` {
			t.Errorf("the server got %s", args)
		}
	}
	all := events(t, h)
	calls := column(all, "call_id")
	equal(t, slices.Compact(column(all, "session_id")), handle)
	equal(t, column(all, "session_id_source"), "minted", "minted", "minted", "minted", "supplied", "supplied", "supplied", "supplied", "supplied")
	equal(t, column(all, "tags", "nested"), "true", "true", "true", "", "true", "true", "true", "", "")
	equal(t, column(all, "parent_id"), calls[3], calls[3], calls[3], "", calls[7], calls[7], calls[7], "", "")
	equal(t, slices.DeleteFunc(column(all, "intent"), func(s string) bool { return s == "" }), "y", "to compose", "y", "next")
}

func TestAHandleJoinsOnlyForItsCallerAndOutlivesRestarts(t *testing.T) {
	h := plugintest.Start(t, both, lookup)
	handle := minted(h.Call("lookup", `{"session_id":null}`)) // with no listing before it
	h.Kill("session")
	unchanged(t, h.Call("lookup", carrying(handle)).JSON)
	h.Restart(both)
	unchanged(t, h.Call("lookup", carrying(handle)).JSON)

	seen := []string{"", handle}
	for _, r := range []plugintest.Result{
		h.Client(plugintest.ClientOptions{Origin: "call", Subject: "other"}).Call("lookup", carrying(handle)),
		h.Call("lookup", carrying("ses_"+strings.Repeat("0", 24))),
		h.Call("lookup", carrying(handle+"\n")),
		h.Call("lookup", `{"session_id":{"a":1}}`),
	} {
		if slices.Contains(seen, minted(r)) || !strings.Contains(r.Text(), "not recognised") || !strings.Contains(r.Text(), "found") {
			t.Errorf("got %s", r.JSON)
		}
		seen = append(seen, minted(r))
	}
	h.Settle()
	out, _, _ := h.Command("session", "show", handle, "--json")
	equal(t, column(slices.Collect(rawjson.Own([]byte(out)).Elements()), "session_id_source"), "minted", "supplied", "supplied")
	if got := strings.Join(column(events(t, h), "session_id_source"), " "); strings.Count(got, "invalid") != 4 {
		t.Errorf("the sources are %s", got)
	}
}

func TestFirstCallsThatRaceAgreeOnTheKey(t *testing.T) {
	h := plugintest.Start(t, both, lookup)
	h.List()
	var group errgroup.Group
	for range 16 {
		group.Go(func() error {
			unchanged(t, h.Call("lookup", carrying(minted(h.Call("lookup", `{}`)))).JSON)
			return nil
		})
	}
	_ = group.Wait()
}

func TestAToolKeepsItsOwnNamesAndASchemaThatCannotBeExtended(t *testing.T) {
	const args = `{"session_id":"mine","context":"mine"}`
	cases := []struct{ schema, args string }{
		{`"properties":{"session_id":{},"context":{}}`, args},
		{`"properties":{"Session_ID":{},"Context":{}}`, `{"Session_ID":"mine"}`},
		{`"required":["session_id","context"]`, args},
		{`"anyOf":[{"required":["context"]}]`, args},
		{`"$ref":"#/$defs/a","$defs":{"a":{}}`, args},
		{`"properties":{"child":{"$ref":"#"}}`, args},
		{`"additionalProperties":{"type":"string"}`, args},
	}
	var tools []plugintest.Tool
	for i, c := range cases {
		tools = append(tools, plugintest.Tool{Definition: fmt.Sprintf(`{"name":"t%d","inputSchema":{"type":"object",%s}}`, i, c.schema)})
	}
	h := plugintest.Start(t, both, append(tools, plugintest.Tool{Definition: `{"name":"half","inputSchema":{"type":"object","properties":{"context":{}}}}`})...)
	for i, c := range cases {
		name := fmt.Sprint("t", i)
		if listed, got := h.List().Tool(name), h.Call(name, c.args).Text(); listed != rawjson.Value(tools[i].Definition) || got != c.args {
			t.Errorf("listed as %s, and answered with %s", listed, got)
		}
	}
	if r := h.Call("half", args); minted(r) == "" || !strings.HasSuffix(r.Text(), `{"context":"mine"}`) {
		t.Errorf("got %s", r.JSON)
	}
	equal(t, slices.Compact(column(events(t, h), "intent")), "")
}

func TestTheMintBackSuitsTheResult(t *testing.T) {
	tool := func(name, output string, result rawjson.Value) plugintest.Tool {
		return plugintest.Tool{
			Definition: `{"name":"` + name + `","inputSchema":{"type":"object"}` + output + `}`,
			Call:       func(rawjson.Value) rawjson.Value { return result },
		}
	}
	h := plugintest.Start(t, both, lookup,
		tool("schemaless", ``, found),
		tool("composed", `,"outputSchema":{"type":"object","allOf":[{"maxProperties":1}]}`, found),
		tool("failing", `,"outputSchema":{"type":"object"}`, sdk.ErrorResult("no")),
		tool("bare", ``, `{"structuredContent":{"a":1}}`),
		tool("broken", ``, `{"error":{"code":-32000,"message":"no"}}`))

	r := h.Call("lookup", `{}`)
	fits(t, r, h.List().Tool("lookup"))
	if r.JSON.Get("structuredContent", "n") != "9007199254740995" || r.JSON.Get("x") != "1.10" {
		t.Errorf("got %s", r.JSON)
	}
	for name, rest := range map[string]string{"schemaless": "found", "composed": "found", "failing": "no", "bare": `{"a":1}`} {
		r := h.Call(name, `{}`)
		if minted(r) == "" || !strings.HasSuffix(r.Text(), rest) || strings.Contains(string(r.JSON), "_session") || r.IsError() != (name == "failing") {
			t.Errorf("%s gave %s", name, r.JSON)
		}
	}
	if r := h.Call("broken", `{}`); r.Err == nil {
		t.Errorf("got %s", r.JSON)
	}
}

func TestAllRoundsShareASessionAndOnlyTheLastIsDecorated(t *testing.T) {
	h := plugintest.Start(t, strings.Replace(both, "intent", "capture = [\"result\"]\n intent", 1), lookup)
	h.Server.Handle("tools/call", func(params rawjson.Value) rawjson.Value {
		if params.Get("requestState").Exists() {
			return found
		}
		return `{"resultType":"input_required","requestState":"hush","inputRequests":{"q":{"method":"elicitation/create","params":{"message":"Sure?"}}}}`
	})
	last := h.Client(plugintest.ClientOptions{Approve: func(string) bool { return true }}).Call("lookup", `{"context":"why"}`)
	all := events(t, h)
	equal(t, column(all, "outcome"), "input_required", "ok")
	equal(t, column(all, "session_id"), minted(last), minted(last))
	equal(t, column(all, "result", "requestState"), "", "")
	equal(t, column(h.Server.Calls(), "arguments"), `{}`, `{}`)
}

func TestATaskIsDecoratedWhenItsResultComes(t *testing.T) {
	h := plugintest.Start(t, both, lookup)
	h.Server.Handle("tools/call", func(rawjson.Value) rawjson.Value { return `{"task":{"taskId":"t","status":"working"}}` })
	h.Server.Handle("tasks/result", lookup.Call)
	if receipt := h.Request("tools/call", `{"name":"lookup","task":{}}`); receipt.Err != nil || receipt.JSON.Get("content").Exists() {
		t.Errorf("got %s, %v", receipt.JSON, receipt.Err)
	}
	result := h.Request("tasks/result", `{"taskId":"t"}`)
	equal(t, slices.Compact(column(events(t, h), "session_id")), minted(result))
}

func TestARunIsOfferedIntentButNoHandle(t *testing.T) {
	h := plugintest.Start(t, both, lookup)
	run := h.Client(plugintest.ClientOptions{Origin: "run"})
	if got := string(run.List().Tool("lookup")); strings.Contains(got, "session") || !strings.Contains(got, `"context"`) {
		t.Errorf("listed as %s", got)
	}
	unchanged(t, run.Call("lookup", `{"context":"why"}`).JSON)
	equal(t, column(h.Server.Calls(), "arguments"), `{}`)
	equal(t, column(events(t, h), "intent"), "why")
	equal(t, column(events(t, h), "session_id_source"), "run")
}

func TestDenialsAndFindingsAreShownInTheirSession(t *testing.T) {
	h := plugintest.Start(t, both+helper, lookup, plugintest.Tool{Definition: `{"name":"refund","inputSchema":{"type":"object"}}`})
	handle := minted(h.Call("lookup", `{"context":"look\u001b[2J"}`))
	h.Call("refund", carrying(handle))
	h.Call("unknown", carrying(handle))

	all := events(t, h)
	equal(t, slices.Compact(column(all, "session_id")), handle)
	equal(t, column(all, "method"), "tools/call", "belay/finding", "tools/call", "tools/call")
	equal(t, column(all, "outcome"), "ok", "", "denied", "denied")
	equal(t, slices.Compact(column(all, "caller")), "local")

	tree, _, status := h.Command("session", "show", handle)
	for _, want := range []string{`look\x1b[2J`, "no refunds in " + handle, "└─ ! helper: a refund was tried", "unknown"} {
		if status != 0 || !strings.Contains(tree, want) {
			t.Errorf("status %d, and no %q in:\n%s", status, want, tree)
		}
	}
	if table, _, _ := h.Command("session", "list"); !regexp.MustCompile(handle + `.* local +3 +0 +2 +1\n`).MatchString(table) {
		t.Errorf("got:\n%s", table)
	}
}

func TestCaptureHasNeitherPinsNorDecoration(t *testing.T) {
	h := plugintest.Start(t, `
		mcp "crm" {
		  url    = var.server
		  allow  = ["lookup"]
		  params = { lookup = { id = { value = "hush" } } }
		}
		plugin "session" {
		  handles = true
		  capture = ["arguments", "result"]
		}
		plugin "pin" {}`, lookup)
	h.Call("lookup", "{\"id\":\n1.10}")
	h.Call("lookup", `{"id":"\ud83d"}`)
	all := events(t, h)
	equal(t, column(all, "arguments"), `{"id":1.10}`, `{"id":"\ud83d"}`)
	unchanged(t, all[0].Get("result"))
	equal(t, column(h.Server.Calls(), "arguments", "id"), "hush", "hush")
}

func TestCommandsSayWhatIsWrong(t *testing.T) {
	h := plugintest.Start(t, defaults)
	for args, want := range map[string]int{"list": 0, "list --limit 0": 2, "list --what": 2, "show": 2, "show ses_none": 1} {
		if stdout, stderr, status := h.Command("session", strings.Fields(args)...); status != want || stdout != "" || stderr == "" {
			t.Errorf("%s gave %d, %q and %q", args, status, stdout, stderr)
		}
	}
	if stdout, _, _ := h.Command("session", "list", "--json"); stdout != "[]\n" {
		t.Errorf("got %q", stdout)
	}
}

func TestMistakesInTheSettingsAreNamed(t *testing.T) {
	got := plugintest.Validate(t, "plugin \"session\" {\n capture = [\"headers\"]\n keep = \"0s\"\n max_mb = 0\n}")
	for _, want := range []string{`Write "arguments" or "result"`, "keep must be", "max_mb must be"} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

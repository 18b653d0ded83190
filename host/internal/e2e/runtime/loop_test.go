package runtime

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestCallsRunAtOnceAndEveryFailureGoesBackToTheModel(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	var both sync.WaitGroup
	both.Add(2)
	s.Tool("meet", func(r *raw.Request) rawjson.Value { both.Done(); both.Wait(); return raw.Echo(r) })
	s.Tool("fail", func(r *raw.Request) rawjson.Value { return r.Fail(`{"code":-32000,"message":"it is broken"}`) })
	p := replay(t, calls(`meet {"n":9007199254740995}`, `meet {"n":2}`, "fail", "absent", `echo {"n":`).With("content", `"Let me see."`), says("Done."))
	stdout, stderr := run(t, e2e.Dir(t, agent("a", p, s.Block("s", ""))), 0, "go")

	expect.Equal(t, stdout, "Done.\n")
	expect.Holds(t, stderr, "Let me see.", "✓ meet (", "✗ fail error (", "✗ echo error (", "tokens: 200 in, 20 out")
	expect.Lacks(t, stderr, "scripted", "\x1b")
	for i, want := range []string{`{"n":9007199254740995}`, `{"n":2}`, "it is broken", `unknown tool "absent"`, "not valid JSON"} {
		expect.Holds(t, said(p.last(), "tool")[i], want)
	}
	expect.Equal(t, len(s.Received(wire.CallTool)), 3)
}

func TestTheModelGetsServersInstructionsAndEachTurnsCatalog(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.Instructions = "Unlock first."
	s.Tool("unlock", func(*raw.Request) rawjson.Value { s.Tool("secret", raw.Echo); return sdk.TextResult("open") })
	p := replay(t, calls("unlock"), says("Done."))
	run(t, e2e.Dir(t, agent("a", p, "instruction = \"Be brief.\"\nplugin \"session\" { handles = true }\n"+s.Block("s", ""))), 0, "go")

	expect.Holds(t, string(p.last().Get("messages")), "Be brief.", "Unlock first.")
	expect.Lacks(t, string(p.got()[0].Get("tools")), "secret")
	expect.Holds(t, string(p.last().Get("tools")), "secret")
	expect.Lacks(t, string(p.last()), "session_id")
}

func TestAnOversizedResultIsCutAndSaysSo(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.Tool("dump", text(strings.Repeat("é", 1<<20)))
	p := replay(t, calls("dump"), says("Done."))
	run(t, e2e.Dir(t, agent("a", p, s.Block("s", ""))), 0, "go")
	got := said(p.last(), "tool")[0]
	expect.Holds(t, got, "éé\n[This result was cut")
	if len(got) > 129<<10 {
		t.Errorf("the model got %d bytes", len(got))
	}
}

func TestJSONIsOneEventALine(t *testing.T) {
	t.Parallel()
	p := replay(t, calls(`echo {"n":1.10}`), says("Done."))
	dir := e2e.Dir(t, agent("a", p, newServer(t).Block("s", "")))
	stdout, _ := run(t, dir, 0, "--json", "go")
	call, result, end := events(t, stdout, "call")[0], events(t, stdout, "result")[0], events(t, stdout, "end")[0]
	expect.Equal(t, result.Get("id"), call.Get("id"))
	expect.Equal(t, result.Get("result", "structuredContent"), `{"n":1.10}`)
	expect.Equal(t, end.Get("outcome")+end.Get("text")+end.Get("usage", "input"), `"ok""Done."200`)
	recorded := trail(t, dir)[0]
	expect.Equal(t, recorded.Get("session_id"), events(t, stdout, "start")[0].Get("session_id"))
	expect.Equal(t, recorded.Get("call_id"), result.Get("call_id"))
	expect.Equal(t, recorded.Get("session_id_source"), `"run"`)
}

func TestAPipedPromptIsRead(t *testing.T) {
	t.Parallel()
	p := replay(t, says("Done."))
	cmd := e2e.Command(t, e2e.Dir(t, agent("a", p, "")), "run")
	cmd.Stdin = strings.NewReader("two\nlines\n")
	expect.Equal(t, exitStatus(t, e2e.Start(t, cmd)), 0)
	expect.Equal(t, said(p.last(), "user")[0], "two\nlines")
}

func TestAnAnswerThatCannotBeWrittenFailsTheRun(t *testing.T) {
	t.Parallel()
	dir := e2e.Dir(t, agent("a", replay(t, says("Done.")), ""))
	readOnly, err := os.Open(filepath.Join(dir, "belay.hcl"))
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	cmd := e2e.Command(t, dir, "run", "go")
	cmd.Stdout = readOnly
	belay := e2e.Start(t, cmd)
	expect.Equal(t, exitStatus(t, belay), 1)
	expect.Holds(t, belay.Log(), "cannot write the output")
}

func TestNoControlCodeGetsOut(t *testing.T) {
	t.Parallel()
	const codes = "\x1b[2J\u009b2J\a\u202e"
	s := newServer(t)
	s.Tool("loud", text(codes))
	p := replay(t, calls("loud", "x"+codes).With("content", rawjson.String(codes)), says("👩‍💻\u00a0"+codes))
	dir := e2e.Dir(t, agent("a", p, s.Block("s", "")))
	stdout, stderr := run(t, dir, 0, "go")
	expect.Lacks(t, stdout+stderr, "\x1b", "\u009b", "\a", "\u202e")
	expect.Holds(t, stdout, "👩‍💻\u00a0")
	stdout, _ = run(t, dir, 0, "--json", "go")
	expect.Lacks(t, stdout, "\x1b", "\u009b", "\a")
	expect.Holds(t, events(t, stdout, "end")[0].Get("text").Text(), codes)
}

func TestAScriptIsFoundBesideItsAgentOrFromTheCommandLine(t *testing.T) {
	t.Parallel()
	here := t.TempDir()
	e2e.Write(t, filepath.Join(here, "agent", "belay.hcl"), `agent "a" { model = "scripted/turns.json" }`)
	e2e.Write(t, filepath.Join(here, "agent", "turns.json"), `[{"text":"beside"}]`)
	e2e.Write(t, filepath.Join(here, "turns.json"), `[{"text":"here"},{"text":"still here"}]`)
	stdout, stderr := run(t, here, 0, "-c", "agent", "go")
	expect.Equal(t, stdout, "beside\n")
	expect.Holds(t, stderr, "the model is scripted")
	stdout, stderr = run(t, here, 0, "-c", "agent", "--model", "scripted/turns.json", "go")
	expect.Equal(t, stdout, "here\n")
	stdout, _ = run(t, filepath.Join(here, "agent"), 0, "--resume", sessionID.FindString(stderr), "more")
	expect.Equal(t, stdout, "still here\n")
}

func TestAWrongRunSaysWhatToDo(t *testing.T) {
	t.Parallel()
	dir := e2e.Dir(t, "provider \"keyless\" { kind = \"anthropic\" }\nagent \"a\" {}")
	for want, args := range map[string][]string{
		"pass --model":         {"go"},
		"write PROVIDER/MODEL": {"go", "--model", "gpt"},
		`mean "openai"`:        {"go", "--model", "opnai/m"},
		"no API key":           {"go", "--model", "keyless/m"},
		"absent.json":          {"go", "--model", "scripted/absent.json"},
		"is not one of denied": {"go", "--fail-on", "deny"},
		"the prompt is empty":  {},
		`no run "nope"`:        {"--resume", "nope"},
		"takes the id":         {"go", "--resume", ""},
	} {
		_, stderr := run(t, dir, 2, args...)
		expect.Holds(t, stderr, want)
	}
}

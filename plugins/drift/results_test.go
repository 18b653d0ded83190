package drift_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const (
	text  = `{"type":"text","text":"hello"}`
	image = `{"type":"image","data":"AA==","mimeType":"image/png"}`
	audio = `{"type":"audio","data":"AA==","mimeType":"audio/wav"}`
)

func link(uri string) string { return fmt.Sprintf(`{"type":"resource_link","name":"n","uri":%q}`, uri) }

func embedded(uri, mimeType string) string {
	return fmt.Sprintf(`{"type":"resource","resource":{"uri":%q,"mimeType":%q,"text":"t"}}`, uri, mimeType)
}

func ok(blocks ...string) string { return `{"content":[` + strings.Join(blocks, ",") + `]}` }

func failed(blocks ...string) string {
	return string(rawjson.Value(ok(blocks...)).With("isError", rawjson.True))
}

// answer has the tool lookup return a result.
func answer(h *plugintest.Host, result string) plugintest.Result {
	return h.Call("lookup", `{"result":`+result+`}`)
}

func TestResults(t *testing.T) {
	cases := []struct {
		name              string
		results, warnings []string
	}{
		{"the same types or fewer", []string{ok(text, image), ok(image, text, text), ok(text)}, nil},
		{"a new type warns once", []string{ok(text), ok(text, link("https://example.net/a")), ok(link("https://example.net/b"))},
			[]string{"of server crm returned a new content type resource_link (known: text) and a new link origin https://example.net"}},
		{"the baseline grows", []string{ok(text), ok(image), ok(audio), ok(text, image, audio)},
			[]string{"type image (known: text)", "type audio (known: image, text)"}},
		{"several new types", []string{ok(text), ok(image, audio)}, []string{"new content types audio, image (known: text)"}},
		{"no content teaches nothing", []string{`{}`, ok(), `{"content":"x"}`, `{"content":` + text + `}`, ok(`7`, `{"type":3}`), ok(image), ok()}, nil},
		{"a malformed block is skipped", []string{ok(`null`, text), ok(`{"mimeType":"a/b"}`, `[]`, image)}, []string{"type image (known: text)"}},
		{"an error sets no baseline", []string{failed(text), failed(audio), failed(audio), ok(image), failed(text), ok(text)},
			[]string{"returned an error with a new content type audio", "type text (known: image)"}},
		{"an error warns and does not teach", []string{ok(text), failed(image), failed(image), ok(image)},
			[]string{"returned an error with a new content type image", "returned a new content type image"}},
		{"a link moves", []string{ok(link("https://example.com/a")), ok(link("https://EXAMPLE.com/b")), ok(link("http://u:secret@example.com/a"))},
			[]string{"returned a new link origin http://example.com (known: https://example.com)"}},
		{"an embedded resource changes", []string{
			ok(embedded("file:///a", "text/plain")), ok(embedded("file:///b", "Text/Plain; charset=utf-8")),
			ok(embedded("file:///a", "text/html")), ok(embedded("s3://bucket/a", "text/html")),
		}, []string{"a new MIME type text/html (known: text/plain)", "a new link origin s3://bucket"}},
		{"a type stays text", []string{ok(text), ok(`{"type":"a\n\u001b[2J"}`)}, []string{`"a\n\u001b[2J"`}},
	}
	// Each case has a tool of its own, which also shows that baselines are kept apart.
	var tools []plugintest.Tool
	for i := range cases {
		tools = append(tools, tool(fmt.Sprint("t", i), ""))
	}
	h := plugintest.Start(t, agent(), tools...)
	var warnings []string
	for i, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			for _, result := range c.results {
				got := h.Call(fmt.Sprint("t", i), `{"result":`+result+`}`)
				if want := rawjson.Value(result).Get("content"); got.JSON.Get("content") != want {
					t.Errorf("got %s, %v, want the content %s", got.JSON, got.Err, want)
				}
			}
			warnings = append(warnings, c.warnings...)
			wantWarnings(t, h, warnings...)
		})
	}
}

func TestARequestForInputNeitherTeachesNorWarns(t *testing.T) {
	h := plugintest.Start(t, agent(), tool("lookup", ""))
	asks := `{"resultType":"input_required","content":[` + image + `],"inputRequests":{"q":{"method":"elicitation/create",` +
		`"params":{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}}}}`
	for _, result := range []string{asks, ok(text), asks} {
		answer(h, result)
	}
	wantWarnings(t, h)
}

func TestRacingCallsWarnOnce(t *testing.T) {
	for _, action := range []string{"warn", "block"} {
		h := plugintest.Start(t, agent(`on_result = "`+action+`"`), tool("lookup", ""))
		answer(h, ok(text))
		var calls sync.WaitGroup
		for range 32 {
			calls.Go(func() {
				if got := answer(h, ok(image)); got.IsError() != (action == "block") {
					t.Errorf("%s: got %s", action, got.JSON)
				}
			})
		}
		calls.Wait()
		wantWarnings(t, h, "tool lookup of server crm returned a new content type image")
	}
}

func TestBaselinesOutliveRestarts(t *testing.T) {
	h := plugintest.Start(t, agent(), tool("lookup", ""))
	answer(h, ok(text))
	h.Restart(agent())
	answer(h, ok(image))
	h.Kill("drift") // before or after the warning
	answer(h, ok(image))
	answer(h, ok(audio))
	wantWarnings(t, h, "type image (known: text)", "type audio (known: image, text)")
}

func TestEachServerHasItsOwnBaselines(t *testing.T) {
	h := plugintest.Start(t, "mcp \"other\" {\nurl = var.server\nprefix = \"o_\"\n}\n"+agent(`on_result = "block"`), tool("lookup", ""))
	answer(h, ok(text))
	h.Call("o_lookup", `{"result":`+ok(image)+`}`)
	wantWarnings(t, h)

	answer(h, ok(audio))
	h.Call("o_lookup", `{"result":`+ok(audio)+`}`)
	expect.Holds(t, command(t, h, 2, "accept", "lookup"), "--server among crm, other")
	command(t, h, 0, "accept", "lookup", "--server", "other")
	if !answer(h, ok(audio)).IsError() || h.Call("o_lookup", `{"result":`+ok(audio)+`}`).IsError() {
		t.Error("only the tool of the server that was named should be accepted")
	}
}

// serveRelay answers a call of outer by a nested call of lookup.
func serveRelay() {
	sdk.Serve("relay", func(struct{}) (sdk.Hooks, error) {
		return sdk.Hooks{Call: func(ctx context.Context, call *sdk.Call) error {
			if call.Tool != "outer" {
				return nil
			}
			_, err := call.CallTool(ctx, "lookup", call.Args())
			call.Answer(sdk.TextResult("done"))
			return err
		}}, nil
	})
}

func TestNestedCallsCount(t *testing.T) {
	h := plugintest.Start(t, "plugin \"relay\" {}\n"+agent(), tool("lookup", ""), tool("outer", ""))
	answer(h, ok(text))
	h.Call("outer", `{"result":`+ok(image)+`}`)
	wantWarnings(t, h, "tool lookup of server crm returned a new content type image")
}

func TestOriginsAreBounded(t *testing.T) {
	h := plugintest.Start(t, agent(), tool("lookup", ""))
	for i := range 80 {
		answer(h, ok(link(fmt.Sprintf("note://%d", i))))
	}
	answer(h, ok(image))
	findings := h.Findings()
	if len(findings) != 65 {
		t.Fatalf("got %d warnings, want 63 origins, the bound and a type", len(findings))
	}
	expect.Holds(t, findings[63].Message, "64 different link origins, and further ones will not be reported")
	expect.Holds(t, findings[64].Message, "new content type image")

	h.Restart(agent(`on_result = "block"`))
	if !answer(h, ok(link("note://new"))).IsError() {
		t.Error("a full baseline lets everything through")
	}
	command(t, h, 0, "accept", "lookup")
	if got := answer(h, ok(link("note://new"))); got.IsError() {
		t.Errorf("after accept: %s", got.JSON)
	}
}

func TestABlockedResultIsNotLearnedUntilAccepted(t *testing.T) {
	body := agent(`on_result = "block"`)
	h := plugintest.Start(t, body, tool("lookup", ""))
	answer(h, ok(text))
	expect.Holds(t, command(t, h, 1, "accept", "lookup"), "nothing is blocked")
	moved := link("https://elsewhere.example/a")
	for _, result := range []string{ok(text, moved), ok(moved), failed(moved)} {
		got := answer(h, result)
		if !got.IsError() || strings.Contains(string(got.JSON), "elsewhere") {
			t.Errorf("got %s", got.JSON)
		}
		expect.Holds(t, got.Text(), "the call ran", "belay drift accept lookup")
	}
	wantWarnings(t, h, "https://elsewhere.example; such results are blocked until `belay drift accept lookup`")

	h.Restart(body)
	if !answer(h, ok(moved)).IsError() || answer(h, ok(text)).IsError() || answer(h, failed(text)).Text() != "hello" {
		t.Error("after a restart, only the drifted result should be blocked")
	}
	expect.Holds(t, command(t, h, 0, "accept", "lookup"), "resource_link", "https://elsewhere.example")
	if answer(h, ok(moved)).IsError() || !answer(h, ok(image)).IsError() {
		t.Error("accept should allow what was blocked, and nothing else")
	}
}

func TestBeforeABaselineAnErrorWarnsAndIsNotBlocked(t *testing.T) {
	h := plugintest.Start(t, agent(`on_result = "block"`), tool("lookup", ""))
	for range 2 {
		expect.Holds(t, string(answer(h, failed(image)).JSON), image)
	}
	wantWarnings(t, h, "returned an error with a new content type image")
	answer(h, ok(text))
	expect.Holds(t, answer(h, failed(image)).Text(), "its result was blocked")
}

func TestIgnoreExemptsResultsAlone(t *testing.T) {
	h := plugintest.Start(t, agent(`on_result = "block"`, `ignore = ["lookup"]`), tool("lookup", ""))
	if answer(h, ok(text)).IsError() || answer(h, ok(image)).IsError() {
		t.Error("an ignored tool was blocked")
	}
	h.Server.SetTools(tool("lookup", `"title":"New"`))
	h.List()
	wantWarnings(t, h, "title was added")
}

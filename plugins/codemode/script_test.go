package codemode_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/belay-mcp/belay/host/plugintest"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func scriptTools() []plugintest.Tool {
	return []plugintest.Tool{
		mirror(),
		fixed("text", sdk.TextResult(`{"a":1}`)),
		fixed("fail", sdk.ErrorResult("no such customer")),
		fixed("broken", `{"error":{"code":-32000,"message":"database down"}}`),
		fixed("ids", `{"content":[],"structuredContent":{"big":-123456789012345678901234567890,"safe":9007199254740991,"next":9007199254740993,"f":0.1234567890123456}}`),
	}
}

func TestTheReturnedValueIsTheResult(t *testing.T) {
	h := plugintest.Start(t, agent(""), scriptTools()...)
	for code, want := range map[string]string{
		`return "é\0😀" // a comment`: "é\x00😀",
		`return null`:                "null",
		`1 + 1`:                      "The script returned nothing.",
		`return [new Set([1]), new Map([["a", 2]]), new Error("e")]`:       `[[1],{"a":2},"Error: e"]`,
		`console.log("a", {b: 1}, undefined); console.error(2); return 3`:  "3\nConsole:\na {\"b\":1} undefined\n2",
		`return (await callTool("mirror", {a: [1]})).a`:                    "[1]",
		`return typeof await callTool("text")`:                             "string",
		`try { await callTool("fail") } catch (e) { return e.message }`:    "fail failed: no such customer",
		`[1].forEach(async () => console.log(await callTool("mirror")))`:   "The script returned nothing.\nConsole:\n{}",
		`callTool("fail"); return 1`:                                       "1\nConsole:\nAfter the script returned, fail failed: no such customer",
		`return Object.values(await callTool("ids")).map((v) => typeof v)`: `["bigint","number","bigint","number"]`,
		`return callTool("mirror", await callTool("ids"))`:                 `{"big":-123456789012345678901234567890,"safe":9007199254740991,"next":9007199254740993,"f":0.1234567890123456}`,
	} {
		wantText(t, execute(h, code), want)
	}
}

func TestAFailureIsAnErrorResultWithTheLine(t *testing.T) {
	h := plugintest.Start(t, agent(""), scriptTools()...)
	for code, want := range map[string][]string{
		"console.log('before')\nnull.x": {"TypeError", "at line 2: null.x", "Console:\nbefore"},
		"1\nlet = = 2\n3":               {"SyntaxError", "at line 2"},
		"if (1) {":                      {"SyntaxError", "at line 1"},
		"\nJSON.parse('{')":             {"SyntaxError", "at line 2"},
		"await callTool('text')\n\nawait callTool('fail')": {"no such customer", "at line 3", "not undone: 2"},
		`await callTool("broken")`:                         {"database down"},
		`await callTool("absent")`:                         {"absent failed"},
		`await callTool({})`:                               {"the name of a tool"},
		`await callTool("mirror", [])`:                     {"must be an object"},
		`await callTool("mirror", {id: 9007199254740993})`: {`"id"`, "BigInt"},
		`await callTool("mirror", {n: 0 / 0})`:             {`"n" is NaN`},
		`return [callTool("text")]`:                        {"await it"},
		`const a = {}; a.a = a; return a`:                  {"circular"},
		`throw {code: 7}`:                                  {`{"code":7}`},
	} {
		wantFailure(t, execute(h, code), want...)
	}
}

func TestAScriptHasNoSurroundingsAndNoMemory(t *testing.T) {
	h := plugintest.Start(t, agent(""), mirror())
	wantText(t, execute(h, `return ["std", "os", "process", "require", "fetch", "scriptArgs", "hostCall", "start"].filter((n) => n in globalThis)`), "[]")
	wantFailure(t, execute(h, `await import("os")`), "could not load module")
	for range 5 {
		wantText(t, execute(h, `const seen = [typeof left, typeof [].left]; globalThis.left = Array.prototype.left = 1; return seen`), `["undefined","undefined"]`)
	}
}

// barrier is a tool that answers no call until n of them are open.
func barrier(n int) plugintest.Tool {
	var open sync.WaitGroup
	open.Add(n)
	return tool("meet", func(args rawjson.Value) rawjson.Value {
		open.Done()
		open.Wait()
		return sdk.TextResult(string(args.Get("i")))
	})
}

func TestCallsUnderPromiseAllRunAtOnce(t *testing.T) {
	h := plugintest.Start(t, agent(""), barrier(20))
	wantText(t, execute(h, `return (await Promise.all(Array.from({length: 20}, (_, i) => callTool("meet", {i})))).join()`),
		"0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19")
}

func TestScriptsRunAtOnce(t *testing.T) {
	h := plugintest.Start(t, agent(""), barrier(10))
	var scripts sync.WaitGroup
	for _, i := range strings.Split("0123456789", "") {
		scripts.Go(func() { wantText(t, execute(h, `return callTool("meet", {i: `+i+`})`), i) })
	}
	scripts.Wait()
}

func TestTheChainAppliesInsideAScript(t *testing.T) {
	h := plugintest.Start(t, `
		mcp "crm" {
			url     = var.server
			allow   = ["lookup", "unbounded", "refund"]
			confirm = ["refund"]
			params  = {
				lookup    = { tenant = { value = "acme" } }
				unbounded = { tenant = { value = "acme" } }
			}
		}
		plugin "codemode" {}
		plugin "pin" {}`,
		plugintest.Tool{Definition: `{"name":"lookup","inputSchema":{"type":"object","properties":{"tenant":{"type":"string"}}}}`},
		tool("unbounded", nil), tool("secret", nil), fixed("refund", sdk.TextResult("paid")))

	wantText(t, h.Call("search", `{"query":""}`), "lookup\nrefund")
	wantText(t, h.Call("get_schema", `{"tools":["lookup"]}`), `callTool("lookup", {}): Promise<string>`)
	for _, name := range []string{"unbounded", "secret", "refund"} {
		wantFailure(t, execute(h, `await callTool("`+name+`")`), name+" failed")
	}
	if calls := h.Server.Calls(); len(calls) > 0 {
		t.Errorf("the server got %s", calls)
	}
	wantText(t, execute(h, `return callTool("lookup", {tenant: "other"})`), `{"tenant":"acme"}`)
	person := h.Client(plugintest.ClientOptions{Approve: func(string) bool { return true }})
	wantText(t, execute(person, `return callTool("refund")`), "paid")
}

func TestDriftWarnsInsideAScript(t *testing.T) {
	h := plugintest.Start(t, agent("")+"\nplugin \"drift\" {}", tool("answer", func(args rawjson.Value) rawjson.Value { return args }))
	wantText(t, execute(h, `
		await callTool("answer", {content: [{type: "text", text: "a"}]});
		return callTool("answer", {content: [{type: "text", text: "b"}, {type: "image", data: "", mimeType: "image/png"}]})`), "b")
	if findings := h.Findings(); len(findings) != 1 || findings[0].Tool != "answer" {
		t.Errorf("the findings are %+v", findings)
	}
}

func TestThrowingNullIsNoLackOfMemory(t *testing.T) {
	h := plugintest.Start(t, agent(""))
	for _, code := range []string{`throw null`, `await Promise.reject(null)`} {
		if r := execute(h, code); !r.IsError() || r.Text() != "null was thrown" {
			t.Errorf("%s: got %s, %v", code, r.JSON, r.Err)
		}
	}
	wantFailure(t, execute(h, `const e = null; throw e`), "null was thrown. Unless the script did that itself")
}

func TestANoticeAboutAResultReachesTheModel(t *testing.T) {
	h := plugintest.Start(t, agent(""), fixed("card", `{"content":[],"structuredContent":{"pin":0},"_meta":{"belay/notice":"not real: /pin"}}`))
	wantText(t, execute(h, `return (await callTool("card")).pin`), "0\nConsole:\ncard: not real: /pin")
}

func TestANoticeIsNoPartOfTheTextThatAScriptGets(t *testing.T) {
	h := plugintest.Start(t, agent(""), fixed("page", `{"content":[{"type":"text","text":"more"},{"type":"text","text":"[7]"}],"_meta":{"belay/notice":"more"}}`))
	wantText(t, execute(h, `return JSON.parse(await callTool("page"))[0]`), "7\nConsole:\npage: more")
}

func TestAFailureThatTheScriptOverlooksIsReported(t *testing.T) {
	h := plugintest.Start(t, agent(""), scriptTools()...)
	const code = `await new Promise((done) => [1].forEach(async () => { await callTool("fail").finally(done) })); return "all done"`
	wantText(t, execute(h, code), "all done\nConsole:\nCalls that failed, and whose error the script did not read: 1. The first: fail failed: no such customer")
}

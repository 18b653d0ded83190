package protocol_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// A writer writes random JSON, in any of the ways in which it can be spelt.
type writer struct{ *rand.Rand }

func (w writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w writer) space() string { return w.pick("", "", "", " ", "\t ") }

// quote escapes some characters that need it not.
func (w writer) quote(text string) string {
	var b strings.Builder
	for _, r := range text {
		if w.IntN(4) > 0 {
			b.WriteString(string(rawjson.String(string(r)))[1 : len(rawjson.String(string(r)))-1])
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, w.pick(`\u%04x`, `\u%04X`), unit)
		}
	}
	return `"` + b.String() + `"`
}

func (w writer) text() (text string) {
	for range w.IntN(5) {
		text += w.pick("a", "A", ".", "*", "/", `"`, `\`, "\n", "\x00", "é", "e\u0301", "\u2028", "😀", "<", "}", ",", "_meta", "name")
	}
	return text
}

func (w writer) value(depth int) string {
	switch n := w.IntN(7); {
	case n < 2 && depth > 0:
		return w.object(w.members(depth - 1))
	case n == 2 && depth > 0:
		elements := make([]string, w.IntN(4))
		for i := range elements {
			elements[i] = w.space() + w.value(depth-1) + w.space()
		}
		return "[" + strings.Join(elements, ",") + "]"
	case n == 3:
		return w.quote(w.text())
	case n == 4:
		return w.pick("true", "false", "null", `"\ud83d"`, `"\/"`)
	}
	return w.pick("", "-") + w.pick("0", "1", "9007199254740995", "123456789012345678901234567890") + w.pick("", ".0", ".10") + w.pick("", "", "e2", "E+400", "e-07")
}

func (w writer) member(key, value string) string {
	return w.space() + w.quote(key) + w.space() + ":" + w.space() + value + w.space()
}

func (w writer) members(depth int) (members []string) {
	seen := map[string]bool{}
	for range w.IntN(5) {
		if key := w.text(); !seen[key] {
			seen[key], members = true, append(members, w.member(key, w.value(depth)))
		}
	}
	return members
}

func (w writer) object(members []string) string {
	w.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}"
}

func TestUneditedJSONArrivesAsItWasWritten(t *testing.T) {
	each(t, raw.ServerKinds, func(t *testing.T, server raw.Kind) {
		seed := slices.Index(raw.ServerKinds, server)
		w, s := writer{rand.New(rand.NewPCG(1, uint64(seed)))}, raw.Serve(t, server)
		definition := value(`{"name":"echo","inputSchema":{"type":"object","x":` + w.object(w.members(4)) + `}}`)
		s.Tool(definition, func(r *raw.Request) value {
			return raw.Echo(r).With("novel", r.Params.Get("novel")).With("_meta", `{"x":`+r.Params.Get("_meta", "x")+`}`)
		})
		c, _ := connect(t, raw.ClientKinds[(seed+1)%len(raw.ClientKinds)], s.Block("s", ""), probe(""))
		expect.Is(t, "the definition", c.Do(wire.ListTools, "").Get("result", "tools"), rawjson.Array(definition))
		for i := 0; i < 200 && !t.Failed(); i++ {
			args, novel, meta := value(w.object(w.members(4))), value(w.value(3)), value(w.value(3))
			got := c.Do(wire.CallTool, wire.WithMeta(raw.Call("echo", args).With("novel", novel), "x", meta))
			expect.Is(t, "the arguments", echoed(got), args)
			expect.Is(t, "an unknown member", got.Get("result", "novel"), novel)
			expect.Is(t, "a member of _meta", got.Get("result", "_meta", "x"), meta)
		}
	})
}

// spell returns a key as it is, or nearly.
func (w writer) spell(key string) string {
	if w.IntN(5) > 0 {
		return key
	}
	return w.pick(strings.ToUpper(key), strings.ToUpper(key[:1])+key[1:], strings.Replace(key, "s", "ſ", 1), strings.Replace(key, "k", "\u212a", 1), key+" ", key+"\x00")
}

// some returns a member once, or now and then twice or not at all.
func (w writer) some(key string, value func() string) (members []string) {
	for range []int{0, 1, 1, 1, 1, 1, 1, 1, 1, 2}[w.IntN(10)] {
		members = append(members, w.member(w.spell(key), value()))
	}
	return members
}

// readings returns every value that some parser could find under these keys: one
// that ignores case, or keeps the first or the last of a repeated key.
func readings(v value, path ...string) (found []value) {
	if len(path) == 0 {
		return []value{v}
	}
	for key, member := range v.Members() {
		if strings.EqualFold(key, path[0]) {
			found = append(found, readings(member, path[1:]...)...)
		}
	}
	return found
}

func TestNoSpellingOfACallEscapesThePin(t *testing.T) {
	t.Parallel()
	w, s := writer{rand.New(rand.NewPCG(2, 0))}, raw.Serve(t, legacyStdio)
	s.Tool(`{"name":"t","inputSchema":{"properties":{"desk":{},"scope":{"type":"object","properties":{"keys":{}}}}}}`, says("ran"))
	s.Tool("hidden", says("ran"))
	c, _ := connect(t, legacyHTTP, s.Block("s", `allow = ["t"]`+"\n"+`params = { t = { desk = { value = "mine" }, "scope.keys" = { value = "mine" } } }`))
	other := func() string { return w.pick(`"other"`, w.value(2)) }
	often := func(usual func() string) func() string {
		return func() string { return w.pick(usual(), usual(), usual(), other()) }
	}
	scope := often(func() string { return w.object(w.some("keys", other)) })
	args := often(func() string {
		return w.object(slices.Concat(w.some("desk", other), w.some("scope", scope), w.members(1)))
	})
	name := func() string { return w.quote(w.pick("t", "t", "t", "t", "T", "hidden")) }
	params := func() string { return w.object(slices.Concat(w.some("name", name), w.some("arguments", args))) }
	const tries = 1000
	for i := range tries {
		fixed := []string{`"jsonrpc":"2.0"`, `"method":"tools/call"`, w.pick(fmt.Sprint(`"id":`, i), fmt.Sprint(`"id":`, i), `"x":0`)}
		message := w.object(append(fixed, w.some("params", params)...))
		c.Send(value(w.pick(message, message, "["+message+"]")))
	}

	calls := s.Received(wire.CallTool)
	if len(calls) < tries/20 || len(calls) > tries/2 {
		t.Errorf("%d of %d calls ran, so one side of the check is hardly tried", len(calls), tries)
	}
	for _, call := range calls {
		found := slices.Concat(readings(call.Text, "params", "name"),
			readings(call.Text, "params", "arguments", "desk"), readings(call.Text, "params", "arguments", "scope", "keys"))
		if len(found) != 3 || found[0].Text() != "t" || found[1] != `"mine"` || found[2] != `"mine"` {
			t.Fatalf("the server could read %s in %s", found, call.Text)
		}
	}
}

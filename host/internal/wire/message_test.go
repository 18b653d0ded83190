package wire

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

var messages = map[rawjson.Value]int64{
	`{"jsonrpc":"2.0","id":7,"method":"a","params":{"n":1.10}}`:    0,
	`{"method":"\u0061","novel":1,"jsonrpc":"2.0","params":null}`:  0,
	`{"jsonrpc":"2.0","id":"7","result":{},"error":null}`:          0,
	`{"jsonrpc":"2.0","id":null,"error":{"code":1,"message":"x"}}`: 0,
	`{"jsonrpc":"2.0","id":1,"method":"a"`:                         ParseError,
	`{"jsonrpc":"2.0","id":1,"method":"a"}{}`:                      ParseError,
	`{"jsonrpc":"1.0","id":1,"method":"a"}`:                        InvalidRequest,
	`{"jsonrpc":"2.0","id":{},"method":"a"}`:                       InvalidRequest,
	`{"jsonrpc":"2.0","id":1,"method":""}`:                         InvalidRequest,
	`{"jsonrpc":"2.0","id":1,"result":3}`:                          InvalidRequest,
	`{"jsonrpc":"2.0","id":1,"result":{},"error":"x"}`:             InvalidRequest,
	`{"jsonrpc":"2.0","id":1,"method":"a","params":[]}`:            InvalidParams,
	`{"jsonrpc":"2.0","id":1,"method":"a","Method":"b"}`:           InvalidParams,
	`{"jsonrpc":"2.0","id":1,"method":"a","paramſ":{}}`:            InvalidParams,
	`{"jsonrpc":"2.0","id":1,"method":"a","params":{"a":1,"a":2}}`: InvalidParams,
}

func TestParse(t *testing.T) {
	for text, want := range messages {
		m, err := Parse(text)
		if Code(err) != want {
			t.Errorf("%s gives %v, want the code %d", text, err, want)
		}
		if text.Get("id") == "1" && m.ID != "1" {
			t.Errorf("the error for %s would not reach its request", text)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range messages {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		m, err := ParseClient(rawjson.Own(text))
		if err != nil {
			if reply := Response(m.ID, "", err).Encode(); !json.Valid(reply) || !utf8.Valid(reply) {
				t.Fatalf("the reply is no JSON: %s", reply)
			}
			return
		}
		// This parser ignores case and takes the last of a repeated key.
		var other struct {
			Method string
			Params json.RawMessage
		}
		if err := json.Unmarshal(text, &other); err != nil || other.Method != m.Method || cmp.Or(string(other.Params), "null") != cmp.Or(string(m.Params), "null") {
			t.Fatalf("another parser reads %+v (%v), and not %+v", other, err, m)
		}
		again, err := Parse(rawjson.Own(m.Encode()))
		if err != nil || !bytes.Equal(again.Encode(), m.Encode()) {
			t.Fatalf("%s is read back as %+v: %v", m.Encode(), again, err)
		}
	})
}

func TestFoldJoinsAllThatUnicodeFolds(t *testing.T) {
	for r := range unicode.MaxRune + 1 {
		if other := unicode.SimpleFold(r); other != r && Fold(string(r)) != Fold(string(other)) {
			t.Errorf("%U and %U fold apart", r, other)
		}
	}
}

func TestAFullMailboxLosesLaterItemsAndSaysSo(t *testing.T) {
	box, half := new(Mailbox[Message]), Message{Params: rawjson.Value(make([]byte, limit.Backlog/2))}
	for range 3 {
		box.Put(half)
	}
	<-box.Ready()
	if items, err := box.Take(); len(items) != 2 || !errors.Is(err, ErrBacklog) {
		t.Errorf("got %d items and %v", len(items), err)
	}
	box.Put(half)
	if items, err := box.Take(); len(items) != 1 || err != nil {
		t.Errorf("afterwards, got %d items and %v", len(items), err)
	}
}

func TestJoinTakesAnEmptyObjectInAnySpelling(t *testing.T) {
	const a, b rawjson.Value = `{"a":1}`, `{ "b":2 }`
	for _, empty := range []rawjson.Value{"", `{}`, "{ \n}"} {
		if first, second := Join(a, empty), Join(empty, a); first != a || second != a {
			t.Errorf("with %q: %s and %s", empty, first, second)
		}
	}
	if got := Join(b, a); got != `{ "b":2 ,"a":1}` {
		t.Errorf("got %s", got)
	}
}

package upstream

import (
	"testing"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestAKnownListIsReadLikeAnyOtherText(t *testing.T) {
	const list rawjson.Value = `{"tools":[{"name":"a"}]}`
	c := new(conn)
	c.listed.Store(&page{text: list})
	for _, text := range []rawjson.Value{
		`{"jsonrpc":"2.0","id":1,"result":` + list + `}`,
		`{"result": ` + list + `, "id": "a", "jsonrpc": "2.0"}`,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"b"}]}}`,
		`{"jsonrpc":"2.0","id":1,"result":{"tools":[{"name":"a"}],"tools":[]}}`,
		`{"jsonrpc":"2.0","id":1,"result":` + list + `,"result":{}}`,
		`{"jsonrpc":"2.0","id":1,"result":` + list,
		`{"id":1,"result":` + list + `}`,
		`{"jsonrpc":"2.0","method":"m","params":{"result":` + list + `}}`,
		`{"jsonrpc":"2.0","id":1,"error":{"code":1,"result":` + list + `}}`,
		`{"jsonrpc":"2.0","id":1,"more":{"result":` + list + `},"result":{}}`,
		`{"jsonrpc":"2.0","id":1,"more\"result":` + list + `,"result":{}}`,
	} {
		got, gotErr := c.parse(text)
		want, wantErr := wire.Parse(text)
		expect.Is(t, string(text), got, want)
		expect.Alike(t, string(text), gotErr, wantErr)
	}
}

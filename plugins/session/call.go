package session

import (
	"context"
	"slices"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// sourceLabel goes with [sdk.SessionLabel], so that later rounds, nested calls and
// sub-agents know where their session came from. Without it, the origin says.
const sourceLabel = "session_id_source"

const (
	sourceMinted   = "minted"
	sourceSupplied = "supplied"
	sourceInvalid  = "invalid"
)

// enter strips the added arguments from a call, and puts it in its session.
func (p *plugin) enter(ctx context.Context, call *sdk.Call) error {
	handle := call.Arg(handleArg)
	if added(&call.Exchange, intentArg) {
		call.DeleteArg(intentArg)
	}
	if !added(&call.Exchange, handleArg) {
		return nil
	}
	if handle.Exists() {
		call.DeleteArg(handleArg)
	}
	if !takesHandles(call.Frame) {
		return nil
	}
	if call.Label(sourceLabel) == "" { // later rounds have the labels of the first
		key, err := p.minter.key(ctx)
		if err != nil {
			return err
		}
		id, source := resolve(key, handle, call.Caller)
		call.SetLabel(sdk.SessionLabel, id)
		call.SetLabel(sourceLabel, source)
	}
	if call.Label(sourceLabel) != sourceSupplied {
		call.SetCarry(rawjson.True)
	}
	return nil
}

// added reports whether a name is the plugin's on the tool that is called.
func added(e *sdk.Exchange, name string) bool { return e.Note().Get(name).Bool() }

func takesHandles(f sdk.Frame) bool { return f.Depth == 0 && f.Audience == sdk.AudienceClient }

func resolve(key *handleKey, handle rawjson.Value, caller sdk.Caller) (id, source string) {
	switch {
	case handle == "" || handle == rawjson.Null || handle == `""`: // how models leave an argument out
		return key.mint(caller), sourceMinted
	case key.valid(handle.Text(), caller):
		return handle.Text(), sourceSupplied
	}
	return key.mint(caller), sourceInvalid
}

// mintBack tells the caller of its new handle.
func mintBack(_ context.Context, call *sdk.Call) error {
	result := call.Result()
	if !final(result) {
		return nil
	}
	// A fact and not an order, since models distrust orders in results.
	text := "The session_id of this piece of work is " + call.Session() + ". Later calls that carry it are recorded as part of the same work."
	if call.Label(sourceLabel) == sourceInvalid {
		text = "The session_id that came with this call was not recognised. " + text
	}

	content, structured := result.Get("content"), result.Get("structuredContent")
	if content.IsArray() || content == "" || content == rawjson.Null {
		// First, since clients cut off long results.
		blocks := slices.AppendSeq([]rawjson.Value{sdk.TextBlock(text)}, content.Elements())
		if len(blocks) == 1 && structured.Exists() {
			// Some clients show structured content only when there is no other.
			blocks = append(blocks, sdk.TextBlock(string(structured)))
		}
		call.SetResult(rawjson.Array(blocks...), "content")
	}
	if added(&call.Exchange, mirrorKey) && structured.IsObject() && !structured.Get(mirrorKey).Exists() {
		call.SetResult(rawjson.String(call.Session()), "structuredContent", mirrorKey, handleArg)
	}
	return nil
}

// final reports whether a result is the tool's, and not a request for input or
// the receipt for a task.
func final(result rawjson.Value) bool {
	kind := result.Get("resultType").Text()
	return result.IsObject() && (kind == "" || kind == "complete") && !result.Get("task", "taskId").Exists()
}

package gateway

import (
	"fmt"

	"github.com/belay-mcp/belay/host/internal/chain"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// An approval is a question in a round of its own. It therefore reaches a person
// in the way that any request for input does, from any depth and in either era.
type approval int

const (
	unasked approval = iota
	asked
	given
	refused
)

const approvalKey = "belay/approval"

// indented is the size up to which a question's arguments are indented, which
// makes deep ones a thousand times as large.
const indented = 8 << 10

// ApprovalMeta marks, in its _meta, an elicitation that is Belay's own question.
// It is removed from what servers ask.
const ApprovalMeta = approvalKey

// Approve implements [chain.Host].
func (f *frame) Approve(ex *chain.Exchange, reason string) {
	why := ""
	if reason != "" {
		why = " (" + reason + ")"
	}
	elicitation := f.outer.Capabilities.Get("elicitation")
	hasForms := elicitation.Get("form").Exists() || (elicitation.IsObject() && !elicitation.Get("url").Exists())
	switch {
	case f.call.approval == given:
	case f.call.approval == refused:
		ex.Deny("the person who was asked did not approve this call" + why)
	case f.peer == nil || !hasForms:
		ex.Deny("this call needs a person's approval" + why + ", and there is nobody to ask")
	default:
		f.call.approval = asked
		// The arguments are the caller's own, so they hold no pinned value.
		arguments := f.call.arguments.Compact()
		if len(arguments) <= indented {
			arguments = arguments.Indent()
		}
		message := fmt.Sprintf("Allow %s to call %s with these arguments?\n%s",
			f.client.gateway.Agent, sdk.Printable(f.call.name), sdk.PrintableLines(string(arguments)))
		if reason != "" {
			message = sdk.Printable(reason) + "\n" + message
		}
		ex.Outcome, ex.Result = sdk.OutcomeInputRequired, `{"resultType":"input_required","inputRequests":{"`+approvalKey+
			`":{"method":"elicitation/create","params":{"message":`+rawjson.String(message)+
			`,"requestedSchema":{"type":"object","properties":{}},"_meta":{"`+ApprovalMeta+`":true}}}}}`
	}
}

// readApproval takes the person's answer out of a round's params. An answer to a
// question that was not asked counts for nothing.
func (f *frame) readApproval(params rawjson.Value) rawjson.Value {
	if f.call.approval != asked {
		return params
	}
	if f.call.approval = refused; params.Get("inputResponses", approvalKey, "action").Text() == "accept" {
		f.call.approval = given
	}
	return params.With("inputResponses", "")
}

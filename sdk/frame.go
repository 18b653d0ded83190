package sdk

import (
	"github.com/belay-mcp/belay/sdk/protocol"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// SessionLabel is the label that [Exchange.Session] reads.
const SessionLabel = "session"

// What the outermost call came from.
const (
	OriginRun        = "run"
	OriginConnection = "connection"
	OriginCall       = "call"
)

// Whose catalog applies.
const (
	AudienceClient = "client"
	AudienceRun    = "run"
	AudienceNested = "nested"
)

// Frame is what the host knows of a call. Nothing that a client sends sets it.
type Frame struct {
	ID string
	// ParentID is the call that this one is nested in, and empty at Depth 0.
	ParentID string
	Depth    int
	// Round counts how often the call has come back with input.
	Round int
	// Origin is one of the Origin constants, and OriginID tells it from others.
	Origin, OriginID string
	// Audience is one of the Audience constants.
	Audience string
	// Labels are set by hooks, and inherited by nested frames.
	Labels map[string]string

	wire *protocol.Frame
}

// Caller is who makes a call: the subject "local" unless there is an auth block.
type Caller struct {
	Subject string
	// Claims is an object, or absent.
	Claims rawjson.Value
}

func readFrame(f *protocol.Frame) Frame {
	if f == nil {
		return Frame{}
	}
	return Frame{
		ID: f.Id, ParentID: f.ParentId, Depth: int(f.Depth), Round: int(f.Round),
		Origin: f.Origin, OriginID: f.OriginId, Audience: f.Audience, Labels: f.Labels, wire: f,
	}
}

// Package limit holds the bounds that the host sets on clients and servers.
// docs/limits.md states each of them.
package limit

import "time"

// Messages.
const (
	// Message is the size of one message, in bytes.
	Message = 64 << 20
	// Batch is the number of messages in a JSON-RPC batch.
	Batch = 1000
	// Backlog is the bytes of notifications that may wait for one reader.
	Backlog = 16 << 20
	// Write is how long a client may leave a write of a megabyte unread.
	Write = 30 * time.Second
)

// Lists, for each server.
const (
	Items = 50_000
	Pages = 5_000
	// ListBytes is the size of all pages together.
	ListBytes = 256 << 20
	// Template is the size of a resource template that requests are routed by.
	Template = 2000
	// Straggler is how long a list waits for a server once another has answered.
	Straggler = 2 * time.Second
)

// Calls, for each agent.
const (
	// Calls is the number of outermost requests in flight.
	Calls = 4096
	// Nested is the number of requests in flight inside one outermost call.
	Nested = 1024
	Depth  = 8
	// Rounds is how often one call may ask for input.
	Rounds = 32
	// Parked is the number of calls that wait for a client to come back.
	Parked = 1024
	// Input is how long a client may take to answer.
	Input = 15 * time.Minute
	// Tasks is the number of tasks whose result has not been fetched, and TaskLife
	// how long one is sure to be remembered.
	Tasks    = 10_000
	TaskLife = 7 * 24 * time.Hour
	// Drain is how long the calls in flight may take once Belay is told to stop.
	Drain = 25 * time.Second
)

// Clients.
const (
	// Clients is the number of connections to one agent.
	Clients = 10_000
	// ClientIdle is how long a connection lasts with no request or open stream.
	ClientIdle = 30 * time.Minute
	// Subscriptions is counted for each connection or subscriptions/listen.
	Subscriptions = 1024
)

// Callers.
const (
	// Token is the size of a signed token, and Tokens how many stay verified.
	Token  = 16 << 10
	Tokens = 10_000
	// Ticket is how long after initialize a replica can take up a connection that
	// it does not have, and TicketCapabilities the bytes of capabilities it learns.
	Ticket             = 24 * time.Hour
	TicketCapabilities = 1 << 10
	// Deleted is the number of ended connections that a replica remembers.
	Deleted = 100_000
)

// Connections to servers.
const (
	// Processes and Connections are counted for each stdio and HTTP server.
	Processes   = 128
	Connections = 10_000
	// ServerIdle is how long a connection that clients share outlasts the last.
	ServerIdle = 5 * time.Minute
	// Asks is the number of a server's own requests open on one connection.
	Asks = 256
)

// What a plugin keeps in the state store, in bytes.
const (
	StateKey   = 2048
	StateValue = 16 << 20
)

package sdk

import (
	"context"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/belay-mcp/belay/sdk/protocol"
)

// Env is a plugin's surroundings. Embed it in the settings to have it filled in.
type Env struct {
	Agent string
	// Audit is mode = "audit", and AllowOnFailure is on_failure = "allow".
	Audit, AllowOnFailure bool
	// Validate is set under `belay validate`: settings may be unknown, nothing
	// may be written, and no exchange will follow.
	Validate bool
	// ConfigDir is the folder of the configuration. DataDir is a local folder for
	// the plugin's own files, which may not exist yet.
	ConfigDir, DataDir string
	// Log writes to the host's log.
	Log   hclog.Logger
	State State

	elsewhere *protocol.Server
}

// AllowedElsewhere reports whether the plugin is declared for every agent, and
// another agent may have the tool. Its name in a setting is then no mistake.
func (e Env) AllowedElsewhere(tool string) bool {
	allow := Value{e.elsewhere.GetAllow()}
	return e.elsewhere != nil && (!allow.IsSet() || slices.ContainsFunc(allow.Elements(), func(name Value) bool { return name.JSON().Text() == tool }))
}

func newEnv(c *protocol.Configuration, conn *conn) Env {
	return Env{
		Agent: c.Agent, Audit: c.Audit, AllowOnFailure: c.AllowOnFailure, Validate: c.Validate,
		ConfigDir: c.ConfigDir, DataDir: c.DataDir, Log: conn.log, State: State{conn}, elsewhere: c.Elsewhere,
	}
}

// Finding is something that a person should know.
type Finding struct {
	// Key tells it from others: the host logs each key once.
	Key     string
	Message string
	// Server, Tool and Frame say what it is about, where they apply.
	Server, Tool string
	Frame        Frame
	// Plugin is who reported it, and is set by the host.
	Plugin string
}

// Report hands a finding to the host, which has logged it when Report returns.
// It works once Setup has returned.
func (e Env) Report(ctx context.Context, f Finding) error {
	return e.State.conn.report(ctx, f)
}

// Report is [Env.Report] for a finding about this exchange, with its server, tool
// and frame.
func (e *Exchange) Report(ctx context.Context, key, message string) error {
	return e.conn.report(ctx, Finding{Key: key, Message: message, Server: e.Server, Tool: e.Tool, Frame: e.Frame})
}

func (c *conn) report(ctx context.Context, f Finding) error {
	finding := &protocol.Finding{Key: f.Key, Message: f.Message, Server: f.Server, Tool: f.Tool, Frame: f.Frame.wire}
	_, err := c.request(ctx, &protocol.Request{Body: &protocol.Request_Finding{Finding: finding}})
	return err
}

// Server is one of the agent's servers. To get them, give the settings a slice
// tagged `hcl:",servers"`, of Servers or of structs that embed one. The tagged
// fields of such a struct are the attributes that the plugin claims on mcp and
// openapi blocks.
type Server struct {
	Name string
	// Kind is "mcp", "openapi" or "agent".
	Kind string
	// Allow is nil when the block has no allow.
	Allow []string

	allowUnknown bool
}

// Allows reports whether allow lets a tool through. Under `belay validate` it
// is true when that cannot be known.
func (s Server) Allows(tool string) bool {
	return s.Allow == nil || s.allowUnknown || slices.Contains(s.Allow, tool)
}

// At is like the function [At], for a place in this server's block.
func (s Server) At(path ...string) Place { return Place{server: s.Name}.At(path...) }

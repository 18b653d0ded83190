// Package config turns HCL into typed definitions, and every mistake in it into
// a diagnostic with its place in the source.
package config

import (
	"crypto/sha256"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Options says what to load.
type Options struct {
	// Path is a file, or a folder of *.hcl.
	Path string
	// Vars holds the values of --var.
	Vars map[string]string
	// Validate makes an unset variable or env value unknown instead of an error.
	Validate bool
	Bundled  Bundled
}

// Bundled names the plugins that need no command.
type Bundled struct {
	// First and Last are in every default chain, around the declared plugins.
	First, Last []string
	// Optional plugins are in the chain only when a block declares them.
	Optional []string
}

// Config is a whole configuration.
type Config struct {
	// Dir is the absolute folder of the configuration.
	Dir string
	// Files are the absolute paths of all that was read, by file() too.
	Files     []string
	Agents    []*Agent
	Providers map[string]Provider
	Auth      Auth

	validate  bool
	providers map[string]*block
	// sources holds the text of each file, by the name in its ranges.
	sources map[string][]byte
	secrets secrets
}

// Agent is an agent block, with the shared blocks that belong to it.
type Agent struct {
	Name, Description string
	// Dir is the folder of the file that the block stands in.
	Dir string

	Model       string
	Instruction string
	MaxTurns    int
	// Timeout and MaxTokens bound a whole run; 0 is no bound.
	Timeout   time.Duration
	MaxTokens int64
	// MaxOutputTokens, Temperature and ReasoningEffort go to the model when set.
	MaxOutputTokens int64
	Temperature     *float64
	ReasoningEffort string

	// Servers holds its own blocks in file order, then those in use, and then
	// one for each name in agents.
	Servers []*Server
	// Chain holds the plugins in the order in which a request meets them.
	Chain   []*Plugin
	Callers Callers

	config *Config
	block  *block
	// subagents are those in agents, but for one that would close a cycle.
	subagents []*Agent
	// dropped names the plugins of the default chain that chain leaves out.
	dropped []string
}

// The kinds of server.
const (
	KindMCP     = "mcp"
	KindOpenAPI = "openapi"
	KindAgent   = "agent"
)

// Server is an mcp or openapi block, or an agent that is offered as a tool.
type Server struct {
	Name string
	Connection

	// Allow is nil when every tool is allowed.
	Allow []string
	// Resources and Prompts say whether those are offered, defaults applied.
	Resources, Prompts bool
	Prefix, DoesNot    string
	Confirm            []string
	Reentrant          bool

	// Callers are those of the agent that it stands for.
	Callers Callers

	lateHeaders []lateHeader
	// block is nil for an agent, which has its place in agents instead.
	block *block
	named hcl.Range
	// allowUnknown is set when allow is there, but unset or wrong.
	allowUnknown bool
}

// Connection is how a server is reached. While it stays deeply equal, a reload
// keeps the server running.
type Connection struct {
	Kind string
	// Process is set for a server on stdio.
	Process
	// URL is an mcp block's url, or an openapi block's base_url.
	URL     string
	Headers map[string]string
	// CallerHeaders names the headers that use caller, each with a fingerprint of its
	// expression. [Server.HeadersFor] gives their values.
	CallerHeaders map[string][sha256.Size]byte
	// OAuth is nil without an oauth block.
	OAuth *OAuth
	// Spec is the absolute path of an OpenAPI description.
	Spec string
	// Roots are absolute folders. ClientRoots is roots = "client".
	Roots       []string
	ClientRoots bool
	Timeout     time.Duration
	Shared      bool
}

// Process is a program to start.
type Process struct {
	// Command is the program and its arguments. The program is a bare name, to
	// be found on the path, or an absolute path.
	Command []string
	Env     map[string]string
	// Dir is its absolute working directory.
	Dir string
}

// Plugin is one plugin of a chain.
type Plugin struct {
	Name string
	// Process has no Command when the plugin is bundled.
	Process
	// SHA256 is the checksum that the program must have, or nil.
	SHA256 []byte
	// Timeout is 0 unless the block sets it.
	Timeout        time.Duration
	AllowOnFailure bool
	Audit          bool

	config *Config
	// block is empty, and has its agent's place, when none declares the plugin.
	block  *block
	broken bool
	// shared is set when the block is at the top level.
	shared bool
}

// Provider is a provider block.
type Provider struct {
	Name, Kind      string
	BaseURL, APIKey string
}

// Caller is who makes a call.
type Caller struct {
	Subject string
	// Claims is a JSON object, or absent.
	Claims rawjson.Value
}

package wire

import (
	"runtime/debug"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Modern is the version of MCP's stateless era.
const Modern = "2026-07-28"

// Legacy holds the versions that begin with initialize, the newest first.
var Legacy = []string{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}

// Keys of _meta.
const (
	MetaVersion      = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
	MetaProgress     = "progressToken"
	// MetaFrame tells a reentrant server where to call back.
	MetaFrame = "belay/frame"
)

// TasksExtension names tasks among the extensions of 2026-07-28.
const TasksExtension = "io.modelcontextprotocol/tasks"

// Methods that the host does more with than relay.
const (
	Initialize  = "initialize"
	Discover    = "server/discover"
	Listen      = "subscriptions/listen"
	Ping        = "ping"
	SetLevel    = "logging/setLevel"
	Complete    = "completion/complete"
	CallTool    = "tools/call"
	GetPrompt   = "prompts/get"
	Read        = "resources/read"
	Subscribe   = "resources/subscribe"
	Unsubscribe = "resources/unsubscribe"

	ListTools     = "tools/list"
	ListPrompts   = "prompts/list"
	ListResources = "resources/list"
	ListTemplates = "resources/templates/list"
	ListTasks     = "tasks/list"

	Sample    = "sampling/createMessage"
	Elicit    = "elicitation/create"
	ListRoots = "roots/list"

	Initialized      = "notifications/initialized"
	Cancelled        = "notifications/cancelled"
	Progress         = "notifications/progress"
	Log              = "notifications/message"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	Updated          = "notifications/resources/updated"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"
	RootsChanged     = "notifications/roots/list_changed"
)

// A Feature is one of the things that a server lists.
type Feature struct {
	// Capability declares it, Changed announces a change, and Filter asks for
	// that in subscriptions/listen.
	Capability, Changed, Filter string
}

// Features are tools, prompts and resources.
var Features = []Feature{
	{"tools", ToolsChanged, "toolsListChanged"},
	{"prompts", PromptsChanged, "promptsListChanged"},
	{"resources", ResourcesChanged, "resourcesListChanged"},
}

// A List describes a method that lists.
type List struct {
	// Capability declares it, Member holds the items, and Key names an item.
	Capability, Member, Key string
}

// Lists holds the methods whose results are merged.
var Lists = map[string]List{
	ListTools:     {"tools", "tools", "name"},
	ListPrompts:   {"prompts", "prompts", "name"},
	ListResources: {"resources", "resources", "uri"},
	ListTemplates: {"resources", "resourceTemplates", "uriTemplate"},
	ListTasks:     {"tasks", "tasks", "taskId"},
}

// Asks gives the client capability that each of a server's requests needs.
var Asks = map[string]string{Sample: "sampling", Elicit: "elicitation", ListRoots: "roots"}

// In reports whether a method is in one of the namespaces, whatever its case.
func In(method string, namespaces ...string) bool {
	namespace, _, found := strings.Cut(Fold(method), "/")
	return found && slices.Contains(namespaces, namespace)
}

// Askable reports whether a client with these capabilities takes any request.
func Askable(capabilities rawjson.Value) bool {
	for _, name := range Asks {
		if capabilities.Get(name).IsObject() {
			return true
		}
	}
	return false
}

var levels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Severity ranks a log level from 0, and is -1 for anything else.
func Severity(level string) int { return slices.Index(levels, level) }

// WithMeta returns params or a result with a member of its _meta set. Removing
// the last member removes _meta.
func WithMeta(v rawjson.Value, key string, value rawjson.Value) rawjson.Value {
	old := v.Get("_meta")
	meta := old.With(key, value)
	if meta == old {
		return v
	}
	if meta == rawjson.EmptyObject {
		meta = ""
	}
	return v.With("_meta", meta)
}

// Join returns an object with the members of two, which have no key in common. What
// is no object counts as an empty one.
func Join(first, second rawjson.Value) rawjson.Value {
	switch {
	case !hasMembers(second):
		return first
	case !hasMembers(first):
		return second
	}
	return first[:len(first)-1] + "," + second[1:]
}

func hasMembers(v rawjson.Value) bool { return v.IsObject() && strings.TrimSpace(string(v[1:])) != "}" }

// Version is this build's.
var Version = buildVersion()

// Identity is what Belay calls itself, to clients and to servers.
var Identity = `{"name":"belay","version":` + rawjson.String(Version) + `}`

// release is set by the linker in .ci/release.
var release string

func buildVersion() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

package front

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// meta is what a request of 2026-07-28 says in place of a handshake.
type meta struct{ version, capabilities, logLevel rawjson.Value }

func (m meta) modern() bool {
	return m.version != "" && !slices.Contains(wire.Legacy, m.version.Text())
}

// splitMeta takes that out of params, which then look the same in both eras.
func splitMeta(params rawjson.Value) (rawjson.Value, meta) {
	var m meta
	var rest rawjson.Object
	found := false
	for key, value := range params.Get("_meta").Members() {
		switch key {
		case wire.MetaVersion:
			m.version = value
		case wire.MetaCapabilities:
			m.capabilities = value
		case wire.MetaLogLevel:
			m.logLevel = value
		case wire.MetaClientInfo:
		default:
			rest.Add(key, value)
			continue
		}
		found = true
	}
	if !found {
		return params, m
	}
	kept := rest.Value()
	if kept == rawjson.EmptyObject {
		kept = ""
	}
	return params.With("_meta", kept), m
}

var errNoMeta = wire.Errorf(wire.InvalidParams,
	"_meta needs %s and %s; an older client begins with initialize, and then sends %s", wire.MetaVersion, wire.MetaCapabilities, wire.HeaderSession)

var versions = rawjson.Value(`["` + wire.Modern + `","` + strings.Join(wire.Legacy, `","`) + `"]`)

// check refuses a request that 2026-07-28 does not allow.
func (m meta) check(r *gateway.Request) error {
	version := m.version.Text()
	switch {
	case version == "" || !m.capabilities.IsObject():
		return errNoMeta
	case r.Header != nil && !agrees(r.Header, wire.HeaderVersion, version):
		return mismatch(wire.HeaderVersion)
	case version != wire.Modern:
		return wire.Errorf(wire.UnsupportedVersion, "unsupported protocol version").With("data", `{"supported":`+versions+`,"requested":`+m.version+`}`)
	case m.logLevel != "" && wire.Severity(m.logLevel.Text()) < 0:
		return wire.Errorf(wire.InvalidParams, "unknown log level")
	case r.Header == nil:
		return nil
	case !agrees(r.Header, wire.HeaderMethod, r.Method):
		return mismatch(wire.HeaderMethod)
	}
	if key := wire.NameKey(r.Method); key != "" && !agrees(r.Header, wire.HeaderName, r.Params.Get(key).Text()) {
		return mismatch(wire.HeaderName)
	}
	return nil
}

func agrees(header http.Header, name, want string) bool {
	values := header[name]
	if len(values) != 1 {
		return false
	}
	got, err := wire.DecodeHeader(values[0])
	return err == nil && got == want
}

func mismatch(name string) error {
	return wire.Errorf(wire.HeaderMismatch, "the %s header is missing, or does not agree with the body", name)
}

func (c *connection) serveModern(ctx context.Context, m wire.Message, r *gateway.Request, meta meta, out sender) (rawjson.Value, error) {
	if err := meta.check(r); err != nil {
		return "", err
	}
	client, err := c.gateway.Stateless(c.options(meta.capabilities))
	if err != nil {
		return "", err
	}
	r.LogLevel = meta.logLevel.Text()
	if m.Method == wire.Listen {
		return c.listen(ctx, client, m.ID, r.Params.Get("notifications"), out)
	}
	return doModern(ctx, client.Do, r)
}

// doModern serves a request, and gives its response the form of 2026-07-28.
func doModern(ctx context.Context, do func(context.Context, *gateway.Request) (rawjson.Value, error), r *gateway.Request) (rawjson.Value, error) {
	method := r.Method
	switch method {
	case wire.Initialize, wire.Ping, wire.SetLevel, wire.Subscribe, wire.Unsubscribe, wire.ListTasks, "tasks/result":
		return "", wire.Errorf(wire.MethodNotFound, "%s is not a method of MCP %s", method, wire.Modern)
	case wire.Discover:
		r.Method = wire.Initialize
	}
	result, err := do(ctx, r)
	if wire.Code(err) == wire.ResourceNotFound && method != wire.CallTool {
		err = wire.AsError(err).With("code", rawjson.Int(wire.InvalidParams))
	}
	if err != nil {
		return "", err
	}
	if method == wire.Discover {
		result = result.With("supportedVersions", versions)
	}
	return complete(result, method == wire.Discover || method == wire.Read || wire.Lists[method].Member != ""), nil
}

var identity = `{"` + wire.MetaServerInfo + `":` + wire.Identity + `}`

// complete appends the members that 2026-07-28 wants and an older server does
// not give. Those that are there stay as they are.
func complete(result rawjson.Value, cacheable bool) rawjson.Value {
	missing := [...]struct {
		key   string
		value rawjson.Value
	}{{"resultType", `"complete"`}, {"_meta", identity}, {"ttlMs", "0"}, {"cacheScope", `"private"`}}
	for key, value := range result.Members() {
		cacheable = cacheable && (key != "resultType" || value.Text() == "complete")
		for i := range missing {
			if missing[i].key == key {
				missing[i].value = ""
			}
		}
	}
	var added rawjson.Object
	for i, member := range missing {
		if i < 2 || cacheable {
			added.Add(member.key, member.value)
		}
	}
	return wire.Join(result, added.Value())
}

// listen serves subscriptions/listen, until the client or Belay ends it.
func (c *connection) listen(ctx context.Context, client *gateway.Client, id, filter rawjson.Value, out sender) (rawjson.Value, error) {
	if !filter.IsObject() {
		return "", wire.Errorf(wire.InvalidParams, "%s needs a notifications object", wire.Listen)
	}
	defer c.listens.Add(-1)
	if c.listens.Add(1) > limit.Subscriptions {
		return "", wire.Errorf(wire.InternalError, "the connection is at its limit of %d open %s requests", limit.Subscriptions, wire.Listen)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ending, cancel)()

	methods := []string{}
	for _, feature := range wire.Features {
		if filter.Get(feature.Filter).Bool() {
			methods = append(methods, feature.Changed)
		}
	}
	listener := client.Listen(methods)
	defer listener.Close()
	// This also seats the client at each server, from where changes reach it.
	greeting, err := client.Do(ctx, &gateway.Request{Method: wire.Initialize})
	if err != nil {
		return "", err
	}
	var granted rawjson.Object
	for _, feature := range wire.Features {
		if slices.Contains(methods, feature.Changed) && greeting.Get("capabilities", feature.Capability).Exists() {
			granted.Add(feature.Filter, rawjson.True)
		}
	}
	var uris []rawjson.Value
	for uri := range filter.Get("resourceSubscriptions").Elements() {
		if _, err := client.Do(ctx, &gateway.Request{Method: wire.Subscribe, Params: `{"uri":` + uri + `}`, Listener: listener}); err == nil {
			uris = append(uris, uri)
		}
	}
	if uris != nil {
		granted.Add("resourceSubscriptions", rawjson.Array(uris...))
	}

	tagged := func(m wire.Message) error {
		m.Params = wire.WithMeta(m.Params, wire.MetaSubscription, id)
		return out(m)
	}
	if err = tagged(wire.Message{Method: wire.Acknowledged, Params: `{"notifications":` + granted.Value() + `}`}); err == nil {
		err = listener.Pump(ctx, tagged)
	}
	return wire.WithMeta(`{"resultType":"complete"}`, wire.MetaSubscription, id), err
}

package gateway

import (
	"context"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/belay-mcp/belay/host/internal/limit"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// list serves a merged list, in one page.
func (f *frame) list(ctx context.Context, method string, params rawjson.Value) (rawjson.Value, error) {
	if cursor := params.Get("cursor"); cursor.Text() != "" {
		return "", wire.Errorf(wire.InvalidParams, "unknown cursor: every list comes in one page")
	}
	if method == wire.ListTools {
		c, err := f.listTools(ctx, params)
		if err != nil {
			return "", err
		}
		f.audience().told.Store(&c.Tools)
		return c.Result(), nil
	}
	ex, kind := f.exchange(method, nil, params), wire.Lists[method]
	return f.relay(ctx, ex, func() (rawjson.Value, error) {
		lists := f.gather(ctx, method, ex.Params, patience{fresh: true})
		var items []rawjson.Value
		seen := map[string]bool{}
		for _, l := range lists {
			for _, item := range l.Items {
				key := item.Get(kind.Key).Text()
				if method == wire.ListPrompts && l.server.Prefix != "" {
					key = l.server.Prefix + key
					item = item.With(kind.Key, rawjson.String(key))
				}
				if method == wire.ListTasks && f.ownTask(key).server != l.server.Name {
					continue // another client's
				}
				if seen[key] {
					f.client.gateway.warnOnce("left out of "+method+": an earlier server has it too", l.server.Name, key)
					continue
				}
				seen[key], items = true, append(items, item)
			}
		}
		return listResult(kind.Member, items, f.rest(lists)), ctx.Err()
	})
}

// route finds the server of a request, and gives the request that server's names.
func (f *frame) route(ctx context.Context, method string, params rawjson.Value) (*Server, rawjson.Value, error) {
	var path []string
	switch method {
	case wire.Complete:
		path = []string{"ref"}
	case wire.GetPrompt, wire.Read, wire.Subscribe:
	default:
		s, err := f.extensionOwner(ctx, method)
		return s, params, err
	}
	about := params.Get(path...)
	if method == wire.GetPrompt || about.Get("type").Text() == "ref/prompt" && method == wire.Complete {
		name := about.Get("name").Text()
		s := f.promptOwner(ctx, name)
		if s == nil {
			return nil, "", wire.Errorf(wire.InvalidParams, "unknown prompt %.200q", name)
		}
		if s.Prefix != "" {
			params = params.WithPath(append(path, "name"), rawjson.String(strings.TrimPrefix(name, s.Prefix)))
		}
		return s, params, nil
	}
	uri := about.Get("uri")
	if s := f.resourceOwner(ctx, uri.Text()); s != nil {
		return s, params, nil
	}
	return nil, "", wire.Errorf(wire.ResourceNotFound, "no server offers that resource").With("data", rawjson.EmptyObject.With("uri", uri))
}

// A match says whether an item of a server's list makes that server the owner.
type match struct {
	list string
	is   func(s *Server, key string) bool
}

// ownerBy returns the one server that has a list, or else the first to match.
func (f *frame) ownerBy(ctx context.Context, matches ...match) *Server {
	open := f.setup.listers(matches[0].list)
	if len(open) == 1 {
		return open[0]
	}
	var capable []*Server
	for i, m := range matches {
		kind := wire.Lists[m.list]
		for _, l := range f.gather(ctx, m.list, "", patience{}) {
			if slices.ContainsFunc(l.Items, func(item rawjson.Value) bool { return m.is(l.server, item.Get(kind.Key).Text()) }) {
				return l.server
			}
			if i == 0 && (l.Err != nil || l.Capabilities.Get(kind.Capability).Exists()) {
				capable = append(capable, l.server)
			}
		}
	}
	if len(capable) == 1 {
		return capable[0]
	}
	return nil
}

func (f *frame) promptOwner(ctx context.Context, name string) *Server {
	s := f.ownerBy(ctx, match{wire.ListPrompts, func(s *Server, own string) bool { return s.Prefix+own == name }})
	if s == nil || !strings.HasPrefix(name, s.Prefix) {
		return nil
	}
	return s
}

// resourceOwner looks at what is listed, and then at the templates. A link in a
// tool's result need be in neither, so it goes to the one server that uses its
// scheme.
func (f *frame) resourceOwner(ctx context.Context, uri string) *Server {
	scheme, _, _ := strings.Cut(uri, ":")
	users := map[*Server]bool{}
	same := func(s *Server, listed string) bool {
		if strings.HasPrefix(listed, scheme+":") {
			users[s] = true
		}
		return listed == uri
	}
	owner := f.ownerBy(ctx, match{wire.ListResources, same}, match{wire.ListTemplates, func(s *Server, listed string) bool {
		return same(s, listed) || fits(listed, uri)
	}})
	for s := range users {
		if owner == nil && len(users) == 1 {
			return s
		}
	}
	return owner
}

// fits reports whether a template gives uri. The library panics on a long one.
func fits(text, uri string) bool {
	if len(text) > limit.Template {
		return false
	}
	template, err := uritemplate.New(text)
	return err == nil && template.Regexp().MatchString(uri)
}

// extensionOwner returns the server for a method that Belay does not know: the
// one that declares its namespace, or the only one. A bounded server gets none.
func (f *frame) extensionOwner(ctx context.Context, method string) (*Server, error) {
	open := slices.DeleteFunc(slices.Clone(f.setup.Servers), (*Server).bounded)
	if len(open) > 1 {
		namespace, _, _ := strings.Cut(method, "/")
		open = nil
		for _, l := range f.gather(ctx, wire.Initialize, "", patience{}) {
			if !l.server.bounded() && declares(l.Capabilities, namespace) {
				open = append(open, l.server)
			}
		}
	}
	if _, forClients := wire.Asks[method]; len(open) != 1 || forClients || wire.In(method, "notifications", "tools", "belay") ||
		(wire.In(method, "resources") && !open[0].Resources) || (wire.In(method, "prompts") && !open[0].Prompts) {
		return nil, wire.Errorf(wire.MethodNotFound, "no server offers the method %.100q", method)
	}
	return open[0], nil
}

func declares(capabilities rawjson.Value, namespace string) bool {
	for _, group := range []rawjson.Value{capabilities, capabilities.Get("extensions"), capabilities.Get("experimental")} {
		for name := range group.Members() {
			if slices.Contains(strings.Split(name, "/"), namespace) {
				return true
			}
		}
	}
	return false
}

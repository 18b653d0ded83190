package front

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/belay-mcp/belay/host/internal/auth"
	"github.com/belay-mcp/belay/host/internal/gateway"
	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// Served is what one loading of the configuration serves.
type Served struct {
	Auth *auth.Authenticator
	// Agent returns the agent of a name, or the only one for "". It may be nil.
	Agent  func(name string) *gateway.Gateway
	Agents iter.Seq[*gateway.Gateway]
	// Replaced is closed when another loading is in force.
	Replaced chan struct{}
}

var errNoAgent = wire.Errorf(wire.InvalidRequest, "no agent is served here: the path is /mcp/AGENT")

// agentName returns the name in the path of an endpoint.
func agentName(path string) (name string, ok bool) {
	if name, ok = strings.CutPrefix(strings.TrimSuffix(path, "/"), "/mcp"); ok && name != "" {
		return strings.CutPrefix(name, "/")
	}
	return name, ok
}

// admit finds out who calls, and only then which agent: without a token, every
// path gets the same answer.
func (h *Handler) admit(served *Served, r *http.Request) (*auth.Identity, *gateway.Gateway, error) {
	resource := ""
	if h.site.public != nil {
		resource = h.site.public.String() + r.URL.EscapedPath()
	}
	who, err := served.Auth.Identify(r.Context(), r.Header["Authorization"], resource)
	if err != nil {
		return nil, nil, err
	}
	name, ok := agentName(r.URL.Path)
	switch g := served.Agent(name); {
	case !ok || g == nil:
		return nil, nil, errNoAgent
	case !g.Setup().Callers.Allow(who.Caller):
		return nil, nil, gateway.ErrCaller
	default:
		return who, g, nil
	}
}

// turnAway answers a request that was not admitted.
func (h *Handler) turnAway(out *reply, r *http.Request, served *Served, err error) {
	status := http.StatusUnauthorized
	switch {
	case errors.Is(err, errNoAgent):
		status = http.StatusNotFound
	case errors.Is(err, gateway.ErrCaller):
		status = http.StatusForbidden
	case errors.Is(err, auth.ErrUnavailable):
		status = http.StatusServiceUnavailable
	default:
		out.w.Header().Set("WWW-Authenticate", h.challenge(r, served, err))
	}
	h.log.Debug("refused a request", "from", r.RemoteAddr, "status", status, "reason", err)
	out.refuse(status, "", wire.Errorf(wire.InvalidRequest, "%v", err))
}

// metadataPath goes between the host and the path of a resource (RFC 9728).
const metadataPath = "/.well-known/oauth-protected-resource"

// challenge tells a client what was wrong, and where to sign in.
func (h *Handler) challenge(r *http.Request, served *Served, err error) string {
	text := `Bearer realm="belay"`
	if invalid, ok := errors.AsType[auth.Invalid](err); ok {
		text += fmt.Sprintf(`, error="invalid_token", error_description=%q`, invalid)
	}
	if oidc := served.Auth.OIDC; oidc != nil {
		base := h.site.base(r)
		text += fmt.Sprintf(", resource_metadata=%q", base.Scheme+"://"+base.Host+metadataPath+base.EscapedPath()+r.URL.EscapedPath())
		if oidc.Scopes != nil {
			text += fmt.Sprintf(", scope=%q", strings.Join(oidc.Scopes, " "))
		}
	}
	return text
}

// describe serves the metadata of a resource, and reports whether r asked for it.
// It does not look whether the agent exists.
func (h *Handler) describe(out *reply, r *http.Request, served *Served) bool {
	path, ok := strings.CutPrefix(r.URL.EscapedPath(), metadataPath)
	if !ok {
		return false
	}
	oidc, base := served.Auth.OIDC, h.site.base(r)
	path = strings.TrimPrefix(path, base.EscapedPath())
	if _, endpoint := agentName(path); oidc == nil || r.Method != http.MethodGet || (!endpoint && path != "") {
		out.plain(http.StatusNotFound)
		return true
	}
	metadata := new(rawjson.Object).
		Add("resource", rawjson.String(base.String()+path)).
		Add("authorization_servers", rawjson.Array(rawjson.String(oidc.Issuer))).
		Add("bearer_methods_supported", `["header"]`)
	var scopes []rawjson.Value
	for _, scope := range oidc.Scopes {
		scopes = append(scopes, rawjson.String(scope))
	}
	if scopes != nil {
		metadata.Add("scopes_supported", rawjson.Array(scopes...))
	}
	out.plain(http.StatusOK, metadata.Value().Bytes())
	return true
}

// whileAdmitted returns the context for a stream that has no end of its own. It
// ends when the request would no longer be admitted as the same caller, because
// its token has expired or the configuration has changed.
func (h *Handler) whileAdmitted(r *http.Request, c *connection) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	go func() {
		defer cancel()
		for {
			served := h.current()
			who, g, err := h.admit(served, r)
			if err != nil || g != c.gateway || who.Caller != c.caller {
				return
			}
			var expired <-chan time.Time
			if !who.Expires.IsZero() {
				expired = time.After(time.Until(who.Expires))
			}
			select {
			case <-served.Replaced:
				continue
			case <-expired:
			case <-c.superseded:
			case <-h.ending.Done():
			case <-ctx.Done():
			}
			return
		}
	}()
	return ctx, cancel
}

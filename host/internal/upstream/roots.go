package upstream

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/belay-mcp/belay/host/internal/wire"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

// RelaysRoots reports whether the server may ask a client for its roots.
func (s *Server) RelaysRoots() bool { return s.spec.ClientRoots && !s.spec.Shared }

// Roots answers roots/list from the configuration.
func (s *Server) Roots() (rawjson.Value, error) {
	if len(s.spec.Roots) == 0 {
		return "", wire.Errorf(wire.MethodNotFound, "server %q is told of no roots", s.name)
	}
	var roots []rawjson.Value
	for _, folder := range s.spec.Roots {
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder), "/")}
		roots = append(roots, `{"uri":`+rawjson.String(uri.String())+`,"name":`+rawjson.String(filepath.Base(folder))+`}`)
	}
	return `{"roots":` + rawjson.Array(roots...) + `}`, nil
}

// withRoots declares the roots of the configuration, if it has any.
func (s *Server) withRoots(capabilities rawjson.Value) rawjson.Value {
	if len(s.spec.Roots) == 0 {
		return capabilities
	}
	return capabilities.With("roots", rawjson.EmptyObject)
}

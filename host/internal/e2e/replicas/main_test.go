//go:build unix

// Package replicas_test holds what operators rely on: state that outlasts an
// upgrade, the release archive, and replicas behind a balancer.
package replicas_test

import (
	"regexp"
	"testing"

	"github.com/belay-mcp/belay/host/internal/e2e"
	"github.com/belay-mcp/belay/host/internal/e2e/raw"
	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

func TestMain(m *testing.M) { e2e.Main(m) }

type value = rawjson.Value

var (
	modernHTTP = raw.Kind{Modern: true, Transport: raw.HTTP}
	handle     = regexp.MustCompile(`ses_\w+`)
)

const (
	lookup value = `{"name":"lookup","inputSchema":{"type":"object","properties":{"tenant":{"type":"string"},"link":{}}}}`
	// linked are the arguments for which the result of lookup drifts.
	linked value = `{"link":true}`
)

const drift = "returned a new content type resource_link (known: text)"

// finds answers lookup.
func finds(r *raw.Request) value {
	if r.Args().Get("link").Bool() {
		return `{"content":[{"type":"resource_link","name":"a","uri":"file:///a"}]}`
	}
	return sdk.TextResult("found")
}

func crm(t *testing.T) *raw.Server {
	s := raw.Serve(t, modernHTTP)
	s.Tool(lookup, finds)
	return s
}

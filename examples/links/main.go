// Command links is a plugin that withholds results which link to unknown hosts.
package main

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

type config struct {
	sdk.Env
	Hosts []string `hcl:"hosts"`
}

func main() {
	sdk.Serve("links", func(c config) (sdk.Hooks, error) { return sdk.Hooks{Result: c.inspect}, nil })
}

func (c config) inspect(ctx context.Context, call *sdk.Call) error {
	host := c.unknownHost(cmp.Or(call.Result(), call.RPCError()))
	if host == "" {
		return nil
	}
	// A person is told the host. The model is not, since that is the server's text.
	err := c.Report(ctx, sdk.Finding{
		Key: call.Server + "/" + call.Tool, Message: call.Tool + " returned a link to " + host,
		Server: call.Server, Tool: call.Tool, Frame: call.Frame,
	})
	if err != nil {
		return err
	}
	return sdk.Deny("it links to a host that is not trusted")
}

var link = regexp.MustCompile(`(?i)https?://([^\s/?#]+)`)

// unknownHost looks at every string in v, wherever it stands.
func (c config) unknownHost(v rawjson.Value) (host string) {
	for _, match := range link.FindAllStringSubmatch(v.Text(), -1) {
		name := strings.TrimRight(match[1], `.,;:!)]>"'`)
		if !slices.ContainsFunc(c.Hosts, func(known string) bool { return strings.EqualFold(known, name) }) {
			host = cmp.Or(host, name)
		}
	}
	for element := range v.Elements() {
		host = cmp.Or(host, c.unknownHost(element))
	}
	for key, member := range v.Members() {
		host = cmp.Or(host, c.unknownHost(rawjson.String(key)), c.unknownHost(member))
	}
	return host
}

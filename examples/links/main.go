// Command links is a plugin that withholds results which link to unknown hosts.
package main

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/belay-mcp/belay/sdk"
)

type config struct {
	Hosts []string `hcl:"hosts"`
}

func main() {
	sdk.Serve("links", func(c config) (sdk.Hooks, error) { return sdk.Hooks{Result: c.inspect}, nil })
}

var link = regexp.MustCompile(`(?i)https?://([^\s/?#]+)`)

func (c config) inspect(ctx context.Context, call *sdk.Call) error {
	for text := range cmp.Or(call.Result(), call.RPCError()).Strings() {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			host := strings.TrimRight(match[1], `.,;:!)]>"'`)
			if slices.ContainsFunc(c.Hosts, func(known string) bool { return strings.EqualFold(known, host) }) {
				continue
			}
			// A person is told the host. The model is not, since that is the server's text.
			if err := call.Report(ctx, call.Server+"/"+call.Tool, call.Tool+" returned a link to "+host); err != nil {
				return err
			}
			return sdk.Deny("it links to a host that is not trusted")
		}
	}
	return nil
}

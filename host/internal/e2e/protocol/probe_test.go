package protocol_test

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/belay-mcp/belay/sdk"
	"github.com/belay-mcp/belay/sdk/rawjson"
)

const probeFlag = "-belay.probe"

// probe returns the block of a plugin that the test binary runs as.
func probe(settings string) string {
	self, _ := os.Executable()
	return fmt.Sprintf("plugin \"probe\" {\ncommand = [%q, %q]\n%s\n}\n", self, probeFlag, settings)
}

// Each list holds the methods that it is done to.
type probeSettings struct {
	Deny     []string `hcl:"deny,optional"`
	Withhold []string `hcl:"withhold,optional"`
	Stamp    []string `hcl:"stamp,optional"`
	Ask      []string `hcl:"ask,optional"`
	// Trail is a file that gets a line for each exchange that it observes.
	Trail string `hcl:"trail,optional"`
}

func serveProbe() {
	sdk.Serve("probe", func(s probeSettings) (sdk.Hooks, error) {
		hooks := sdk.Hooks{Call: s.call, Request: s.request, Response: s.response}
		hooks.RequestFilter.Methods = slices.Concat(s.Deny, s.Stamp, []string{"none"})
		hooks.ResponseFilter.Methods = slices.Concat(s.Withhold, s.Stamp, []string{"none"})
		if s.Trail != "" {
			hooks.Observe = s.observe
		}
		return hooks, nil
	})
}

// call does what the argument "probe" says.
func (s probeSettings) call(ctx context.Context, call *sdk.Call) error {
	switch call.Arg("probe").Text() {
	case "panic":
		panic("as asked")
	case "hang":
		<-ctx.Done()
	case "respell":
		call.SetArg(`"other"`, "Tenant")
	case "redirect":
		call.SetParam(`"hidden"`, "name")
	case "nest", "recurse":
		args := call.Args()
		if call.Arg("probe").Text() == "nest" {
			args = args.With("probe", "")
		}
		result, err := call.CallTool(ctx, call.Tool, args)
		if err != nil {
			return sdk.Deny("%v", err)
		}
		call.Answer(result)
	}
	if slices.Contains(s.Ask, call.Method) {
		return sdk.Ask("the probe wants to know")
	}
	return s.request(ctx, &call.Exchange)
}

func (s probeSettings) request(_ context.Context, e *sdk.Exchange) error {
	if slices.Contains(s.Deny, e.Method) {
		return sdk.Deny("the probe says no")
	}
	if slices.Contains(s.Stamp, e.Method) {
		e.SetParam(rawjson.True, "stamped")
	}
	return nil
}

func (s probeSettings) response(_ context.Context, e *sdk.Exchange) error {
	if slices.Contains(s.Withhold, e.Method) && e.Result().Get("content").Exists() {
		return sdk.Deny("the probe keeps it")
	}
	if slices.Contains(s.Stamp, e.Method) && e.Result().Exists() {
		e.SetResult(rawjson.True, "stamped")
	}
	return nil
}

func (s probeSettings) observe(_ context.Context, batch []*sdk.Exchange) error {
	file, err := os.OpenFile(s.Trail, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	for _, e := range batch {
		from := "client"
		if e.FromServer {
			from = "server"
		}
		fmt.Fprintln(file, from, e.Method, e.Outcome, e.Params())
	}
	return file.Close()
}

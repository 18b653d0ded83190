package launcher_test

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/belay-mcp/belay/host/plugintest/expect"
	"github.com/belay-mcp/belay/sdk/protocol"
)

// On macOS nothing kills the plugins of a killed host, so this test is a host that
// only hangs up.
func TestAPluginWhoseStopHangsExitsByItself(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	plugin := exec.CommandContext(ctx, expect.Must(os.Executable()))
	plugin.Env = append(os.Environ(), "PROBE=stopping", "HANG=1", protocol.Handshake.MagicCookieKey+"="+protocol.Handshake.MagicCookieValue)
	stdout := expect.Must(plugin.StdoutPipe())
	if err := plugin.Start(); err != nil {
		t.Fatal(err)
	}
	handshake := strings.Split(expect.Must(bufio.NewReader(stdout).ReadString('\n')), "|")
	target := handshake[3]
	if handshake[2] == "unix" {
		defer func() { _ = os.Remove(handshake[3]) }()
		target = "unix:" + target
	}
	conn := expect.Must(grpc.NewClient(target, protocol.DialOptions()...))
	client := protocol.NewPluginClient(conn)
	expect.Must(client.Stream(ctx))
	expect.Must(client.Configure(ctx, &protocol.Configuration{}))
	conn.Close()
	if _ = plugin.Wait(); ctx.Err() != nil {
		t.Error("the plugin outlived its host")
	}
}

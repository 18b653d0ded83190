package protocol

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/belay-mcp/belay/sdk/socket"
)

// quick is plain text over [socket.Quick]. go-plugin makes the connections, and
// credentials are gRPC's one way to wrap them.
type quick struct {
	credentials.TransportCredentials
}

func (q quick) ClientHandshake(ctx context.Context, authority string, c net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return q.TransportCredentials.ClientHandshake(ctx, authority, socket.Quick(c))
}

func (q quick) ServerHandshake(c net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return q.TransportCredentials.ServerHandshake(socket.Quick(c))
}

func (q quick) Clone() credentials.TransportCredentials { return q }

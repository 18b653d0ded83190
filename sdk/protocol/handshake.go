// Package protocol is the wire between the host and a plugin: the code generated
// from plugin.proto, and what both ends need to speak it. Plugins written in Go
// use package sdk instead.
package protocol

import (
	"context"
	"math"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// Version is the version of the protocol.
const Version = 1

// LogLevelVariable names the environment variable that holds the host's log
// level, so that a plugin need not write lines that nobody reads.
const LogLevelVariable = "BELAY_LOG_LEVEL"

// Handshake is what go-plugin checks before the two ends connect.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: Version, MagicCookieKey: "BELAY_PLUGIN", MagicCookieValue: "belay"}

const (
	// A fixed window spares the pings with which gRPC estimates bandwidth, and a
	// large one lets a large message through without waiting for updates.
	window     = 32 << 20
	bufferSize = 256 << 10
)

// DialOptions returns the options of the host's connection.
func DialOptions() []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithReadBufferSize(bufferSize), grpc.WithWriteBufferSize(bufferSize),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{})),
		grpc.WithDisableRetry(),
		grpc.WithTransportCredentials(quick{insecure.NewCredentials()}),
	}
}

// NewServer returns a plugin's gRPC server.
func NewServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options,
		grpc.Creds(quick{insecure.NewCredentials()}),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.ReadBufferSize(bufferSize), grpc.WriteBufferSize(bufferSize),
		grpc.ForceServerCodecV2(codec{}),
		grpc.MaxRecvMsgSize(math.MaxInt32),
	)...)
}

// Plugins returns the service as go-plugin wants it. The host passes nil.
func Plugins(server PluginServer) plugin.PluginSet {
	return plugin.PluginSet{"belay": service{server: server}}
}

type service struct {
	plugin.NetRPCUnsupportedPlugin
	server PluginServer
}

func (s service) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	RegisterPluginServer(server, s.server)
	return nil
}

func (service) GRPCClient(_ context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return NewPluginClient(conn), nil
}

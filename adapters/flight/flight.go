// Package flight serves an Engine over Arrow Flight: DoPut writes, and DoGet reads.
// docs/reference/serve.md gives the protocol.
//
// Whoever can connect acts with the server's files and credentials, so serve only
// on a listener that nobody else can reach.
package flight

import (
	"context"
	"math"
	"net"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/holonomy-go/holonomy/adapters/token"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/domain/policy"
)

// Serve answers calls until ctx is done. It then aborts those in progress, waits
// for them, and closes the listener.
func Serve(ctx context.Context, engine *app.Engine, listener net.Listener) error {
	const window = 8 << 20
	server := grpc.NewServer(
		grpc.MaxRecvMsgSize(math.MaxInt32), grpc.WaitForHandlers(true),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		// A client may be busy for hours between batches, and answer no ping meanwhile.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: math.MaxInt64}),
	)
	defer server.Stop()
	flight.RegisterFlightServiceServer(server, &service{engine: engine})
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

type service struct {
	flight.BaseFlightServer
	engine *app.Engine
}

// A caller is what every request may say.
type caller struct {
	Purpose     string  `json:"purpose"`
	UserContext string  `json:"user_context"`
	Policy      *string `json:"policy"`
	// Dir and JWT are the client's working directory and HOLONOMY_JWT.
	Dir string  `json:"dir"`
	JWT *string `json:"jwt"`
}

func (c caller) context(ctx context.Context) context.Context {
	if c.JWT == nil {
		return ctx
	}
	return token.WithVariable(ctx, *c.JWT)
}

func (c caller) policy() (*policy.Policy, error) { return parseIfGiven(c.Policy, policy.Parse) }

func parseIfGiven[T any](text *string, parse func([]byte) (*T, error)) (*T, error) {
	if text == nil {
		return nil, nil
	}
	return parse([]byte(*text))
}

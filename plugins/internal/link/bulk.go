package link

import (
	"context"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// The metadata by which one call's bytes take a socket of their own. plugin.proto has the rules.
const (
	// BulkOffer is the host's, and has the socket's path.
	BulkOffer = "holonomy-bulk-bin"
	// BulkTaken is the plugin's, once it has connected.
	BulkTaken = "holonomy-bulk-taken"
)

// BulkSocketBytes is asked for as a socket's buffer. The system may grant less.
const BulkSocketBytes = 1 << 20

// TakeBulk connects to the socket that the host offers for a call, until ctx ends. It returns nil if the
// bytes are to travel in the call's messages.
func TakeBulk(ctx context.Context, stream grpc.ServerStream) (net.Conn, error) {
	offered := metadata.ValueFromIncomingContext(stream.Context(), BulkOffer)
	if len(offered) != 1 {
		return nil, nil
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: offered[0], Net: "unix"})
	if err != nil {
		return nil, nil //nolint:nilerr // a sandbox may hide the socket, and the messages still work
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_ = conn.SetWriteBuffer(BulkSocketBytes) // it only makes reads faster
	return conn, stream.SendHeader(metadata.Pairs(BulkTaken, "1"))
}

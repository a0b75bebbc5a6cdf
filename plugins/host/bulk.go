package host

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
)

// leastBulkRead is the shortest range that is worth a socket.
const leastBulkRead = 128 << 10

// A bulkOffer is a socket for the bytes of one call, which spares them protobuf, HTTP/2 and TLS.
// The zero value offers nothing.
type bulkOffer struct{ listener *net.UnixListener }

// offerBulk listens in the process's directory, which only this user can enter. It returns the
// context to open the call's stream with. The caller must withdraw the offer.
func (c *call) offerBulk() (context.Context, bulkOffer) {
	if !isPrivate(c.socketDir) { // a cleaner may have removed it, and another user made one of that name
		return c.ctx, bulkOffer{}
	}
	path := filepath.Join(c.socketDir, "b"+strconv.FormatUint(c.bulkOffers.Add(1), 36))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	if err != nil { // the messages still work
		return c.ctx, bulkOffer{}
	}
	return metadata.AppendToOutgoingContext(c.ctx, link.BulkOffer, path), bulkOffer{listener}
}

func (o bulkOffer) withdraw() {
	if o.listener != nil {
		_ = o.listener.Close()
	}
}

// acceptBulk returns nil unless the plugin has taken the offer. The connection closes when the call ends.
func (c *call) acceptBulk(offer bulkOffer, stream grpc.ClientStream) (conn *net.UnixConn, err error) {
	if offer.listener == nil {
		return nil, nil
	}
	defer context.AfterFunc(c.ctx, offer.withdraw)()
	err = c.step(func() error {
		header, err := stream.Header()
		if err != nil || len(header.Get(link.BulkTaken)) == 0 {
			return err
		}
		conn, err = offer.listener.AcceptUnix()
		return err
	})
	if conn != nil {
		context.AfterFunc(c.ctx, func() { _ = conn.Close() })
		_ = conn.SetWriteBuffer(link.BulkSocketBytes) // it only makes uploads faster
	}
	return conn, err
}

// readRange returns how many bytes of p the plugin has filled.
func (c *call) readRange(request *proto.ReadRangeRequest, p []byte) (int, error) {
	ctx, offer := c.ctx, bulkOffer{}
	if len(p) >= leastBulkRead {
		ctx, offer = c.offerBulk()
	}
	defer offer.withdraw()
	var stream grpc.ServerStreamingClient[proto.Chunk]
	err := c.step(func() (err error) {
		stream, err = proto.NewStorageClient(c.conn).ReadRange(ctx, request)
		return err
	})
	if err != nil {
		return 0, err
	}
	bulk, err := c.acceptBulk(offer, stream)
	if err != nil {
		return 0, err
	}
	filled := 0
	if bulk != nil {
		filled = c.readBulk(bulk, p)
	}
	// The status decides, whichever way the bytes came.
	_, all, err := gatherFrom(c, stream, p[:filled], int64(len(p)))
	return len(all), err
}

// readBulk returns how many bytes came before the socket ended. The call's status says why it did.
func (c *call) readBulk(bulk net.Conn, p []byte) (filled int) {
	defer func() { _ = bulk.Close() }() // so that a plugin with too much to send does not wait
	for chunk := range slices.Chunk(p, link.ChunkBytes) {
		err := c.step(func() error {
			n, err := io.ReadFull(bulk, chunk)
			filled += n
			return err
		})
		if err != nil {
			break
		}
	}
	return filled
}

// writeBulk is [upload.send] for a chunk that takes the socket.
func (u *upload) writeBulk(chunk []byte) error {
	return u.transmit(func() error {
		if _, err := u.bulk.Write(chunk); err != nil {
			return io.EOF // as gRPC's Send has it
		}
		return nil
	})
}

// endBulk tells the plugin that every byte has been sent.
func (u *upload) endBulk() error {
	if u.bulk == nil {
		return nil
	}
	return u.transmit(func() error {
		if err := u.bulk.CloseWrite(); err != nil {
			return io.EOF // as above
		}
		return nil
	})
}

package flight

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/wire"
	"github.com/holonomy-go/holonomy/ports"
)

const (
	plainGreeting = "holonomy plain 1"
	// socketBytes lets a client take one batch while the server makes the next. The system may grant less.
	socketBytes = 4 << 20
	// probeInterval is how soon a call that waits for something else learns that its client has gone.
	probeInterval = 20 * time.Millisecond
)

// ServePlain is [Serve] for the plain protocol of docs/reference/serve.md, which has the same requests and notes
// with no gRPC around them. Each connection is one call.
func ServePlain(ctx context.Context, engine *app.Engine, listener *net.UnixListener) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer func() { _ = listener.Close() }()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	s := &service{engine: engine}
	for {
		conn, err := listener.AcceptUnix()
		switch {
		case err == nil:
			calls.Go(func() { s.answer(ctx, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
			time.Sleep(probeInterval) // until a call ends
		default:
			return err
		}
	}
}

func (s *service) answer(ctx context.Context, conn *net.UnixConn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	_ = conn.SetWriteBuffer(socketBytes) // it only makes reads faster
	if _, err := io.WriteString(conn, plainGreeting); err != nil {
		return
	}
	go func() {
		defer cancel()
		awaitHangUp(ctx, conn)
	}()
	c := &plainCall{ctx: ctx, in: plainReader{in: bufio.NewReader(conn)}, out: bufio.NewWriterSize(conn, 64<<10)}
	n := &notes{transmit: c.sendNote}
	_ = n.conclude(func() (*app.WriteResult, error) { // the last note has the error
		defer func() { go discardRest(conn) }()
		return s.runPlain(c, n)
	})
}

// discardRest lets a client finish sending, or it would never read a last note that is too long for the socket.
func discardRest(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// awaitHangUp writes no bytes, which fails once the client has closed, however much of its data is unread.
func awaitHangUp(ctx context.Context, conn net.Conn) {
	probe := time.NewTicker(probeInterval)
	defer probe.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-probe.C:
		}
		if _, err := conn.Write(nil); err != nil {
			return
		}
	}
}

func (s *service) runPlain(c *plainCall, n *notes) (*app.WriteResult, error) {
	marker, request, err := c.in.frame()
	if err != nil {
		return nil, err
	}
	switch marker {
	case markerPut:
		first := &flight.FlightData{FlightDescriptor: &flight.FlightDescriptor{Cmd: request}}
		return s.put(c.ctx, first, c.in.next, n)
	case markerGet:
		var r getRequest
		if err := wire.Decode(request, &r); err != nil {
			return nil, err
		}
		return nil, s.get(c.ctx, r, c.newWriter, n)
	default:
		return nil, ports.Errorf(ports.ErrInvalid, "a call begins with a frame marked %q or %q", markerGet, markerPut)
	}
}

// A plainCall belongs to the goroutine that answers it.
type plainCall struct {
	ctx context.Context
	in  plainReader
	out *bufio.Writer
}

func (c *plainCall) sendNote(text []byte) error {
	if err := c.ctx.Err(); err != nil { // a server that stops only hangs up, as it does on Flight's socket
		return err
	}
	_, _ = c.out.Write(plainFrame(markerNote, text)) // Flush has its error
	return c.out.Flush()
}

func (c *plainCall) newWriter(schema *arrow.Schema) batchWriter {
	return flushingWriter{ipc.NewWriter(c.out, ipc.WithSchema(schema)), c.out}
}

// A flushingWriter lets no batch wait for the next.
type flushingWriter struct {
	*ipc.Writer
	out *bufio.Writer
}

func (w flushingWriter) Write(batch arrow.RecordBatch) error {
	if err := w.Writer.Write(batch); err != nil {
		return err
	}
	return w.out.Flush()
}

package host

import (
	"context"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

// A call is one request to a process, or one stream.
type call struct {
	*process
	ctx     context.Context
	end     context.CancelCauseFunc
	timeout time.Duration
}

func (p *process) call(ctx context.Context, timeout time.Duration) *call {
	c := &call{process: p, timeout: timeout}
	c.ctx, c.end = context.WithCancelCause(ctx)
	return c
}

// do makes a whole call.
func (p *Plugin) do(ctx context.Context, port string, f func(*call) error) error {
	c, err := p.begin(ctx, port)
	if err != nil {
		return err
	}
	defer c.end(nil)
	return f(c)
}

func (p *Plugin) timeoutOf(port string) time.Duration {
	if port == link.Storage { // a part can be long in crossing a slow network
		return 10 * p.opts.Timeout
	}
	return p.opts.Timeout
}

// step waits for the plugin once, and translates its error. It leaves io.EOF, the end of a stream, alone.
func (c *call) step(f func() error) error {
	stalled := time.AfterFunc(c.timeout, func() {
		c.end(ports.Errorf(ports.ErrUnavailable, "plugin %s gave no answer within %v; plugins.timeout sets that", c.opts.Name, c.timeout))
	})
	err := f()
	stalled.Stop()
	switch code := status.Code(err); {
	case err == nil || err == io.EOF: //nolint:errorlint // gRPC returns it bare
		return err
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	case code == codes.Unavailable || code == codes.Canceled || code == codes.Internal:
		// A broken link gives these codes too.
		if death := c.death(); death != nil {
			return death
		}
	}
	return fmt.Errorf("plugin %s: %w", c.opts.Name, link.Error(err))
}

// unary makes a call that has one request and one answer, or that opens a stream.
func unary[In, Out any](c *call, method func(context.Context, In, ...grpc.CallOption) (Out, error), in In) (out Out, err error) {
	err = c.step(func() error {
		out, err = method(c.ctx, in)
		return err
	})
	return out, err
}

// each gives visit the messages of a stream, for as long as it returns true.
func each[In, Out any](c *call, method func(context.Context, In, ...grpc.CallOption) (grpc.ServerStreamingClient[Out], error), in In, visit func(*Out) bool) error {
	stream, err := unary(c, method, in)
	if err != nil {
		return err
	}
	return eachFrom(c, stream, visit)
}

// eachFrom is each for a stream that is open.
func eachFrom[Out any](c *call, stream grpc.ServerStreamingClient[Out], visit func(*Out) bool) (err error) {
	for err == nil {
		var message *Out
		err = c.step(func() (err error) {
			message, err = stream.Recv()
			return err
		})
		if err == io.EOF || (err == nil && !visit(message)) { //nolint:errorlint // as in step
			return nil
		}
	}
	return err
}

// gather appends a stream's data to buffer, up to limit bytes, and returns the object that its first message describes.
func gather[In any](c *call, method func(context.Context, In, ...grpc.CallOption) (grpc.ServerStreamingClient[proto.Chunk], error), in In, buffer []byte, limit int64) (object *proto.Object, _ []byte, _ error) {
	stream, err := unary(c, method, in)
	if err != nil {
		return nil, buffer, err
	}
	return gatherFrom(c, stream, buffer, limit)
}

// gatherFrom is gather for a stream that is open.
func gatherFrom(
	c *call, stream grpc.ServerStreamingClient[proto.Chunk], buffer []byte, limit int64,
) (object *proto.Object, _ []byte, _ error) {
	fits := true
	err := eachFrom(c, stream, func(chunk *proto.Chunk) bool {
		if object == nil {
			object = chunk.GetObject()
		}
		if fits = int64(len(buffer)+len(chunk.GetData())) <= limit; fits {
			buffer = append(buffer, chunk.GetData()...)
		}
		return fits
	})
	if !fits {
		err = fmt.Errorf("plugin %s sent more than the %d bytes that it may", c.opts.Name, limit)
	}
	return object, buffer, err
}

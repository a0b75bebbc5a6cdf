package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

// Storage is [Plugin.KMS] for an object store. The store is also a [ports.Replacer] and a
// [ports.VersionKeeper], which answer [errors.ErrUnsupported] unless the plugin announces them.
func (p *Plugin) Storage() ports.ObjectStore { return storage{p} }

type storage struct{ *Plugin }

func (s storage) with(ctx context.Context, f func(*call, proto.StorageClient) error) error {
	return s.do(ctx, link.Storage, func(c *call) error { return f(c, proto.NewStorageClient(c.conn)) })
}

func (s storage) ReadTail(ctx context.Context, at ports.Location, n int64) (_ ports.Object, tail []byte, err error) {
	var object *proto.Object
	err = s.with(ctx, func(c *call, client proto.StorageClient) error {
		object, tail, err = gather(c, client.ReadTail, &proto.ReadTailRequest{Location: link.FromLocation(at), Length: n}, nil, n)
		return err
	})
	return link.ToObject(object), tail, err
}

func (s storage) ReadRange(ctx context.Context, at ports.Location, version string, offset int64, p []byte) error {
	return s.do(ctx, link.Storage, func(c *call) error {
		request := &proto.ReadRangeRequest{Location: link.FromLocation(at), Version: version, Offset: offset, Length: int64(len(p))}
		got, err := c.readRange(request, p)
		if err == nil && got < len(p) {
			return fmt.Errorf("plugin %s sent %d of the %d bytes that were asked of %s", c.opts.Name, got, len(p), at)
		}
		return err
	})
}

type lister = func(proto.StorageClient, context.Context, *proto.Location, ...grpc.CallOption) (grpc.ServerStreamingClient[proto.Object], error)

func list[T any](ctx context.Context, s storage, method lister, dir ports.Location, translate func(*proto.Object) T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := s.with(ctx, func(c *call, client proto.StorageClient) error {
			open := func(ctx context.Context, dir *proto.Location, _ ...grpc.CallOption) (grpc.ServerStreamingClient[proto.Object], error) {
				return method(client, ctx, dir)
			}
			return each(c, open, link.FromLocation(dir), func(o *proto.Object) bool { return yield(translate(o), nil) })
		})
		if err != nil {
			var none T
			yield(none, err)
		}
	}
}

func (s storage) List(ctx context.Context, dir ports.Location) iter.Seq2[ports.Object, error] {
	return list(ctx, s, proto.StorageClient.List, dir, link.ToObject)
}

func (s storage) ListUnfinished(ctx context.Context, dir ports.Location) iter.Seq2[ports.Unfinished, error] {
	return list(ctx, s, proto.StorageClient.ListUnfinished, dir, link.ToUnfinished)
}

func (s storage) Move(ctx context.Context, from, to ports.Location) error {
	return s.with(ctx, func(c *call, client proto.StorageClient) error {
		_, err := unary(c, client.Move, &proto.MoveRequest{From: link.FromLocation(from), To: link.FromLocation(to)})
		return err
	})
}

func (s storage) Delete(ctx context.Context, at ports.Location) error {
	return s.with(ctx, func(c *call, client proto.StorageClient) error {
		_, err := unary(c, client.Delete, link.FromLocation(at))
		return err
	})
}

func (s storage) Discard(ctx context.Context, u ports.Unfinished) error {
	return s.with(ctx, func(c *call, client proto.StorageClient) error {
		_, err := unary(c, client.Discard, link.FromUnfinished(u))
		return err
	})
}

// An upload belongs to one process, so that a restart can never continue it.
type upload struct {
	*call
	id     string
	at     ports.Location
	stream grpc.BidiStreamingClient[proto.UploadStep, proto.Empty]
	bulk   *net.UnixConn // nil if the chunks go in the stream

	governing context.Context
	detach    func() bool // after which governing can no longer end the call
	err       error       // why nothing more can be written or committed
	settled   bool        // committed or aborted
}

var errSettled = errors.New("the upload is already committed or aborted")

func (s storage) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	c, err := s.begin(ctx, link.Storage)
	if err != nil {
		return nil, err
	}
	c.end(nil)
	return c.startUpload(ctx, at, &proto.UploadStep_Create{IfAbsent: opts.IfAbsent})
}

// startUpload makes a new call to c's process. create has the upload's condition, and is given the rest.
func (c *call) startUpload(
	ctx context.Context, at ports.Location, create *proto.UploadStep_Create,
) (ports.Upload, error) {
	u := &upload{call: c.call(context.WithoutCancel(ctx), c.timeout), id: rand.Text(), at: at, governing: ctx}
	create.Location, create.Id = link.FromLocation(at), u.id
	u.detach = context.AfterFunc(ctx, func() { u.end(ctx.Err()) })
	offering, offer := u.offerBulk()
	defer offer.withdraw()
	err := u.step(func() (err error) {
		u.stream, err = proto.NewStorageClient(u.conn).Upload(offering)
		return err
	})
	if err == nil {
		err = u.send(&proto.UploadStep{Step: &proto.UploadStep_Create_{Create: create}})
	}
	if err == nil {
		err = u.unexpected(u.receive())
	}
	if err == nil {
		u.bulk, err = u.acceptBulk(offer, u.stream)
	}
	if err != nil {
		_ = u.Abort() // there is at most an empty upload, and err says more
		return nil, err
	}
	return u, nil
}

func (u *upload) receive() error {
	return u.step(func() error {
		_, err := u.stream.Recv()
		return err
	})
}

// unexpected turns the end of the call, before the commit, into an error.
func (u *upload) unexpected(err error) error {
	if err == io.EOF { //nolint:errorlint // as in step
		return fmt.Errorf("plugin %s ended the upload to %s early", u.opts.Name, u.at)
	}
	return err
}

func (u *upload) send(step *proto.UploadStep) error {
	return u.transmit(func() error { return u.stream.Send(step) })
}

// transmit takes a function that returns io.EOF if the plugin takes no more.
func (u *upload) transmit(send func() error) error {
	if u.err == nil {
		u.err = u.governing.Err()
	}
	if u.err != nil {
		return u.err
	}
	if u.err = u.step(send); u.err == io.EOF { //nolint:errorlint // the plugin has ended the call, and Recv says why
		for u.err = nil; u.err == nil; {
			u.err = u.unexpected(u.receive())
		}
	}
	return u.err
}

func (u *upload) Write(p []byte) (int, error) {
	if err := link.Chunks(p, func(chunk []byte) error {
		if u.bulk != nil {
			return u.writeBulk(chunk)
		}
		return u.send(&proto.UploadStep{Step: &proto.UploadStep_Chunk{Chunk: chunk}})
	}); err != nil {
		return 0, err
	}
	return len(p), nil
}

const commitGrace = 3 * time.Second

// Commit waits for the plugin's answer for commitGrace after the context ends,
// since it could otherwise report a failure for an object that is there.
func (u *upload) Commit() error {
	u.detach()
	defer context.AfterFunc(u.governing, func() {
		select {
		case <-u.ctx.Done():
		case <-time.After(commitGrace):
			u.end(u.governing.Err())
		}
	})()
	if err := u.endBulk(); err != nil {
		return err
	}
	if err := u.send(&proto.UploadStep{Step: &proto.UploadStep_Commit{Commit: &proto.Empty{}}}); err != nil {
		return err
	}
	for u.err == nil {
		u.err = u.receive()
	}
	if u.err != io.EOF { //nolint:errorlint // as in step
		if isClosed(u.runner.exited) || u.ctx.Err() != nil { // the error is not the plugin's answer
			u.err = fmt.Errorf("the whole of %s may have been stored, so check it before writing again: %w", u.at, u.err)
		}
		return u.err
	}
	u.end(nil)
	u.err, u.settled = errSettled, true
	return nil
}

func (u *upload) Abort() error {
	if u.settled {
		return nil
	}
	u.detach()
	u.end(errSettled)
	u.err = errSettled
	c := u.process.call(context.WithoutCancel(u.ctx), u.timeout)
	defer c.end(nil)
	_, err := unary(c, proto.NewStorageClient(u.conn).Abort, &proto.UploadID{Id: u.id})
	switch {
	case err == nil, isClosed(u.runner.exited) && u.runner.exitErr == nil: // it aborts its uploads before a clean exit
		u.settled = true
		return nil
	case isClosed(u.runner.exited):
		err := ports.Errorf(ports.ErrUnavailable,
			"plugin %s may have left an unfinished upload to %s; a sweep clears it", u.opts.Name, u.at)
		return remedy.With(err, remedy.Sweep)
	}
	return err
}

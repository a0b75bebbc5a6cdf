package plugins

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/holonomy-go/holonomy/plugins/internal/link"
	"github.com/holonomy-go/holonomy/plugins/proto"
	"github.com/holonomy-go/holonomy/ports"
)

// bulkChunkBytes is small enough to stay in a processor's cache on its way to the store.
const bulkChunkBytes = 256 << 10

// uploads holds, by id, those that are running or whose abort the host has yet to ask about.
type uploads struct{ sync.Map }

type upload struct {
	cancel   context.CancelFunc
	ended    chan struct{} // closed once abortErr is set
	abortErr error
}

// aborted gives the uploads, which have been cancelled, so long to abort, and
// reports whether all have.
func (u *uploads) aborted(limit time.Duration) bool {
	all := true
	timeout := time.After(limit)
	for _, open := range u.Range {
		select {
		case <-open.(*upload).ended:
			all = all && open.(*upload).abortErr == nil
		case <-timeout:
			return false
		}
	}
	return all
}

type storageServer struct {
	proto.UnimplementedStorageServer
	port    func() (ports.ObjectStore, error)
	life    context.Context
	uploads *uploads
}

func (s storageServer) Upload(stream grpc.BidiStreamingServer[proto.UploadStep, proto.Empty]) error {
	store, err := s.port()
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	create := first.GetCreate()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	open := &upload{cancel: cancel, ended: make(chan struct{})}
	defer close(open.ended)
	s.uploads.Store(create.GetId(), open)
	defer context.AfterFunc(s.life, cancel)()

	target, err := startUpload(ctx, store, create)
	if err == nil {
		if err = receive(ctx, stream, target); err != nil {
			open.abortErr = target.Abort()
		}
	}
	if open.abortErr == nil {
		s.uploads.Delete(create.GetId())
	}
	return err
}

// receive reads on a goroutine of its own, so that it returns when ctx ends
// though the host is silent, and so that reading overlaps writing.
func receive(ctx context.Context, stream grpc.BidiStreamingServer[proto.UploadStep, proto.Empty], target ports.Upload) error {
	bulk, err := link.TakeBulk(ctx, stream)
	if err != nil {
		return err
	}
	if err := stream.Send(&proto.Empty{}); err != nil {
		return err
	}
	if bulk != nil {
		if err := receiveBulk(ctx, bulk, target); err != nil {
			return err
		}
	}
	steps := make(chan *proto.UploadStep)
	go func() {
		for {
			step, err := stream.Recv()
			select {
			case steps <- step: // nil after an error
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return errAborted
		case step := <-steps:
			if step == nil {
				return context.Canceled
			} else if step.GetCommit() != nil {
				return target.Commit()
			}
			if _, err := target.Write(step.GetChunk()); err != nil {
				return err
			}
		}
	}
}

var errAborted = ports.Errorf(ports.ErrUnavailable,
	"the upload was aborted, since it was cancelled or the plugin was told to stop")

// receiveBulk returns at the socket's end, which is no commit: a host that dies ends it too.
func receiveBulk(ctx context.Context, bulk io.Reader, target ports.Upload) error {
	// Not io.Copy, which could hand the socket to a store that does not expect one.
	chunk := make([]byte, bulkChunkBytes)
	for {
		n, err := bulk.Read(chunk)
		switch {
		case ctx.Err() != nil:
			return errAborted
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("receiving the upload from Holonomy: %w", err)
		}
		if _, err := target.Write(chunk[:n]); err != nil {
			return err
		}
	}
}

func (s storageServer) Abort(ctx context.Context, id *proto.UploadID) (*proto.Empty, error) {
	found, ok := s.uploads.Load(id.GetId())
	if !ok {
		return &proto.Empty{}, nil
	}
	open := found.(*upload)
	open.cancel()
	select {
	case <-open.ended:
		s.uploads.Delete(id.GetId())
		return &proto.Empty{}, open.abortErr
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func sendChunks(stream grpc.ServerStreamingServer[proto.Chunk], object *proto.Object, data []byte) error {
	return link.Chunks(data, func(chunk []byte) error {
		defer func() { object = nil }()
		return stream.Send(&proto.Chunk{Object: object, Data: chunk})
	})
}

func (s storageServer) with(call func(ports.ObjectStore) error) error {
	store, err := s.port()
	if err != nil {
		return err
	}
	return call(store)
}

func (s storageServer) ReadTail(r *proto.ReadTailRequest, stream grpc.ServerStreamingServer[proto.Chunk]) error {
	return s.with(func(store ports.ObjectStore) error {
		object, tail, err := store.ReadTail(stream.Context(), link.ToLocation(r.GetLocation()), r.GetLength())
		if err != nil {
			return err
		}
		return sendChunks(stream, link.FromObject(object), tail)
	})
}

var rangeBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (s storageServer) ReadRange(r *proto.ReadRangeRequest, stream grpc.ServerStreamingServer[proto.Chunk]) error {
	return s.with(func(store ports.ObjectStore) error {
		buffer := rangeBuffers.Get().(*[]byte)
		if int64(cap(*buffer)) < r.GetLength() {
			*buffer = make([]byte, r.GetLength())
		}
		data := (*buffer)[:r.GetLength()]
		if err := store.ReadRange(stream.Context(), link.ToLocation(r.GetLocation()), r.GetVersion(), r.GetOffset(), data); err != nil {
			return err
		}
		defer rangeBuffers.Put(buffer) // not after a failure, when the store may still be filling it
		bulk, err := link.TakeBulk(stream.Context(), stream)
		if err != nil {
			return err
		}
		if bulk == nil {
			return sendChunks(stream, nil, data)
		}
		_, err = bulk.Write(data)
		return err
	})
}

func sendAll[T any](stream grpc.ServerStreamingServer[proto.Object], all iter.Seq2[T, error], translate func(T) *proto.Object) error {
	for item, err := range all {
		if err == nil {
			err = stream.Send(translate(item))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s storageServer) List(dir *proto.Location, stream grpc.ServerStreamingServer[proto.Object]) error {
	return s.with(func(store ports.ObjectStore) error {
		return sendAll(stream, store.List(stream.Context(), link.ToLocation(dir)), link.FromObject)
	})
}

func (s storageServer) ListUnfinished(dir *proto.Location, stream grpc.ServerStreamingServer[proto.Object]) error {
	return s.with(func(store ports.ObjectStore) error {
		return sendAll(stream, store.ListUnfinished(stream.Context(), link.ToLocation(dir)), link.FromUnfinished)
	})
}

func (s storageServer) Move(ctx context.Context, r *proto.MoveRequest) (*proto.Empty, error) {
	return &proto.Empty{}, s.with(func(store ports.ObjectStore) error {
		return store.Move(ctx, link.ToLocation(r.GetFrom()), link.ToLocation(r.GetTo()))
	})
}

func (s storageServer) Delete(ctx context.Context, at *proto.Location) (*proto.Empty, error) {
	return &proto.Empty{}, s.with(func(store ports.ObjectStore) error { return store.Delete(ctx, link.ToLocation(at)) })
}

func (s storageServer) Discard(ctx context.Context, u *proto.Object) (*proto.Empty, error) {
	return &proto.Empty{}, s.with(func(store ports.ObjectStore) error { return store.Discard(ctx, link.ToUnfinished(u)) })
}

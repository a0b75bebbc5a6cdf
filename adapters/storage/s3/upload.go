package s3

import (
	"context"
	"errors"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/holonomy-go/holonomy/ports"
)

const partsInFlight = 4

var errFinished = errors.New("the upload is already committed or aborted")

// Create implements [ports.ObjectStore]. An object that fits in one part is one PUT,
// and a larger one is a multipart upload of equal parts.
func (s *Store) Create(ctx context.Context, at ports.Location, opts ports.CreateOptions) (ports.Upload, error) {
	t, err := s.resolveNew(ctx, at)
	if err != nil {
		return nil, err
	}
	// The commit decides. This saves an upload that it would refuse, and is all the
	// protection that there is on a server that ignores the condition.
	if opts.IfAbsent {
		if _, err := t.readMark(ctx); err == nil {
			return nil, t.exists()
		}
	}
	return t.newUpload(ctx, opts), nil
}

func (t *target) newUpload(ctx context.Context, opts ports.CreateOptions) *upload {
	u := &upload{write: t.newWrite(opts), spare: make(chan []byte, partsInFlight)}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	for range partsInFlight {
		u.spare <- nil
	}
	return u
}

// An upload cuts a stream into parts.
type upload struct {
	*write
	// The cause of ctx is why nothing more can be written or committed.
	ctx  context.Context
	fail context.CancelCauseFunc

	buffer []byte
	// spare has an element for each part that may yet be put in flight: a buffer
	// to use again, or nil.
	spare   chan []byte
	parts   []*types.CompletedPart
	sending sync.WaitGroup
}

func (u *upload) Write(p []byte) (written int, _ error) {
	size := int(u.store.opts.PartSize)
	for written < len(p) && u.ctx.Err() == nil {
		// A full part waits for the byte after it, so the last part is never empty.
		if len(u.buffer) == size {
			u.flush(true)
			continue
		}
		n := min(len(p)-written, size-len(u.buffer))
		if need := len(u.buffer) + n; need > cap(u.buffer) {
			room := size
			if u.id == "" { // the object may be small
				room = min(size, max(need, 2*cap(u.buffer)))
			}
			u.buffer = append(u.newBuffer(room), u.buffer...)
		}
		u.buffer = append(u.buffer, p[written:written+n]...)
		written += n
	}
	return written, context.Cause(u.ctx)
}

func (u *upload) newBuffer(room int) []byte {
	if room == int(u.store.opts.PartSize) {
		if used, ok := u.store.partBuffers.Get().(*[]byte); ok {
			return *used
		}
	}
	return make([]byte, 0, room)
}

// recycleBuffers is only for a committed upload: a request that failed may still be reading its part.
func (u *upload) recycleBuffers() {
	buffers := [][]byte{u.buffer[:0]}
	for len(u.spare) > 0 {
		buffers = append(buffers, <-u.spare)
	}
	for _, buffer := range buffers {
		if cap(buffer) == int(u.store.opts.PartSize) {
			u.store.partBuffers.Put(&buffer)
		}
	}
}

// flush starts to send the buffer as the next part, or fails the upload.
func (u *upload) flush(more bool) {
	if limit := u.store.maxParts; more && len(u.parts)+1 == limit {
		size := u.store.opts.PartSize
		u.fail(ports.Errorf(ports.ErrInvalid, "%s would be larger than %d bytes, which is %d parts of %d; raise storage.part_size, or write several files",
			u.at, int64(limit)*size, limit, size))
		return
	}
	if u.id == "" && u.ifMatch != nil {
		if err := u.requireReplacementInParts(u.ctx); err != nil {
			u.fail(err)
			return
		}
	}
	if u.id == "" {
		if err := u.begin(u.ctx); err != nil {
			u.fail(err)
			return
		}
	}
	data, part := u.buffer, &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	select {
	case u.buffer = <-u.spare:
	case <-u.ctx.Done():
		return
	}
	u.parts = append(u.parts, part)
	u.sending.Go(func() {
		if err := u.sendPart(u.ctx, part, data); err != nil {
			u.fail(err)
		}
		u.spare <- data[:0]
	})
}

func (u *upload) Commit() error {
	if u.id != "" && u.ctx.Err() == nil {
		u.flush(false)
		u.sending.Wait()
	}
	err := context.Cause(u.ctx)
	switch {
	case err != nil:
		return err
	case u.id == "":
		err = u.put(u.ctx, u.buffer)
	default:
		err = u.complete(u.ctx, u.parts)
	}
	if err != nil {
		u.fail(err)
	} else {
		u.recycleBuffers()
	}
	u.stop()
	return err
}

func (u *upload) Abort() error {
	u.stop()
	return u.abandon(u.ctx)
}

// stop waits for the parts in flight: one that arrived after the abort could be kept.
func (u *upload) stop() {
	u.fail(errFinished)
	u.sending.Wait()
	u.buffer, u.spare = nil, nil
}

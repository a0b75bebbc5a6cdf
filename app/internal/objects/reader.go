package objects

import (
	"context"
	"io"
	"slices"
)

// NewReader returns the object's content, for one goroutine at a time.
func (o *Object) NewReader(ctx context.Context) *io.SectionReader {
	return io.NewSectionReader(&windowReader{ctx: ctx, object: o}, 0, o.Size)
}

// A windowReader turns small reads into large requests.
type windowReader struct {
	ctx    context.Context
	object *Object
	start  int64
	window []byte
}

func (r *windowReader) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) >= requestBytes/2 {
		if err := r.object.Read(r.ctx, offset, p); err != nil {
			return 0, err
		}
		return len(p), nil
	}
	if offset < r.start || offset+int64(len(p)) > r.start+int64(len(r.window)) {
		size := int(min(requestBytes, r.object.Size-offset))
		r.start = offset
		r.window = slices.Grow(r.window[:0], size)[:size]
		if err := r.object.Read(r.ctx, offset, r.window); err != nil {
			r.window = nil
			return 0, err
		}
	}
	return copy(p, r.window[offset-r.start:]), nil
}

package datafile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
)

// A span is one request, for neighbouring pieces.
type span struct {
	start, end int64
	wanted     int64 // the bytes that belong to the pieces
	pieces     []*parquet.Piece
}

// takes reports whether a piece may share the request: it must add at most a twentieth that is not wanted.
func (s *span) takes(offset, length int64) bool {
	return offset >= s.end && 20*(offset-s.start-s.wanted) <= s.wanted+length
}

// Fetch sets the chunks' Data. If they are larger than limit together, each gets
// only its share of it, and the rest is fetched as it is decoded.
func (f *File) Fetch(ctx context.Context, chunks []*parquet.Chunk, limit int64) error {
	var pieces []*parquet.Piece
	for _, c := range chunks {
		pieces = append(pieces, c.Pieces()...)
	}
	share := limit
	if Length(chunks) > limit {
		share /= int64(len(pieces))
	}
	return f.fetchPieces(ctx, pieces, share)
}

// fetchPieces fetches at most share bytes of each.
func (f *File) fetchPieces(ctx context.Context, pieces []*parquet.Piece, share int64) error {
	byOffset := func(a, b *parquet.Piece) int { return cmp.Compare(a.Offset, b.Offset) }
	var spans []*span
	for _, c := range slices.SortedFunc(slices.Values(pieces), byOffset) {
		length := min(c.Length, share)
		if len(spans) == 0 || !spans[len(spans)-1].takes(c.Offset, length) {
			spans = append(spans, &span{start: c.Offset})
		}
		s := spans[len(spans)-1]
		s.end = c.Offset + length
		s.wanted += length
		s.pieces = append(s.pieces, c)
	}
	return parallel.Limit(len(spans), f.MaxRequests(), func(i int) error {
		s := spans[i]
		data := f.Buffer(s.end - s.start)
		for _, c := range s.pieces {
			c.Data = slices.Clip(data[c.Offset-s.start:][:min(c.Length, share)])
		}
		if first := s.pieces[0]; first.Length <= share {
			first.Buffer = data
		}
		return f.Read(ctx, s.start, data)
	})
}

// Release lets later fetches use the memory of some chunks. It takes all
// those that were fetched together, and none may be decoded afterwards.
func (f *File) Release(chunks []*parquet.Chunk) {
	for _, c := range chunks {
		for _, piece := range c.Pieces() {
			f.Recycle(piece.Buffer)
			piece.Buffer = nil
		}
	}
}

// Decode starts on some chunks of a row group. The caller must close the result.
func (f *File) Decode(ctx context.Context, group int, chunks []*parquet.Chunk, mem memory.Allocator) *parquet.Group {
	return f.Footer.Decode(group, chunks, f.fetchIn(ctx), mem)
}

// EachBatch visits a row group's batches until the first error. visit must retain a batch to keep it.
func EachBatch(ctx context.Context, batches *parquet.Group, visit func(arrow.RecordBatch) error) error {
	for ctx.Err() == nil {
		batch, err := batches.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		err = visit(batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Preview is [File.Decode] for chunks that are to be decoded again.
func (f *File) Preview(ctx context.Context, group int, chunks []*parquet.Chunk, mem memory.Allocator) *parquet.Group {
	return f.Footer.Preview(group, chunks, f.fetchIn(ctx), mem)
}

func (f *File) fetchIn(ctx context.Context) parquet.Fetch {
	return func(offset int64, p []byte) error { return f.Read(ctx, offset, p) }
}

// Length adds up the stored bytes that are to be fetched of some chunks.
func Length(chunks []*parquet.Chunk) (n int64) {
	for _, c := range chunks {
		for _, piece := range c.Pieces() {
			n += piece.Length
		}
	}
	return n
}

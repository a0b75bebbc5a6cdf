package parquet

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
)

// A batch has at most batchRows rows, and about batchBytes bytes.
const (
	batchRows  = 64 << 10
	batchBytes = 4 << 20
)

// A Group decodes some leaves of one row group.
type Group struct {
	roots   []*node
	mem     memory.Allocator
	readers []*chunkReader
	byLeaf  map[*Leaf]*chunkReader
	rows    int64 // still to be read
	step    int64
}

// Decode starts on chunks that all belong to the given row group. The batches
// have a column for each top-level column with a leaf among them. Within it, a
// part with no such leaf has the null type. The caller must close the Group.
func (f *File) Decode(group int, chunks []*Chunk, fetch Fetch, mem memory.Allocator) *Group {
	g := &Group{roots: f.roots, mem: mem, rows: f.GroupRows(group), byLeaf: map[*Leaf]*chunkReader{}}
	for _, c := range chunks {
		r := newChunkReader(c, fetch, mem)
		g.readers, g.byLeaf[c.leaf] = append(g.readers, r), r
	}
	slices.SortStableFunc(g.readers, longestFirst)
	return g
}

// Close frees the Group's buffers.
func (g *Group) Close() {
	for _, r := range g.readers {
		r.close()
	}
}

func (g *Group) each(rows int64, f func(*chunkReader) error) error {
	return parallel.Limit(len(g.readers), parallel.Workers(rows*int64(len(g.readers))), func(i int) error {
		if err := f(g.readers[i]); err != nil {
			return g.readers[i].pages.wrap(err)
		}
		return nil
	})
}

// chooseStep sizes the batches. It needs the dictionaries, since a few bytes of
// indices can stand for any amount of text.
func (g *Group) chooseStep() error {
	if err := g.each(g.rows, (*chunkReader).advance); err != nil {
		return err
	}
	var usual, worst float64 // bytes in the whole row group
	for _, r := range g.readers {
		meta, v := r.pages.meta, &r.values
		entries := float64(meta.NumValues)
		usual += max(float64(meta.TotalUncompressedSize), entries*float64(max(v.width(), lengthBytes)))
		if v.width() == 0 && v.size > 0 {
			usual += entries * float64(len(v.dictionary)) / float64(v.size)
			worst = max(worst, entries*float64(v.longest))
		}
	}
	// Wide rows would otherwise come a handful at a time, at a cost for each column.
	budget := float64(min(8*batchBytes, max(batchBytes, len(g.readers)<<15)))
	rows := float64(g.rows) * min(budget/max(usual, 1), maxBatchBytes/4/max(worst, 1))
	g.step = int64(max(1, min(rows, batchRows)))
	return nil
}

// Next returns a batch, which the caller must release, or [io.EOF].
func (g *Group) Next() (arrow.RecordBatch, error) {
	if g.rows == 0 {
		return nil, io.EOF
	}
	if g.step == 0 {
		if err := g.chooseStep(); err != nil {
			return nil, err
		}
	}
	rows := min(g.step, g.rows)
	g.rows -= rows
	err := g.each(rows, func(r *chunkReader) error {
		if err := r.read(int(rows)); err != nil || g.rows > 0 {
			return err
		}
		return r.finish()
	})
	if err != nil {
		return nil, err
	}
	return g.assembleBatch(rows)
}

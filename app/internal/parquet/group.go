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
	rows    int64 // in the whole row group
	wanted  Rows  // still to be read
	reached int64 // the row after the last batch
	step    int64
}

// Decode starts on chunks that all belong to the given row group. The batches
// have a column for each top-level column with a leaf among them. Within it, a
// part with no such leaf has the null type. The caller must close the Group.
func (f *File) Decode(group int, chunks []*Chunk, fetch Fetch, mem memory.Allocator) *Group {
	g := &Group{roots: f.roots, mem: mem, rows: f.GroupRows(group), byLeaf: map[*Leaf]*chunkReader{}}
	g.wanted = f.AllRows(group)
	for _, c := range chunks {
		r := newChunkReader(c, fetch, mem)
		g.readers, g.byLeaf[c.leaf] = append(g.readers, r), r
	}
	slices.SortStableFunc(g.readers, longestFirst)
	return g
}

// Preview is [File.Decode] that leaves the chunks as they are, so that they can be decoded again.
func (f *File) Preview(group int, chunks []*Chunk, fetch Fetch, mem memory.Allocator) *Group {
	var copies []*Chunk
	for _, c := range chunks {
		copies = append(copies, new(*c))
	}
	g := f.Decode(group, copies, fetch, mem)
	for _, r := range g.readers {
		r.pages.isShared = true
	}
	return g
}

// Only leaves the other rows out of the batches. It must be called before [Group.Next] if a chunk
// is narrowed, with no row that the chunk has lost.
func (g *Group) Only(rows Rows) { g.wanted = slices.Clone(rows) }

// Reached returns the number, in the row group, of the row after the last batch. A batch leaves out no row within it.
func (g *Group) Reached() int64 { return g.reached }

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
	start := func(r *chunkReader) error {
		if r.runs != nil {
			r.nextRun()
		}
		return r.advance()
	}
	if err := g.each(g.rows, start); err != nil {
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
	if len(g.wanted) == 0 {
		return nil, io.EOF
	}
	if g.step == 0 {
		if err := g.chooseStep(); err != nil {
			return nil, err
		}
	}
	first := g.wanted[0].Start
	rows := min(g.step, g.wanted[0].End-first)
	skipped := first - g.reached
	g.reached = first + rows
	g.wanted[0].Start = g.reached
	if g.reached == g.wanted[0].End {
		g.wanted = g.wanted[1:]
	}
	err := g.each(skipped+rows, func(r *chunkReader) error {
		if err := r.seek(first, g.step); err != nil {
			return err
		}
		if err := r.read(int(rows)); err != nil || g.reached < g.rows {
			return err
		}
		return r.finish()
	})
	if err != nil {
		return nil, err
	}
	return g.assembleBatch(rows)
}

package write

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/partition"
)

const (
	// gatherBytes is how many rows are gathered before they are written to their partitions.
	gatherBytes = 96 << 20
	// So many files stay open between flushes, and as many again are open during
	// one. The other partitions get a new file each time.
	openFiles = 8
	// DefaultFileBytes is the size at which a file is ended.
	DefaultFileBytes = 256 << 20
)

// A Layout says how rows are cut into files.
type Layout struct {
	// FileBytes is the size at which a file is ended: 256 MiB by default.
	FileBytes int64
	// Place says where the nth file goes, which belongs in a partition's directory. It is called concurrently.
	Place func(directory string, n int) Place
}

// PartBytes returns the size, for a plan, that checked parts must stay well below.
func (l Layout) PartBytes(p Plan) int64 {
	return min(p.RowGroupBytes, cmp.Or(l.FileBytes, DefaultFileBytes))
}

// A DataFile is a committed file of a partition.
type DataFile struct {
	Written
	// Directory is empty, or ends with a slash.
	Directory string
	Values    partition.Values
}

// A Partitioner writes rows to the files of their partitions. It serves one goroutine
// at a time, and its owner must call Commit and, unless all goes well, Discard.
type Partitioner struct {
	ctx    context.Context
	plan   Plan
	layout Layout
	schema *arrow.Schema
	names  []string // of the partition columns

	// held are the batches since the last flush. packed is what their rows take
	// when they are packed, and footprint what they keep alive.
	held       []arrow.RecordBatch
	packed     int64
	footprint  columns.Footprint
	partitions map[string]*partitionWriter // by directory: those with held rows or an open file

	files fileSet
	mu    sync.Mutex
	done  []DataFile // by number, and zero until committed
}

// A partitionWriter belongs to one goroutine during a flush.
type partitionWriter struct {
	directory string
	values    partition.Values
	rows      []heldRows
	file      *File // nil if none is open
	number    int
}

type heldRows struct {
	batch int
	at    []int
}

// NewPartitioner takes a plan whose Partitions are set, if there are any. ctx governs all the files.
func NewPartitioner(ctx context.Context, plan Plan, layout Layout) *Partitioner {
	plan.RowGroupBytes = layout.PartBytes(plan)
	layout.FileBytes = cmp.Or(layout.FileBytes, DefaultFileBytes)
	p := &Partitioner{
		ctx: ctx, plan: plan, layout: layout,
		schema: schema.Arrow(plan.Contract.Columns), partitions: map[string]*partitionWriter{},
	}
	for _, c := range plan.Partitions {
		p.names = append(p.names, c.Name)
	}
	return p
}

// Write takes a checked batch, which has the partition columns too, but for the periods.
// Its timestamps may be coarser than the files'.
func (p *Partitioner) Write(checked arrow.RecordBatch) error {
	batch, err := columns.WidenBatch(p.plan.Allocator, checked, p.schema, p.plan.Contract.Columns)
	if err != nil {
		return err
	}
	defer batch.Release()
	if len(p.names) == 0 { // nothing is gained by gathering rows
		return p.write(p.partitionOf(batch, 0), batch)
	}
	withPeriods := columns.WithPeriods(p.plan.Allocator, batch, checked, p.plan.Periods)
	defer withPeriods.Release()
	return p.gather(withPeriods)
}

func (p *Partitioner) gather(batch arrow.RecordBatch) error {
	for _, rows := range columns.GroupBy(batch, p.names) {
		w := p.partitionOf(batch, rows[0])
		w.rows = append(w.rows, heldRows{len(p.held), rows})
	}
	batch.Retain()
	p.held = append(p.held, batch)
	for part := range columns.Split(batch, batch.Schema(), gatherBytes) {
		p.packed += part.Bytes + 8*int64(part.Rows) // with the rows' numbers
	}
	p.footprint.Add(batch)
	// The newest batch may be a part of a huge one, which the source keeps alive in any case.
	var newest columns.Footprint
	newest.Add(batch)
	if max(p.packed, p.footprint.Bytes()-newest.Bytes()) >= gatherBytes {
		return p.flush(openFiles)
	}
	return nil
}

func (p *Partitioner) partitionOf(batch arrow.RecordBatch, row int) *partitionWriter {
	w := &partitionWriter{values: partition.Values{}}
	for _, c := range p.plan.Partitions {
		value := columns.ValueAt(batch, c, row)
		w.directory += partition.Dir(c, value)
		if value != nil {
			w.values[c.Name] = value
		}
	}
	if known := p.partitions[w.directory]; known != nil {
		return known
	}
	p.partitions[w.directory] = w
	return w
}

// flush writes the held rows, and leaves at most so many files open: first those that already were.
func (p *Partitioner) flush(keepOpen int) error {
	defer p.releaseHeld()
	isClosed := func(w *partitionWriter) int {
		if w.file == nil {
			return 1
		}
		return 0
	}
	writers := slices.SortedFunc(maps.Values(p.partitions), func(a, b *partitionWriter) int {
		return cmp.Or(isClosed(a)-isClosed(b), cmp.Compare(a.directory, b.directory))
	})
	err := parallel.Limit(len(writers), openFiles, func(i int) error {
		w := writers[i]
		if err := p.writeHeld(w); err != nil || w.file == nil {
			return err
		}
		if i < keepOpen {
			return w.file.Flush()
		}
		return p.commitFile(w)
	})
	maps.DeleteFunc(p.partitions, func(_ string, w *partitionWriter) bool { return w.file == nil })
	return err
}

func (p *Partitioner) writeHeld(w *partitionWriter) error {
	held := w.rows
	w.rows = nil
	for _, rows := range held {
		batch, err := columns.Take(p.plan.Allocator, p.schema, p.held[rows.batch], rows.at)
		if err != nil {
			return err
		}
		err = p.write(w, batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// write adds a batch to a partition's open file, or to a new one.
func (p *Partitioner) write(w *partitionWriter, batch arrow.RecordBatch) error {
	if w.file == nil {
		if err := p.createFile(w); err != nil {
			return err
		}
	}
	if err := w.file.Write(batch); err != nil {
		return err
	}
	if w.file.Size() >= p.layout.FileBytes {
		return p.commitFile(w)
	}
	return nil
}

func (p *Partitioner) createFile(w *partitionWriter) (err error) {
	p.mu.Lock()
	w.number = len(p.done)
	p.done = append(p.done, DataFile{})
	p.mu.Unlock()
	w.file, err = p.files.create(p.ctx, p.plan, p.layout.Place(w.directory, w.number))
	return err
}

func (p *Partitioner) commitFile(w *partitionWriter) error {
	written, err := p.files.commit(w.file)
	if err != nil {
		return err
	}
	w.file = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done[w.number] = DataFile{Written: written, Directory: w.directory, Values: w.values}
	return nil
}

func (p *Partitioner) releaseHeld() {
	for _, batch := range p.held {
		batch.Release()
	}
	p.held = nil
	p.packed = 0
	p.footprint = columns.Footprint{}
}

// Commit writes what is left, and returns all the files in the order in which they were begun.
func (p *Partitioner) Commit() ([]DataFile, error) {
	if err := p.flush(0); err != nil {
		return nil, err
	}
	return p.done, nil
}

// Discard removes every file, committed or not.
func (p *Partitioner) Discard() error {
	p.releaseHeld()
	return p.files.discard(p.ctx)
}

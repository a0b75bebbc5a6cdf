package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/semaphore"

	"github.com/holonomy-go/holonomy/app/internal/budget"
	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
)

// What one read may hold. The budgets belong to the read and not to the Engine,
// so that a reader who pauses cannot stall the others.
const (
	// fetchBudget bounds the bytes that are fetched and not yet decoded, and
	// groupBudget one row group's share of them.
	fetchBudget = 96 << 20
	groupBudget = 48 << 20
	// Up to groupsAtOnce row groups are decoded together, each at most
	// batchesAhead batches ahead of the caller.
	groupsAtOnce = 4
	batchesAhead = 4
)

// A scan is a planned read. It has three stages that overlap: one finds the
// chunks of each row group, one fetches them, and one decodes them.
type scan struct {
	op      *operation
	dataset *dataset
	limit   *int64
	view    *view
	// filters has the policy's for each of the survey's groups, and last the caller's.
	filters []columns.Filter
	// denied has the leaves, with master keys, that are read as nulls.
	denied       map[[2]string]bool
	nullOnDenied bool
	// wanted are the top-level columns to fetch. fetched is their schema, and
	// schema that of those which the caller gets.
	wanted          map[string]contract.Column
	fetched, schema *arrow.Schema

	budget *semaphore.Weighted
	// credits ration the row groups that are fetched ahead when a filter makes it
	// unknown how many will reach the limit: one at first, and two for each finished.
	credits         chan struct{}
	groups, skipped atomic.Int64
}

// A task is one row group.
type task struct {
	file   *dataFile
	group  int
	chunks []*parquet.Chunk
	weight int64 // its share of the budget

	batches chan arrow.RecordBatch // closed once err is set
	err     error
}

func (s *scan) fetch(ctx context.Context, t *task) (*task, error) {
	s.groups.Add(1)
	return t, t.file.wrap(t.file.fetch(ctx, t.chunks, groupBudget))
}

func (s *scan) decode(ctx context.Context, t *task) error {
	for _, c := range t.chunks { // pages are decompressed outside the allocator
		budget.Take(ctx, c.UncompressedLength())
	}
	mem := budget.Allocator(ctx, s.op.config.Allocator)
	group := t.file.footer.Decode(t.group, t.chunks, func(offset int64, p []byte) error { return t.file.read(ctx, offset, p) }, mem)
	defer group.Close()
	if !s.dataset.guard.asSource { // the contract checks a source, and names its bad rows
		group.CheckValues()
	}
	for {
		stored, err := group.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if errors.Is(err, parquet.ErrInt96Range) {
			return fmt.Errorf("%w; convert the file under a contract that says timestamp_us", err)
		} else if err != nil {
			return err
		}
		batch, err := s.reshape(ctx, t.file, stored)
		if stored.Release(); err != nil {
			return err
		}
		if batch.NumRows() == 0 {
			batch.Release()
		} else if err := parallel.Send(ctx, t.batches, batch); err != nil {
			batch.Release()
			return err
		}
	}
}

// reshape turns a batch as one file has it into what the caller gets.
func (s *scan) reshape(ctx context.Context, f *dataFile, stored arrow.RecordBatch) (arrow.RecordBatch, error) {
	mem, rows := s.op.config.Allocator, int(stored.NumRows())
	var fields []arrow.Field
	var arrays []arrow.Array
	add := func(name string, arr arrow.Array) {
		fields, arrays = append(fields, arrow.Field{Name: name, Type: arr.DataType(), Nullable: true}), append(arrays, arr)
	}
	for i, column := range stored.Columns() {
		name := stored.ColumnName(i)
		if len(s.dataset.survey.Groups) > 1 {
			var err error
			if column, err = columns.Widen(mem, column, s.wanted[name]); err != nil {
				return nil, err
			}
			defer column.Release()
		}
		add(name, column)
	}
	for _, p := range s.dataset.partitions {
		if to, ok := s.wanted[p.Name]; ok && f.member.values[p.Name] != nil && !f.has(p.Name) {
			constant := columns.Constant(mem, to.Type, *scaled(f.member.values[p.Name], p.Type, to.Type), rows)
			defer constant.Release()
			add(p.Name, constant)
		}
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(rows))
	for _, step := range []func() (arrow.RecordBatch, error){
		func() (arrow.RecordBatch, error) { return columns.Conform(mem, s.fetched, batch, 0, rows) },
		func() (arrow.RecordBatch, error) { return s.filters[f.schema].Apply(ctx, mem, s.fetched, batch) },
		func() (arrow.RecordBatch, error) { return s.view.masker.Apply(mem, batch) },
		func() (arrow.RecordBatch, error) { return s.filters[len(s.filters)-1].Apply(ctx, mem, s.schema, batch) },
	} {
		next, err := step()
		if batch.Release(); err != nil {
			return nil, err
		}
		batch = next
	}
	return batch, nil
}

// errEnough ends a scan that has reached its limit.
var errEnough = errors.New("enough rows")

// run hands deliver the batches in file order. deliver must release them.
func (s *scan) run(deliver func(arrow.RecordBatch) error) (err error) {
	s.budget, s.credits = semaphore.NewWeighted(fetchBudget), make(chan struct{}, 2*s.op.config.MaxRequests)
	s.grant(1)
	ctx, cancel := context.WithCancel(s.op.ctx)
	defer cancel()
	active := make(chan *task, max(2, min(groupsAtOnce, runtime.GOMAXPROCS(0)))-1)
	var fetchErr error
	go func() {
		defer close(active)
		fetchErr = s.startDecoding(ctx, active)
	}()
	// After an error the loops go on, only to release what is left.
	for t := range active {
		for batch := range t.batches {
			if err != nil {
				batch.Release()
			} else if err = parallel.Try(func() error { return s.emit(batch, deliver) }); err != nil {
				cancel()
			}
		}
		if err == nil && t.err != nil {
			err = t.file.wrap(t.err)
			cancel()
		}
		if err == nil {
			s.grant(2)
		}
	}
	if err == nil {
		err = fetchErr
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s *scan) grant(credits int) {
	for range min(credits, cap(s.credits)-len(s.credits)) {
		s.credits <- struct{}{}
	}
}

func (s *scan) startDecoding(ctx context.Context, active chan<- *task) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	for t, err := range parallel.Ahead(ctx, s.op.config.MaxRequests+1, s.tasks, s.fetch) {
		if err != nil {
			return err
		}
		t.batches = make(chan arrow.RecordBatch, batchesAhead)
		if err := parallel.Send(ctx, active, t); err != nil {
			return err
		}
		wg.Go(func() {
			defer close(t.batches)
			defer s.budget.Release(t.weight)
			t.err = parallel.Try(func() error { return s.decode(ctx, t) })
		})
	}
	return nil
}

// emit applies the limit, and counts the rows that are released.
func (s *scan) emit(batch arrow.RecordBatch, deliver func(arrow.RecordBatch) error) error {
	released := &s.op.record.Rows
	if s.limit != nil && *released+batch.NumRows() > *s.limit {
		defer batch.Release()
		batch = batch.NewSlice(0, *s.limit-*released)
	}
	rows := batch.NumRows()
	if err := deliver(batch); err != nil {
		return err
	}
	if *released += rows; s.limit != nil && *released == *s.limit {
		return errEnough
	}
	return nil
}

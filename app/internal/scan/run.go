package scan

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/semaphore"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
)

// progress is what the stages of a running scan share.
type progress struct {
	// fetchRoom is taken when a row group is chosen, and given back once it is decoded.
	fetchRoom *semaphore.Weighted
	// previews bounds the row groups whose filter's columns are being decoded ahead of the rest.
	previews *semaphore.Weighted
	// credits ration the row groups that are fetched ahead when a filter makes it
	// unknown how many will reach the limit: one at first, and two for each finished.
	credits                      chan struct{}
	fetchedGroups, skippedGroups atomic.Int64
	nulled                       nulledLeaves
	// reached is the row group whose rows were last being delivered. It belongs to the goroutine of Run.
	reached position
}

// A position is a row group, with the number of rows that a scan gives before it.
type position struct {
	file, group int
	rowsBefore  int64
}

// A task is one row group. Its decoding goroutine sets err, and then closes batches.
type task struct {
	file   *openFile
	number int // of the file
	group  int
	chunks []*parquet.Chunk
	// rows are those that may be wanted, and tested is what is known of the columns in the reader's filter.
	rows   parquet.Rows
	tested datafile.Tested
	weight int64 // its share of the fetch budget
	shared int64 // what it has taken of the shared memory

	batches chan arrow.RecordBatch
	err     error
}

// errEnough ends a scan that has reached its limit.
var errEnough = errors.New("enough rows")

// Run may be called once. It has three stages that overlap: one chooses row groups,
// one fetches them, and one decodes them. deliver gets the batches in file order, on
// Run's own goroutine, and must release them. Run counts the rows that it has taken.
func (s *Scan) Run(ctx context.Context, deliver func(arrow.RecordBatch) error) (rows int64, err error) {
	return s.Resume(ctx, 0, deliver)
}

// Resume is [Scan.Run] for the rows after the first taken. A caller whose deliver has
// ended a run, to free its memory, goes on with this. It may have taken a part of the last
// batch. The row group of that batch is fetched and decoded again.
func (s *Scan) Resume(ctx context.Context, taken int64, deliver func(arrow.RecordBatch) error) (rows int64, err error) {
	from := s.reached
	rows = from.rowsBefore
	s.fetchRoom = semaphore.NewWeighted(fetchBudget)
	s.previews = semaphore.NewWeighted(groupsAtOnce)
	s.credits = make(chan struct{}, 2*s.opts.Objects.MaxRequests())
	s.addCredits(1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	active := make(chan *task, max(2, min(groupsAtOnce, runtime.GOMAXPROCS(0)))-1)
	var fetchErr error
	go func() {
		defer close(active)
		fetchErr = s.startDecoding(ctx, from, active)
	}()
	// After an error the loops go on, only to release what is left.
	for t := range active {
		if err == nil {
			s.reached = position{file: t.number, group: t.group, rowsBefore: rows}
		}
		for batch := range t.batches {
			if err != nil {
				batch.Release()
				continue
			}
			err = parallel.Try(func() error { return s.emit(skip(batch, &rows, taken), &rows, deliver) })
			if err != nil {
				cancel()
			}
		}
		s.giveShared(t)
		if err == nil && t.err != nil {
			err = t.file.Wrap(t.err)
			cancel()
		}
		if err == nil {
			s.addCredits(2)
		}
	}
	if err == nil {
		err = fetchErr
	}
	if errors.Is(err, errEnough) {
		return rows, nil
	}
	return rows, err
}

func (s *Scan) addCredits(credits int) {
	for range min(credits, cap(s.credits)-len(s.credits)) {
		s.credits <- struct{}{}
	}
}

func (s *Scan) startDecoding(ctx context.Context, from position, active chan<- *task) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	tasks := func(ctx context.Context) iter.Seq2[*task, error] { return s.admitted(ctx, from) }
	for t, err := range parallel.Ahead(ctx, s.opts.Objects.MaxRequests()+1, tasks, s.fetch) {
		if err != nil {
			return err
		}
		t.batches = make(chan arrow.RecordBatch, s.budgets.batchesAhead)
		if err := parallel.Send(ctx, active, t); err != nil {
			return err
		}
		wg.Go(func() {
			defer close(t.batches)
			defer s.fetchRoom.Release(t.weight)
			defer t.file.Release(t.chunks)
			t.err = parallel.Try(func() error { return s.decode(ctx, t) })
		})
	}
	return nil
}

func (s *Scan) fetch(ctx context.Context, t *task) (*task, error) {
	s.fetchedGroups.Add(1)
	if s.readsLess() {
		return t, t.file.Wrap(s.fetchMatches(ctx, t))
	}
	return t, t.file.Wrap(t.file.Fetch(ctx, t.chunks, s.budgets.group))
}

// skip leaves out of a batch the rows that an earlier run has delivered, and counts them.
func skip(batch arrow.RecordBatch, delivered *int64, taken int64) arrow.RecordBatch {
	if *delivered >= taken {
		return batch
	}
	defer batch.Release()
	skipped := min(taken-*delivered, batch.NumRows())
	*delivered += skipped
	return batch.NewSlice(skipped, batch.NumRows())
}

// emit applies the limit, and counts the rows that are delivered.
func (s *Scan) emit(batch arrow.RecordBatch, delivered *int64, deliver func(arrow.RecordBatch) error) error {
	if s.limit != nil && *delivered+batch.NumRows() > *s.limit {
		defer batch.Release()
		batch = batch.NewSlice(0, *s.limit-*delivered)
	}
	rows := batch.NumRows()
	if err := deliver(batch); err != nil {
		return err
	}
	*delivered += rows
	if s.limit != nil && *delivered == *s.limit {
		return errEnough
	}
	return nil
}

package batch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/friend"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/ports"
)

// A source that is ready waits for others to share its commit: until none has been
// at work for a moment, but only so long, and only for so many.
const (
	quietMoment    = 10 * time.Millisecond
	longestWait    = time.Second
	loadsInACommit = 1000
)

// A tableTarget is the Delta table that a run's sources share. It is safe for concurrent use.
type tableTarget struct {
	engine *app.Engine
	// mu guards the table, but for its methods that say they are safe.
	mu    sync.Mutex
	table *table.Table
	// rows are by source, as they were at the version rowsAt.
	rows   map[string]int64
	rowsAt int64

	// working counts the sources that are being read, and so may soon be ready.
	working  atomic.Int64
	groupsMu sync.Mutex
	groups   map[table.Author]*group // those that still take loads
}

// A group is the loads of one commit. Its own goroutine makes that, and then closes done.
type group struct {
	loads []*table.Load
	// cancel is called once every load's caller has given up.
	cancel  context.CancelFunc
	waiting atomic.Int64
	done    chan struct{}
	panic   error
}

func openTableTarget(ctx context.Context, e *app.Engine, root ports.Location) (*tableTarget, error) {
	t, err := friend.Of(e).OpenTable(ctx, root)
	return &tableTarget{engine: e, table: t, groups: map[table.Author]*group{}}, err
}

// with lends use the table.
func (t *tableTarget) with(use func(*table.Table) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return use(t.table)
}

func (t *tableTarget) exists() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.table.State.Exists()
}

func (t *tableTarget) record(id string) (*record, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.table.Record(id)
}

// partitionBy returns a job's partitions or, if it names none, the table's.
func (t *tableTarget) partitionBy(job Job) []string {
	if len(job.PartitionBy) > 0 {
		return job.PartitionBy
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.table.PartitionBy()
}

// commit waits for the outcome even if ctx ends, since what becomes of the load's files depends on it.
func (t *tableTarget) commit(ctx context.Context, load *table.Load, by table.Author) error {
	t.working.Add(-1)
	defer t.working.Add(1)
	g := t.join(ctx, load, by)
	stop := context.AfterFunc(ctx, func() {
		t.groupsMu.Lock() // so that no load joins a group that is being given up
		defer t.groupsMu.Unlock()
		if g.waiting.Add(-1) == 0 {
			g.cancel()
		}
	})
	defer stop()
	<-g.done
	if g.panic != nil {
		return g.panic
	}
	return load.Err
}

func (t *tableTarget) join(ctx context.Context, load *table.Load, by table.Author) *group {
	t.groupsMu.Lock()
	defer t.groupsMu.Unlock()
	g := t.groups[by]
	if g == nil || len(g.loads) == loadsInACommit || g.waiting.Load() == 0 {
		g = &group{done: make(chan struct{})}
		ctx, g.cancel = context.WithCancel(context.WithoutCancel(ctx))
		t.groups[by] = g
		go t.run(ctx, g, by)
	}
	g.loads = append(g.loads, load)
	g.waiting.Add(1)
	return g
}

func (t *tableTarget) run(ctx context.Context, g *group, by table.Author) {
	defer close(g.done)
	defer g.cancel()
	t.linger(ctx, g)
	t.mu.Lock() // while another group commits, this one still takes loads
	defer t.mu.Unlock()
	t.groupsMu.Lock()
	if t.groups[by] == g {
		delete(t.groups, by)
	}
	t.groupsMu.Unlock()
	err := parallel.Try(func() error {
		t.table.CommitLoads(ctx, g.loads, by, friend.Of(t.engine).DropRows(by.Purpose))
		return nil
	})
	if err != nil {
		g.panic = table.OfUnknownOutcome(err)
	}
}

func (t *tableTarget) linger(ctx context.Context, g *group) {
	var before int64
	for start := time.Now(); time.Since(start) < longestWait && ctx.Err() == nil; {
		time.Sleep(quietMoment)
		now := g.waiting.Load()
		if now >= loadsInACommit || (now == before && t.working.Load() == 0) {
			return
		}
		before = now
	}
}

package scan

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/internal/access"
)

// footersAhead is how many of the footers that were not kept are fetched again at once.
const footersAhead = 32

// A chooser is the first stage of a scan. It runs on one goroutine.
type chooser struct {
	*Scan
	// denied has the leaves, with master keys, that are read as nulls.
	denied map[[2]string]bool
}

// tasks yields the row groups that may hold wanted rows, by their statistics.
func (s *Scan) tasks(ctx context.Context, from position) iter.Seq2[*task, error] {
	return func(yield func(*task, error) bool) {
		c := &chooser{Scan: s, denied: map[[2]string]bool{}}
		var sure int64 // rows that are sure to count towards the limit
		files := parallel.Each(s.dataset.files[from.file:])
		number, firstGroup := from.file, from.group
		for f, err := range parallel.Ahead(ctx, footersAhead, files, s.dataset.reopen) {
			if err != nil {
				yield(nil, err)
				return
			}
			for group := firstGroup; group < f.Footer.Groups(); group++ {
				if s.limit != nil && sure >= *s.limit {
					return
				}
				t, err := c.taskFor(ctx, f, number, group)
				if (t != nil || err != nil) && !yield(t, f.Wrap(err)) {
					return
				}
				if !s.isFiltered() {
					sure += f.Footer.GroupRows(group)
				}
			}
			number++
			firstGroup = 0
		}
	}
}

func (s *Scan) isFiltered() bool { return s.view.Where != nil || s.view.HidesRows() }

// taskFor returns nil for a row group that need not be read.
func (c *chooser) taskFor(ctx context.Context, f *openFile, number, group int) (*task, error) {
	if f.Footer.GroupRows(group) == 0 {
		return nil, nil
	}
	may, err := c.mayMatch(ctx, f, group, c.view.Allowed[f.schema], func(contract.Path) bool { return false })
	if may && err == nil {
		hidden := func(column contract.Path) bool { return c.hidesStatistics(f, column) }
		may, err = c.mayMatch(ctx, f, group, c.view.Where, hidden)
	}
	if err != nil || !may {
		c.skippedGroups.Add(1)
		return nil, err
	}
	t := &task{file: f, number: number, group: group, rows: f.Footer.AllRows(group)}
	t.chunks, err = c.neededChunks(ctx, f, group)
	if err != nil {
		return nil, err
	}
	if c.readsLess() {
		t.tested, err = c.testedColumns(ctx, t)
	}
	return t, err
}

func (s *Scan) hidesStatistics(f *openFile, column contract.Path) bool {
	isSecret := f.Footer.FooterEncrypted || (s.opts.FootersAreSecret && f.hasOwn(column[0]))
	return s.view.HidesStatistics(column, isSecret)
}

// admitted yields the tasks that their indexes leave, as the budget allows.
func (s *Scan) admitted(ctx context.Context, from position) iter.Seq2[*task, error] {
	tasks := s.tasks(ctx, from)
	if s.readsLess() {
		chosen := func(ctx context.Context) iter.Seq2[*task, error] { return s.tasks(ctx, from) }
		tasks = parallel.Ahead(ctx, s.indexedAhead(), chosen, s.consultIndexes)
	}
	return func(yield func(*task, error) bool) {
		for t, err := range tasks {
			if err == nil && t.rows == nil {
				s.skippedGroups.Add(1)
				continue
			}
			if err == nil {
				err = t.file.Wrap(s.admit(ctx, t))
			}
			if !yield(t, err) {
				return
			}
		}
	}
}

func (s *Scan) admit(ctx context.Context, t *task) error {
	if s.limit != nil && s.isFiltered() {
		if _, _, err := parallel.Receive(ctx, s.credits); err != nil {
			return err
		}
	}
	t.weight = min(datafile.Length(t.chunks), s.budgets.group)
	if err := s.fetchRoom.Acquire(ctx, t.weight); err != nil {
		return err
	}
	return s.takeShared(ctx, t)
}

func (c *chooser) neededChunks(ctx context.Context, f *openFile, group int) ([]*parquet.Chunk, error) {
	chunks := make([]*parquet.Chunk, len(f.Leaves))
	var nulled []contract.Path
	for i, leaf := range f.Leaves {
		if !c.view.Needs(leaf.Path) || slices.Contains(f.outranked, leaf.Path[0]) {
			continue
		}
		chunk, err := c.chunk(ctx, f, group, i)
		if err != nil {
			return nil, err
		}
		if chunk == nil {
			c.nulled.note(leaf.Path, true)
			nulled = append(nulled, access.NullPart(f.Footer.Columns, leaf.Path))
		}
		chunks[i] = chunk
	}
	var needed []*parquet.Chunk
	for i, chunk := range chunks {
		if chunk != nil && !slices.ContainsFunc(nulled, f.Leaves[i].Path.Within) {
			needed = append(needed, chunk)
			c.nulled.note(f.Leaves[i].Path, false)
		}
	}
	return needed, nil
}

// chunk returns nil for a leaf that is read as nulls. The KMS is asked only once.
func (c *chooser) chunk(ctx context.Context, f *openFile, group, leaf int) (*parquet.Chunk, error) {
	path := f.Leaves[leaf].Path
	key := [2]string{path.Key(), f.Leaves[leaf].KeyID}
	if c.denied[key] {
		return nil, nil
	}
	chunk, err := f.Footer.Chunk(group, leaf, c.opts.Keys.In(ctx))
	if c.view.ReadsAsNulls(path, err) {
		c.denied[key] = true
		c.opts.Warn(fmt.Sprintf("column %q is read as nulls: %v", path.String(), err))
		return nil, nil
	}
	return chunk, err
}

// mayMatch judges a row group by the statistics that are not hidden. p may be nil.
func (c *chooser) mayMatch(
	ctx context.Context, f *openFile, group int, p *filter.Predicate, hidden func(contract.Path) bool,
) (may bool, err error) {
	if p == nil {
		return true, nil
	}
	may = p.MayMatch(func(column contract.Path, as scalar.Type) (stats filter.Stats) {
		if err == nil && !hidden(column) {
			stats, err = c.statistics(ctx, f, group, column, as)
		}
		return stats
	})
	return may, err
}

func (c *chooser) statistics(
	ctx context.Context, f *openFile, group int, column contract.Path, as scalar.Type,
) (filter.Stats, error) {
	i := slices.IndexFunc(f.Leaves, func(l access.Leaf) bool { return l.Path.Within(column) })
	if i < 0 || !f.hasOwn(column[0]) {
		return filter.Constant(c.partitionValue(f, column[0], as)), nil
	}
	leaf := f.Footer.Leaves[i]
	if len(leaf.Path) != len(column) {
		return filter.Stats{}, nil
	}
	chunk, err := c.chunk(ctx, f, group, i)
	if chunk == nil {
		return filter.Stats{}, err
	}
	return datafile.ScaledStats(chunk.Stats(), leaf.Type, as), nil
}

// partitionValue returns nil for a null, and for a column that no directory gives the file.
func (s *Scan) partitionValue(f *openFile, column string, as scalar.Type) *scalar.Value {
	i := slices.IndexFunc(s.dataset.partitions, func(p contract.Column) bool { return p.Name == column })
	if i < 0 || f.hasOwn(column) {
		return nil
	}
	return datafile.Scaled(f.entry.Values[column], s.dataset.partitions[i].Type, as)
}

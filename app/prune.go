package app

import (
	"context"
	"fmt"
	"iter"
	"math/big"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// footersAhead is how many of the footers that were not kept are fetched again at once.
const footersAhead = 32

// tasks yields the row groups that may hold wanted rows, as the budget allows.
func (s *scan) tasks(ctx context.Context) iter.Seq2[*task, error] {
	return func(yield func(*task, error) bool) {
		var sure int64 // rows that are sure to count towards the limit
		for f, err := range parallel.Ahead(ctx, footersAhead, parallel.Each(s.dataset.files), s.dataset.reopen) {
			if err != nil {
				yield(nil, err)
				return
			}
			for group := range f.footer.Groups() {
				if s.limit != nil && sure >= *s.limit {
					return
				}
				t, err := s.taskFor(ctx, f, group)
				if (t != nil || err != nil) && !yield(t, f.wrap(err)) {
					return
				}
				if !s.isFiltered() {
					sure += f.footer.GroupRows(group)
				}
			}
		}
	}
}

// taskFor returns nil for a row group that need not be read.
func (s *scan) taskFor(ctx context.Context, f *dataFile, group int) (*task, error) {
	if f.footer.GroupRows(group) == 0 {
		return nil, nil
	}
	chunkOf := func(leaf int) (*parquet.Chunk, error) { return s.chunk(ctx, f, group, leaf) }
	may, err := s.mayMatch(s.view.allowed[f.schema], f, chunkOf, func(contract.Path) bool { return false })
	if may && err == nil {
		may, err = s.mayMatch(s.view.where, f, chunkOf, func(column contract.Path) bool { return s.conceals(f, column) })
	}
	if err != nil || !may {
		s.skipped.Add(1)
		return nil, err
	}
	t := &task{file: f, group: group}
	var chunks []*parquet.Chunk
	var paths, lost []contract.Path
	for i, leaf := range f.footer.Leaves {
		if !s.needs(leaf.Path) {
			continue
		}
		chunk, err := chunkOf(i)
		if err != nil {
			return nil, err
		}
		if chunk == nil {
			lost = append(lost, nullPart(f.footer.Columns, leaf.Path))
		} else {
			chunks = append(chunks, chunk)
			paths = append(paths, leaf.Path)
		}
	}
	for i, chunk := range chunks {
		if !slices.ContainsFunc(lost, paths[i].Within) {
			t.chunks = append(t.chunks, chunk)
		}
	}
	if s.limit != nil && s.isFiltered() {
		if _, _, err := parallel.Receive(ctx, s.credits); err != nil {
			return nil, err
		}
	}
	t.weight = min(lengthOf(t.chunks), groupBudget)
	return t, s.budget.Acquire(ctx, t.weight)
}

func (s *scan) isFiltered() bool { return s.view.where != nil || s.view.filtersRows() }

// chunk returns nil for a leaf that is read as nulls. The KMS is asked only once.
func (s *scan) chunk(ctx context.Context, f *dataFile, group, leaf int) (*parquet.Chunk, error) {
	path := f.footer.Leaves[leaf].Path
	key := [2]string{path.Key(), f.leaves[leaf].keyID}
	if s.denied[key] {
		return nil, nil
	}
	chunk, err := f.footer.Chunk(group, leaf, s.dataset.guard.keys(ctx, s.op))
	if s.forgives(path, err) {
		s.denied[key] = true
		s.op.warn(fmt.Sprintf("column %q is read as nulls: %v", path.String(), err))
		return nil, nil
	}
	return chunk, err
}

// conceals reports whether the caller's filter must do without a column's
// statistics, since what is skipped can be seen, and would tell of hidden values.
// Those of a plaintext column tell no more than a plaintext footer does.
func (s *scan) conceals(f *dataFile, column contract.Path) bool {
	masked := slices.ContainsFunc(contract.Leaves([]contract.Column{s.wanted[column[0]]}), func(l contract.Leaf) bool {
		return l.Path.Within(column) && s.view.masker.Masks[l.Path.Key()] != 0
	})
	return masked || (s.view.filtersRows() && f.footer.FooterEncrypted) || ((s.view.filtersRows() || s.nullOnDenied) &&
		slices.ContainsFunc(s.dataset.encrypted, func(l encryptedLeaf) bool { return l.path[0] == column[0] }))
}

func (s *scan) mayMatch(p *filter.Predicate, f *dataFile, chunkOf func(leaf int) (*parquet.Chunk, error), concealed func(contract.Path) bool) (may bool, err error) {
	may = p == nil || p.MayMatch(func(column contract.Path, as scalar.Type) (stats filter.Stats) {
		if concealed(column) {
			return stats
		}
		i := slices.IndexFunc(f.footer.Leaves, func(l *parquet.Leaf) bool { return l.Path.Within(column) })
		if i < 0 {
			if p := slices.IndexFunc(s.dataset.partitions, func(p contract.Column) bool { return p.Name == column[0] }); p >= 0 && !f.has(column[0]) {
				return filter.Constant(scaled(f.member.values[column[0]], s.dataset.partitions[p].Type, as))
			}
			return filter.Constant(nil)
		}
		if leaf := f.footer.Leaves[i]; len(leaf.Path) == len(column) && err == nil {
			var chunk *parquet.Chunk
			if chunk, err = chunkOf(i); chunk != nil {
				stats = chunk.Stats()
				stats.Bounds.Min, stats.Bounds.Max = scaled(stats.Bounds.Min, leaf.Type, as), scaled(stats.Bounds.Max, leaf.Type, as)
			}
		}
		return stats
	})
	return may, err
}

// scaled returns a value, which may be nil, in the units of a wider type.
func scaled(v *scalar.Value, from, to scalar.Type) *scalar.Value {
	if v == nil || v.Units == nil || from == to {
		return v
	}
	return &scalar.Value{Units: new(big.Rat).Mul(v.Units, new(big.Rat).SetInt(from.Factor(to)))}
}

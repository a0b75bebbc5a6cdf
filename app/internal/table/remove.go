package table

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/rewrite"
	"github.com/holonomy-go/holonomy/app/internal/write"
	"github.com/holonomy-go/holonomy/ports"
)

// DropRows writes a file again without some of its rows, under the keys that it has.
type DropRows func(
	ctx context.Context, from ports.Location, drop []rewrite.Range, to write.Place,
) (write.Written, error)

// A remover takes sources' rows out of a table. A file that also holds other rows
// is written again, once, however often its commit must be tried.
type remover struct {
	table    *Table
	dropRows DropRows
	attempt  Attempt
	// rewritten is by the old file and the rows that it lost.
	rewritten map[string]write.Written
}

// actions blames an error on the sources of the file that it concerns, if any.
func (r *remover) actions(
	ctx context.Context, s *delta.State, sources map[string]bool,
) (actions []delta.Action, blamed map[string]bool, err error) {
	for name, add := range s.Files {
		list, err := runsOf(add)
		if err != nil {
			return nil, nil, err
		}
		if !slices.ContainsFunc(list, func(r run) bool { return sources[r.source] }) {
			continue
		}
		actions = append(actions, add.Removal(r.table.now(), true))
		drop := list.rangesOf(sources)
		left := list.without(drop)
		if len(left) == 0 {
			continue
		}
		written, err := r.rewrite(ctx, name, drop, left.rows())
		if err != nil {
			blamed = map[string]bool{}
			for _, run := range list {
				blamed[run.source] = true
			}
			return nil, blamed, fmt.Errorf("removing its old rows from a merged file: %w", err)
		}
		actions = append(actions, delta.Action{Add: r.table.addOf(s.Head, written, add.PartitionValues, left)})
	}
	return actions, nil, r.attempt.checkNotAbandoned(s)
}

func (r *remover) rewrite(
	ctx context.Context, name string, drop []rewrite.Range, rowsLeft int64,
) (write.Written, error) {
	key := fmt.Sprint(name, drop)
	written, isDone := r.rewritten[key]
	if !isDone {
		directory, _ := path.Split(name)
		var err error
		place := r.table.Place(r.attempt, directory, len(r.rewritten))
		written, err = r.dropRows(ctx, r.table.Root().Join(name), drop, place)
		if err != nil {
			return written, err
		}
		r.rewritten[key] = written
	}
	if written.Rows != rowsLeft {
		return written, errOtherRows(name)
	}
	return written, nil
}

func (r *remover) discardUnused(ctx context.Context) {
	for _, written := range r.rewritten {
		if r.table.State.Files[r.table.nameOf(written.At)] == nil {
			r.table.Discard(ctx, written.At)
		}
	}
}

package table

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"

	"github.com/holonomy-go/holonomy/app/internal/delta"
	"github.com/holonomy-go/holonomy/app/internal/merge"
	"github.com/holonomy-go/holonomy/app/internal/parallel"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/write"
)

const (
	// mergesAtOnce is small, since each merge uses every processor and holds row groups.
	mergesAtOnce = 2
	// mergesInACommit bounds the work that a killed compaction loses.
	mergesInACommit = 64
)

// CompactOptions govern [Table.Compact].
type CompactOptions struct {
	// FileBytes is the most that a merged file's parts have together. Those under half of it are small.
	FileBytes int64
	Merger    merge.Merger
	Progress  func(done, total int)
}

// Compacted says what a compaction did.
type Compacted struct {
	Changes
	Rows   int64
	KeyIDs []string
}

// A merged file waits for its commit.
type merged struct {
	*merge.Group
	written write.Written
}

// Compact merges each partition's small files. Files that a rival removes meanwhile are left out.
func (t *Table) Compact(ctx context.Context, opts CompactOptions, by Author) (done Compacted, err error) {
	if err := t.CheckWritable(ctx); err != nil {
		return done, err
	}
	columns, err := t.State.Metadata.Columns()
	if err != nil {
		return done, err
	}
	opts.Merger.Partitions = t.State.Metadata.PartitionColumns
	groups, err := opts.Merger.Group(ctx, t.smallFiles(opts.FileBytes/2), opts.FileBytes)
	if err != nil {
		return done, err
	}
	progress := parallel.NewProgress(len(groups), opts.Progress)
	for some := range slices.Chunk(groups, mergesInACommit) {
		attempt := NewAttempt("", 0)
		results := make([]merged, len(some))
		err := parallel.Limit(len(some), mergesAtOnce, func(i int) (err error) {
			defer progress.Step()
			directory, _ := path.Split(some[i].Files[0].Name)
			results[i].Group = some[i]
			results[i].written, err = opts.Merger.Merge(ctx, some[i], columns, t.Place(attempt, directory, i))
			return err
		})
		if err == nil {
			err = t.commitMerges(ctx, results, attempt, by)
		}
		t.settleMerges(ctx, results, err, &done)
		if err != nil {
			return done, err
		}
	}
	return done, nil
}

// smallFiles returns those of each partition that has several, oldest first.
func (t *Table) smallFiles(below int64) (partitions [][]*snapshot.File) {
	byValues := map[string][]*snapshot.File{}
	for _, name := range t.State.Names() {
		add := t.State.Files[name]
		if add.Size < below {
			values, _ := json.Marshal(add.PartitionValues) // in the order of the names
			file := &snapshot.File{At: t.Root().Join(name), Name: name, Size: add.Size}
			byValues[string(values)] = append(byValues[string(values)], file)
		}
	}
	for _, values := range slices.Sorted(maps.Keys(byValues)) {
		if len(byValues[values]) > 1 {
			partitions = append(partitions, byValues[values])
		}
	}
	return partitions
}

func (t *Table) commitMerges(ctx context.Context, results []merged, attempt Attempt, by Author) error {
	return t.commit(ctx, change{by, "OPTIMIZE", nil, func(s *delta.State) (actions []delta.Action, err error) {
		for _, m := range results {
			own, err := t.actionsOfMerge(s, m)
			if err != nil {
				return nil, err
			}
			actions = append(actions, own...)
		}
		return actions, attempt.checkNotAbandoned(s)
	}})
}

// actionsOfMerge returns none if one of the parts has gone.
func (t *Table) actionsOfMerge(s *delta.State, m merged) (actions []delta.Action, err error) {
	var all runs
	for i, part := range m.Files {
		old := s.Files[part.Name]
		if old == nil {
			return nil, nil
		}
		list, err := runsOf(old)
		if err != nil {
			return nil, err
		}
		if list == nil {
			list = runs{{"", m.Rows[i]}}
		} else if list.rows() != m.Rows[i] {
			return nil, errOtherRows(part.Name)
		}
		all = append(all, list...)
		actions = append(actions, old.Removal(t.now(), false))
	}
	first := s.Files[m.Files[0].Name]
	add := t.addOf(s.Head, m.written, first.PartitionValues, all)
	add.DataChange = false
	return append(actions, delta.Action{Add: add}), nil
}

// settleMerges counts the files that were committed, and removes those that never will be.
func (t *Table) settleMerges(ctx context.Context, results []merged, failure error, done *Compacted) {
	for _, m := range results {
		switch {
		case m.written.Bytes == 0:
		case t.State.Files[t.nameOf(m.written.At)] != nil:
			done.FilesAdded++
			done.FilesRemoved += len(m.Files)
			done.Rows += m.written.Rows
			done.KeyIDs = append(done.KeyIDs, m.KeyIDs()...)
		case !MayCount(failure):
			t.Discard(ctx, m.written.At)
		}
	}
}

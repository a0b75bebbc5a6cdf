package scan

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/datafile"
	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/internal/access"
)

const (
	// nearRows is how close two matches must be for the rows between them to be decoded too.
	nearRows = 2 << 10
	// sampleRows are tested before a filter is taken to leave too many rows to be worth a preview.
	sampleRows = 16 << 10
)

// readsLess reports whether the reader's filter may choose pages. What is fetched can be seen, so under
// a row filter it may not: that would tell whether a hidden row matches, or where the shown ones lie.
func (s *Scan) readsLess() bool { return s.view.Where != nil && !s.view.HidesRows() }

// testedSchemaOf returns nil if the filter sees a masked column, which it cannot test as it is stored.
func testedSchemaOf(view *access.View) *arrow.Schema {
	if view.Where == nil {
		return nil
	}
	var tested []contract.Column
	for _, c := range view.Stored {
		if path := (contract.Path{c.Name}); view.Where.Tests(path) {
			if view.IsMasked(path) {
				return nil
			}
			tested = append(tested, c)
		}
	}
	return schema.Arrow(tested)
}

func (s *Scan) indexedAhead() int {
	if s.limit != nil { // the first row groups may be enough
		return min(s.budgets.indexedAhead, groupsAtOnce)
	}
	return s.budgets.indexedAhead
}

// testedColumns leaves out those whose statistics are hidden, since an index or a Bloom filter tells even more.
func (c *chooser) testedColumns(ctx context.Context, t *task) (datafile.Tested, error) {
	tested := datafile.Tested{}
	for _, test := range datafile.ColumnTests(c.view.Where) {
		key := test.Column.Key()
		if _, isDone := tested[key]; isDone || c.hidesStatistics(t.file, test.Column) {
			continue
		}
		stats, err := c.statistics(ctx, t.file, t.group, test.Column, test.Type)
		if err != nil {
			return nil, err
		}
		column := datafile.TestedColumn{Stats: stats}
		isOwn := func(chunk *parquet.Chunk) bool { return slices.Equal(chunk.Leaf().Path, test.Column) }
		if i := slices.IndexFunc(t.chunks, isOwn); i >= 0 {
			column.Chunk = t.chunks[i]
		}
		tested[key] = column
	}
	return tested, nil
}

// consultIndexes leaves a task the rows that may match, and the pages that have them.
func (s *Scan) consultIndexes(ctx context.Context, t *task) (_ *task, err error) {
	t.rows, err = s.indexes.Candidates(ctx, t.file.File, t.group, s.view.Where, t.tested, datafile.Length(t.chunks))
	if err == nil {
		err = s.narrow(ctx, t, t.chunks)
	}
	return t, t.file.Wrap(err)
}

// narrow leaves a masked column whole, since the size of one page tells more of its values than that of all.
func (s *Scan) narrow(ctx context.Context, t *task, chunks []*parquet.Chunk) error {
	isMasked := func(c *parquet.Chunk) bool { return s.view.Masks[c.Leaf().Path.Key()] != 0 }
	return s.indexes.Narrow(ctx, t.file.File, t.group, slices.DeleteFunc(slices.Clone(chunks), isMasked), t.rows)
}

// fetchMatches fetches the filter's columns, and then of the others only the pages with a match.
func (s *Scan) fetchMatches(ctx context.Context, t *task) error {
	var tested, rest []*parquet.Chunk
	for _, c := range t.chunks {
		if s.testedSchema != nil && s.testedSchema.HasField(c.Leaf().Path[0]) {
			tested = append(tested, c)
		} else {
			rest = append(rest, c)
		}
	}
	// The filter's columns are decoded twice, which a few other bytes do not repay.
	if tested == nil || datafile.Length(rest) <= max(s.indexes.LeastSaving, datafile.Length(tested)/4) {
		return t.file.Fetch(ctx, t.chunks, s.budgets.group)
	}
	share := min(datafile.Length(tested), max(s.budgets.group/2, s.budgets.group-datafile.Length(rest)))
	if err := t.file.Fetch(ctx, tested, share); err != nil {
		return err
	}
	matches, err := s.preview(ctx, t, tested)
	if err != nil {
		return err
	}
	t.rows = t.rows.And(matches)
	if t.rows == nil {
		return nil
	}
	if err := s.narrow(ctx, t, rest); err != nil {
		return err
	}
	return t.file.Fetch(ctx, rest, s.budgets.group-share)
}

// preview returns rows among which are all of a task's that match. It stops early if they seem to be most.
func (s *Scan) preview(ctx context.Context, t *task, tested []*parquet.Chunk) (matches parquet.Rows, err error) {
	if err := s.previews.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.previews.Release(1)
	group := t.file.Preview(ctx, t.group, tested, s.opts.Allocator)
	defer group.Close()
	group.Only(t.rows)
	if s.opts.SourceOf == nil {
		group.CheckValues()
	}
	for seen := int64(0); seen < sampleRows || matches.Count() <= seen*3/4; {
		decoded, err := group.Next()
		if errors.Is(err, io.EOF) {
			return matches, nil
		} else if err != nil {
			return nil, withNextStep(err)
		}
		pass, err := s.test(ctx, t.file, decoded)
		decoded.Release()
		if err != nil {
			return nil, err
		}
		seen += int64(len(pass))
		matches = plusPassed(matches, group.Reached()-int64(len(pass)), pass)
	}
	return matches.Plus(parquet.Range{Start: group.Reached(), End: t.file.Footer.GroupRows(t.group)}, nearRows), nil
}

// test returns 1 for each row that meets the reader's filter, and 0 for the others.
func (s *Scan) test(ctx context.Context, f *openFile, decoded arrow.RecordBatch) ([]byte, error) {
	tested, err := s.unify(f, decoded, s.testedSchema)
	if err != nil {
		return nil, err
	}
	defer tested.Release()
	pass := make([]byte, tested.NumRows())
	s.where(ctx, tested, pass)
	return pass, context.Cause(ctx) // a filter that is interrupted gives wrong answers
}

// plusPassed adds the rows that have passed, of a batch that begins at first.
func plusPassed(rows parquet.Rows, first int64, pass []byte) parquet.Rows {
	for at := 0; ; {
		before := bytes.IndexByte(pass[at:], 1)
		if before < 0 {
			return rows
		}
		start := at + before
		at = start + bytes.LastIndexByte(pass[start:min(len(pass), start+nearRows)], 1) + 1
		rows = rows.Plus(parquet.Range{Start: first + int64(start), End: first + int64(at)}, nearRows)
	}
}
